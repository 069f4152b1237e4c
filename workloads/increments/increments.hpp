#pragma once

#include "workloads/txn/benchmark.hpp"

/// Transactions that read or increment a few counters, with any share of reads and of remote rows.
/// It shows what leases gain, and with single reads it is a test of the key-value store.
namespace hetbench::increments {

inline constexpr std::size_t kMaxTouched = 16;

struct Options {
  std::size_t nodes = 1;
  std::size_t rows = 100'000;  ///< Each node has this many, with scattered keys.
  std::size_t row_size = 16;   ///< This must be at least 16.
  double occupancy = 0.5;
  std::size_t touched = 10;  ///< Each transaction uses this many rows.
  double reads = 0.5;        ///< This share of those rows is only read.
  double remote = 0.1;       ///< This share of those rows is on another node.
  std::uint64_t seed = 1;
};

class Increments final : public txn::Workload {
 public:
  explicit Increments(const Options& options);

  void load(std::size_t node, const txn::Loader& add) const override;
  [[nodiscard]] std::unique_ptr<txn::Terminal> terminal(std::size_t node, std::size_t thread,
                                                        std::size_t threads) const override;
  /// Checks that each counter has its committed increments. The terminals check that no call saw a
  /// torn row, or another key's.
  [[nodiscard]] txn::Balances audit(std::size_t node, const txn::Inspector& inspect) const override;

 private:
  Options options_;
};

/// Returns the parameters of the workload as a benchmark of transactions.
txn::WorkloadType workload_type();
/// Returns the parameters of a benchmark in which each call reads one row from another rank.
txn::WorkloadType remote_gets_type();

}  // namespace hetbench::increments
