#pragma once

#include "workloads/txn/benchmark.hpp"

/// SmallBank's six transactions on a savings and a checking account for each customer.
namespace hetbench::smallbank {

struct Options {
  std::size_t nodes = 1;
  std::size_t accounts = 100'000;  ///< Each node has this many, and 4% get 90% of the calls.
  double remote = 0.01;            ///< This share of the payees is on another node.
  std::uint64_t seed = 1;
};

class SmallBank final : public txn::Workload {
 public:
  explicit SmallBank(const Options& options);

  void load(std::size_t node, const txn::Loader& add) const override;
  [[nodiscard]] std::unique_ptr<txn::Terminal> terminal(std::size_t node, std::size_t thread,
                                                        std::size_t threads) const override;
  /// Checks that each customer has what was loaded, plus what the committed calls moved.
  [[nodiscard]] txn::Balances audit(std::size_t node, const txn::Inspector& inspect) const override;

 private:
  Options options_;
};

/// Returns the parameters of SmallBank as a benchmark.
txn::WorkloadType workload_type();

}  // namespace hetbench::smallbank
