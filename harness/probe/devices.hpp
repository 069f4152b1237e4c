#pragma once

#include <string>

#include "hardware/htm/support.hpp"
#include "harness/store/json.hpp"

/// The parts of a probe that describe one kind of hardware. `root` is for tests.
namespace hetbench::harness {

/// The fields of an RDMA port that describe its PCIe link and DDIO.
Json probe_bus(const std::string& device, const std::string& root = "");

/// The field `model` of an RDMA port: the board's identifier, or else its PCI vendor and device.
/// Empty for an adapter that has neither.
Json probe_model(const std::string& device, const std::string& root = "");

Json probe_pmem(const std::string& root = "");

/// Those that this build and this process can use.
Json probe_gpus();

Json probe_gicc();

Json probe_htm(const htm::Support& support);

}  // namespace hetbench::harness
