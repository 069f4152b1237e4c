#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <hetbench/durable.hpp>

/// The messages between an initiator and its target.
namespace hetbench::durable {

/// The initiator sends this before its endpoint's address.
struct Greeting {
  std::uint64_t depth = 0;
};

/// The target sends this before its endpoint's address.
struct Offer {
  fabric::RemoteRegion region;
  Platform platform;
};

struct Range {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// Asks the target's CPU to flush. Only the ranges in use are sent, and the answer is an empty
/// message.
using FlushRequest = std::array<Range, kMaxPieces>;

/// Returns what a target with this medium and adapter offers. It reads the state of DDIO, so switch
/// that first. `root` is put before every path under /sys, so that a test can describe another
/// machine.
Platform platform_of(const pmem::Medium& medium, const fabric::Identity& fabric,
                     const std::string& root = "");

}  // namespace hetbench::durable
