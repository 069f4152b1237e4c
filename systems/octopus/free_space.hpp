#pragma once

#include <map>
#include <set>
#include <utility>

#include "systems/octopus/format.hpp"

namespace hetbench::octopus {

/// This is the set of blocks that no file has. It lives in DRAM, and recovery derives it from the
/// inodes.
class FreeSpace {
 public:
  explicit FreeSpace(std::uint32_t blocks) { give({0, blocks}); }

  [[nodiscard]] std::uint64_t blocks() const { return blocks_; }
  /// Returns how many consecutive blocks are free from this one on.
  [[nodiscard]] std::uint64_t run_at(std::uint64_t block) const;
  /// Returns the start of the shortest run that is long enough, or else all of the longest. Some
  /// block must be free.
  [[nodiscard]] Extent best_for(std::uint64_t blocks) const;

  /// Returns false, and takes nothing, unless all of the extent is free.
  bool take(Extent extent);
  void give(Extent extent);

 private:
  void add_run(std::uint64_t first, std::uint64_t end);
  void drop_run(std::uint64_t first, std::uint64_t end);

  /// Each free run is in both of these: its end under its start, and its length with its start.
  std::map<std::uint64_t, std::uint64_t> ends_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> by_length_;
  std::uint64_t blocks_ = 0;
};

}  // namespace hetbench::octopus
