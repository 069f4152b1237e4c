#include <hetbench/error.hpp>

#include "workloads/tpcc/tpcc.hpp"

namespace hetbench::tpcc {
namespace {

constexpr param::CountOrWord kWarehouseCount{
    .name = "warehouses",
    .fallback = "auto",
    .min = 1,
    .max = 1 << 20,
    .help = "Warehouses on all ranks together; auto is one for each thread"};
constexpr param::Number kRemoteLine{
    .name = "remote",
    .fallback = "0.01",
    .max = 1,
    .help = "Share of the order lines that another warehouse supplies"};
constexpr param::NumberOrWord kRemotePayment{
    .name = "remote_payment",
    .fallback = "auto",
    .max = 1,
    .help =
        "Share of the payments for another warehouse's customer; auto is 0.15, or 0 with remote=0"};
constexpr param::CountOrWord kRoom{
    .name = "room",
    .fallback = "auto",
    .max = 3e8,
    .help = "Transactions for which a rank's tables have room; auto is more than the case can run"};

std::unique_ptr<txn::Workload> make_workload(const Params& params) {
  const std::size_t ranks = params[txn::kRanks];
  const std::size_t threads = params[param::kThreads];
  const std::size_t warehouses = params[kWarehouseCount].value_or(ranks * threads);
  if (warehouses % ranks != 0) {
    throw InputError("the ranks share the warehouses equally, so {} do not suit {} ranks",
                     warehouses, ranks);
  }
  // This is more than any thread commits in a second.
  constexpr double kMostPerSecond = 6e5;
  const double seconds = params[param::kWarmup] + params[param::kDuration];
  const auto ample =
      static_cast<std::size_t>(kMostPerSecond * static_cast<double>(threads) * seconds + 70'000);
  const double remote = params[kRemoteLine];
  return std::make_unique<Tpcc>(Options{
      .nodes = ranks,
      .warehouses = warehouses / ranks,
      .remote_line = remote,
      .remote_payment = params[kRemotePayment].value_or(remote > 0 ? Options{}.remote_payment : 0),
      .room = params[kRoom].value_or(ample),
      .seed = params[param::kSeed]});
}

}  // namespace

txn::WorkloadType workload_type() {
  const Metric new_orders{"new_order_throughput", Unit::kOpsPerSecond, Better::kHigher,
                          Combine::kSum, "Committed new-orders"};
  return {.parameters = {kWarehouseCount, kRemoteLine, kRemotePayment, kRoom},
          .procedure_rates = {{new_orders, kNewOrder}},
          .transactions = {"new_order", "payment", "order_status", "delivery", "stock_level"},
          .make = make_workload};
}

}  // namespace hetbench::tpcc
