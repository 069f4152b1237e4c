#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include <hetbench/pmem.hpp>

#include "hardware/pmem/cache.hpp"

namespace hetbench::microbench {

enum class Store { kAuto, kCached, kStreaming, kLibpmem2 };
inline constexpr std::array<std::string_view, 4> kStoreNames = {"auto", "cached", "streaming",
                                                                "libpmem2"};

/// This is one way for the CPU to write to a pool. Any thread may use it.
class PoolWriter {
 public:
  /// `flush` is auto, none or an instruction, and bears on cached stores only. Throws Unavailable
  /// if the CPU lacks the instructions.
  PoolWriter(pmem::Memory& memory, Store store, std::string_view flush);

  /// Calls `use(write)`, where `write(offset, bytes)` returns once the bytes are as safe as they
  /// will get. A timed loop in `use` is thereby compiled once for each kind of store, and
  /// has no branch on the kind.
  template <class Use>
  void with_routine(Use&& use) const {
    using Bytes = std::span<const std::byte>;
    pmem::Memory* const memory = &memory_;
    std::byte* const base = store_ == Store::kLibpmem2 ? plain_.data : memory_.data();
    if (store_ == Store::kAuto) {
      use([memory, base](std::size_t offset, Bytes from) {
        memory->copy(base + offset, from);
        memory->drain();
      });
    } else if (store_ == Store::kLibpmem2) {
      use([copy = plain_.copy, base](std::size_t offset, Bytes from) {
        copy(base + offset, from.data(), from.size(), 0);
      });
    } else {
      use([this, base](std::size_t offset, Bytes from) { store_and_flush(base + offset, from); });
    }
  }

  [[nodiscard]] pmem::Survives survives() const;

 private:
  void store_and_flush(std::byte* to, std::span<const std::byte> from) const;

  pmem::Memory& memory_;
  Store store_;
  bool pool_flushes_;
  std::optional<pmem::LineFlush> instruction_;
  pmem::Pmem2Map plain_;
};

}  // namespace hetbench::microbench
