#pragma once

#include "workloads/txn/benchmark.hpp"

/// TPC-C's five transactions on its nine tables, without think times. This is no audited result.
namespace hetbench::tpcc {

inline constexpr std::size_t kMaxWarehousesOnNode = 4096;

struct Options {
  std::size_t nodes = 1;
  std::size_t warehouses = 1;    ///< Each node has this many.
  double remote_line = 0.01;     ///< Another warehouse supplies this share of the order lines.
  double remote_payment = 0.15;  ///< This share of payments is for another warehouse's customer.
  std::size_t room = 100'000;    ///< Each node's tables have room for this many transactions.
  std::uint64_t seed = 1;
  /// TPC-C fixes these two, and only tests make them smaller.
  std::uint32_t items = 100'000;
  std::uint32_t customers = 3000;  ///< Each district has this many.
};

enum ProcedureId : std::uint8_t {
  kNewOrder,
  kPayment,
  kDelivery,
  kOrderStatus,
  kStockLevel,
  kFindCustomer
};

class Tpcc final : public txn::Workload {
 public:
  explicit Tpcc(const Options& options);

  void load(std::size_t node, const txn::Loader& add) const override;
  [[nodiscard]] std::unique_ptr<txn::Terminal> terminal(std::size_t node, std::size_t thread,
                                                        std::size_t threads) const override;
  /// Checks the twelve consistency conditions, the stock's total, and that each commit counted
  /// once.
  [[nodiscard]] txn::Balances audit(std::size_t node, const txn::Inspector& inspect) const override;

 private:
  Options options_;
};

/// Returns the parameters and metrics of TPC-C as a benchmark.
txn::WorkloadType workload_type();

}  // namespace hetbench::tpcc
