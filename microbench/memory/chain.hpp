#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hetbench::microbench {

/// A chain is one random cycle of pointers through every cache line of some memory.
class Chain {
 public:
  Chain(std::span<std::byte> memory, std::uint64_t seed);

  /// Follows `loads` pointers, each load waiting for the one before. `loads` is a multiple of 8.
  void chase(std::size_t loads);
  /// Returns whether the chase stands on the line that its number of loads must lead to.
  [[nodiscard]] bool is_on_course() const;
  [[nodiscard]] std::size_t lines() const { return order_.size(); }

 private:
  [[nodiscard]] void** line(std::size_t position) const;

  std::byte* memory_;
  std::vector<std::uint32_t> order_;
  void** position_;
  std::uint64_t loads_ = 0;
};

}  // namespace hetbench::microbench
