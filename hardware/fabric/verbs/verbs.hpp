#pragma once

#include <memory>
#include <string>

#include <hetbench/fabric.hpp>

#include "hardware/fabric/adapter_choice.hpp"

/// The verbs back end, for code that must build without rdma-core's headers.
namespace hetbench::fabric::verbs {

std::unique_ptr<Fabric> open(const Adapter& adapter, const Options& options);

/// Returns why this build or user cannot open the device and what to do, or nothing if it can.
std::string why_closed(const std::string& device);

/// Returns the port's active MTU in bytes, or 0 if the device cannot be opened.
int active_mtu(const Port& port);

}  // namespace hetbench::fabric::verbs
