#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <hetbench/txn.hpp>

namespace hetbench::txn {

/// Transactions are numbered from 0, and this stands for none.
inline constexpr std::uint32_t kNoTransaction = UINT32_MAX;

/// One transaction must come before another.
struct Dependency {
  std::uint32_t before = 0;
  std::uint32_t after = 0;
};

/// A key has a row from one transaction until another. Without an inserter the row was loaded, and
/// without an eraser it is still there.
struct Lifetime {
  TableId table = 0;
  Key key = 0;
  std::uint64_t row = 0;  ///< This is the row's number in the history.
  std::uint32_t inserter = kNoTransaction;
  std::uint32_t eraser = kNoTransaction;
};

/// What a history says about the order of its transactions.
struct Constraints {
  struct SeenGap {
    std::uint32_t transaction = 0;
    Gap keys;
  };

  std::vector<std::uint64_t> clocks;  ///< Each transaction has one. They are only hints.
  std::vector<Dependency> dependencies;
  std::vector<Lifetime> lifetimes;
  std::vector<SeenGap> gaps;
  /// These are the row and the transaction of each write that is no insert or erasure. Such a
  /// transaction may have erased the row for a while, and then found a gap at its key.
  std::vector<std::pair<std::uint64_t, std::uint32_t>> updates;
};

/// Returns nothing if some order keeps all dependencies, and has no row in a gap or at an inserted
/// key when that transaction starts. Otherwise it says why there is none, or that it has given up.
std::optional<std::string> why_no_serial_order(Constraints constraints);

}  // namespace hetbench::txn
