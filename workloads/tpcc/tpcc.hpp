#pragma once

#include <hetbench/txn.hpp>

/// TPC-C's five transactions on its nine tables, without think times. This is no audited result.
namespace hetbench::tpcc {

inline constexpr std::size_t kMaxWarehousesOnNode = 4096;

struct Options {
  std::size_t nodes = 1;
  std::size_t warehouses = 1;  ///< On each node.
  double remote_line = 0.01;   ///< An order line is supplied by another warehouse.
  double remote_payment = 0.15;
  std::size_t room = 100'000;  ///< Transactions for which each node's tables have room.
  std::uint64_t seed = 1;
  /// Tests make these smaller.
  std::uint32_t items = 100'000;
  std::uint32_t customers = 3000;  ///< In each district.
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
  /// The twelve consistency conditions, the stock's total, and that every committed call counts.
  [[nodiscard]] txn::Balances audit(std::size_t node, const txn::Inspector& inspect) const override;

 private:
  Options options_;
};

}  // namespace hetbench::tpcc
