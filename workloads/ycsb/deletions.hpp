#pragma once

#include <cstdint>
#include <vector>

#include "workloads/ycsb/generator.hpp"

namespace hetbench::ycsb {

/// What one client thread knows of the deleted records, against which it checks a store's answers.
/// A record never comes back. So one that was seen to be gone must stay absent, and one that this
/// client owns must be present until it has started to delete it.
class Deletions {
 public:
  /// The generator must outlive it.
  Deletions(const Generator& generator, std::uint64_t records)
      : generator_(generator), doomed_(records), gone_(records) {}

  /// Call it when a delete starts. Returns whether that is the record's first.
  bool start_delete(std::uint64_t record);
  /// Ask when an operation starts, and give the answer to judge().
  [[nodiscard]] bool is_gone(std::uint64_t record) const { return has(gone_, record); }
  /// Whether no client can have deleted it so far.
  [[nodiscard]] bool is_surely_live(std::uint64_t record) const {
    return generator_.owns(record) && !has(doomed_, record);
  }
  /// Takes note of an operation on one record that has ended. Returns whether a correct store could
  /// have given that answer.
  bool judge(const Operation& operation, bool was_gone, bool found);

  /// With no operation in flight: whether exactly one delete of each deleted record has found it.
  [[nodiscard]] bool each_succeeded_once() const { return successes_ == first_deletes_; }

 private:
  [[nodiscard]] bool has(const std::vector<bool>& marks, std::uint64_t record) const {
    const std::uint64_t index = generator_.index_of(record);
    return index < marks.size() && marks[index];
  }
  void mark(std::vector<bool>& marks, std::uint64_t record) const;

  const Generator& generator_;
  std::vector<bool> doomed_;  ///< This client has started to delete these.
  std::vector<bool> gone_;    ///< It has deleted these, or has found them absent.
  std::uint64_t first_deletes_ = 0;
  std::uint64_t successes_ = 0;
};

}  // namespace hetbench::ycsb
