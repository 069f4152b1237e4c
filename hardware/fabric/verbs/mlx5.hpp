#pragma once

#include <hetbench/fabric.hpp>

/// The raw queues of an mlx5 adapter, for code that fills them without the driver.
namespace hetbench::fabric::verbs {

struct RawQueue {
  std::uint32_t number = 0;
  std::span<std::byte> requests;    ///< A ring of 64-byte blocks.
  std::uint32_t* record = nullptr;  ///< The sending half of the doorbell record.
  std::uint64_t* doorbell = nullptr;
  bool doorbell_is_register = true;
  std::span<std::byte> completions;
  std::uint32_t completion_bytes = 0;  ///< 64, or 128 with the entry in the second half.
  std::uint32_t* completion_record = nullptr;
};

/// Why raw_queue() cannot serve this fabric's endpoints; empty if it can.
std::string why_not_mlx5(const Fabric& fabric);

/// The endpoint must never have posted or polled, and must not afterwards. Throws Unavailable.
RawQueue raw_queue(const Endpoint& endpoint);

}  // namespace hetbench::fabric::verbs
