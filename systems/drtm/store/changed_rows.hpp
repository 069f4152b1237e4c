#pragma once

#include <span>
#include <vector>

#include "hardware/pmem/scattered.hpp"
#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm {

/// The parts of the tables that one worker has changed since its last checkpoint, so that the next
/// one flushes only those.
class ChangedRows {
 public:
  void add(std::span<const std::byte> range) {
    // Rows that are inserted one after the other lie side by side, and share cache lines.
    if (!ranges_.empty() &&
        reinterpret_cast<std::uintptr_t>(range.data()) -
                reinterpret_cast<std::uintptr_t>(std::to_address(ranges_.back().end())) <
            kCacheLine) {
      ranges_.back() = {ranges_.back().data(), std::to_address(range.end())};
    } else {
      ranges_.push_back(range);
    }
  }
  /// Adds what changes in a stored image when it is given that version.
  void add(const TableLayout& table, const Image& stored, std::uint64_t version) {
    add({reinterpret_cast<const std::byte*>(&stored), table.changed_size(version)});
    if (table.checksummed) add({stored.value() + table.value_size, 8});
  }
  void persist(pmem::Memory& memory) {
    pmem::persist_scattered(memory, ranges_);
    ranges_.clear();
  }

 private:
  std::vector<std::span<const std::byte>> ranges_;
};

}  // namespace hetbench::drtm
