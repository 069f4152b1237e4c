#include <gmock/gmock.h>

#include <cmath>
#include <utility>

#include <hetbench/error.hpp>
#include <hetbench/txn.hpp>

#include "tests/support/errors.hpp"
#include "workloads/tpcc/calls.hpp"

namespace hetbench::test {
namespace {

TEST(Chopping, ALegalOnePassesAndTheUsualMistakesAreNamed) {
  using enum txn::Use::Mode;
  txn::require_legal_chopping(tpcc::procedures());
  std::vector<txn::Procedure> lines_apart = tpcc::procedures();
  lines_apart[tpcc::kNewOrder].pieces.push_back({.uses = {{"orders", kWrite}}});
  EXPECT_ERROR(txn::require_legal_chopping(lines_apart), InputError,
               "between pieces 1 and 2 of new_order");

  // Two calls of one procedure are enough, unless they commute.
  const auto transfer = [](txn::Use::Mode mode) {
    return txn::Procedure{"transfer", {{.uses = {{"a", mode}}}, {.uses = {{"b", mode}}}}};
  };
  EXPECT_ERROR(txn::require_legal_chopping(std::array{transfer(kWrite)}), InputError,
               "a call of transfer");
  txn::require_legal_chopping(std::array{transfer(kAdd)});
  const txn::Procedure audit{"audit", {{.uses = {{"a", kRead}, {"b", kRead}}}}};
  EXPECT_ERROR(txn::require_legal_chopping(std::array{transfer(kAdd), audit}), InputError,
               "of transfer");
  txn::Procedure regretful = transfer(kAdd);
  regretful.pieces[1].may_roll_back = true;
  EXPECT_ERROR(txn::require_legal_chopping(std::array{regretful}), InputError, "may roll back");
}

TEST(History, FindsLostUpdatesWriteSkewAndDirtyReads) {
  const auto starts = [](txn::Operation touch) {
    touch.starts_transaction = 1;
    return touch;
  };
  const auto anomaly = [](const txn::History& history) {
    return txn::find_anomaly(history).value_or("none");
  };
  EXPECT_EQ(
      anomaly({starts({1, 2, 0}), {2, 1, 1}, starts({1, 1, 1}), {2, 1, 0}, starts({2, 2, 0})}),
      "none");
  EXPECT_THAT(anomaly({starts({1, 1, 0}), {2, 1, 1}, starts({1, 1, 1}), {2, 1, 0}}),
              testing::HasSubstr("cycle"));
  EXPECT_THAT(anomaly({starts({1, 1, 1}), starts({1, 1, 1})}),
              testing::HasSubstr("two transactions overwrote"));
  EXPECT_THAT(anomaly({starts({1, 1, 0}), starts({1, 2, 0})}),
              testing::HasSubstr("no committed transaction wrote"));
}

TEST(Tpcc, HasTheStandardsMixAndRemoteRates) {
  const tpcc::Tpcc workload({.nodes = 2});
  const auto terminal = workload.terminal(1, 0, 1);
  std::map<std::string, double> shares;
  constexpr int kCalls = 100'000;
  txn::Call call;
  for (int i = 0; i < kCalls; ++i) {
    terminal->next(call);
    shares[workload.schema.procedures[call.procedure].name] += 1.0 / kCalls;
    if (call.procedure == tpcc::kPayment) {
      const auto customer = call.input<tpcc::CustomerChoice>();
      shares["remote"] += txn::node_of(customer.district) == 0 ? 1 / (0.43 * kCalls) : 0;
      shares["by name"] += customer.number == 0 ? 1 / (0.43 * kCalls) : 0;
    } else if (const auto order = call.input<tpcc::NewOrderInput>();
               call.procedure == tpcc::kNewOrder) {
      const auto lines = std::span(order.lines).first(order.count);
      shares["bad item"] += lines.back().item == tpcc::kUnknownItem ? 1 / (0.45 * kCalls) : 0;
      shares["remote order"] +=
          std::ranges::any_of(lines, [](const auto& line) { return line.supplier == 0; })
              ? 1 / (0.45 * kCalls)
              : 0;
    }
  }
  for (const auto& [name, share] : std::map<std::string, double>{{"new_order", 0.45},
                                                                 {"payment", 0.43},
                                                                 {"delivery", 0.04},
                                                                 {"order_status", 0.04},
                                                                 {"stock_level", 0.04},
                                                                 {"remote", 0.15},
                                                                 {"by name", 0.6},
                                                                 {"bad item", 0.01},
                                                                 {"remote order", 0.095}}) {
    EXPECT_NEAR(shares[name], share, 0.02 * std::sqrt(share)) << name;
  }
  EXPECT_GE(sizeof(tpcc::Customer), 655 - 12);
  EXPECT_GE(sizeof(tpcc::Stock), 306);
}

constexpr tpcc::Options kSmallTpcc{.items = 40, .customers = 30};

/// Returns the names of the conditions that break when the first row of a table is changed, or left
/// out.
template <class T>
std::string broken_by(const std::function<bool(T&)>& change) {
  const tpcc::Tpcc workload(kSmallTpcc);
  txn::PlainTables tables(workload.schema);
  workload.load(0, tables.loader());
  bool is_first = true;
  const auto inspect = [&](txn::TableId table, const std::function<void(const txn::Row&)>& visit) {
    tables.inspector()(table, [&](const txn::Row& row) {
      if (table != T::kTable || !std::exchange(is_first, false) || change(row.as<T>())) visit(row);
    });
  };
  std::string names;
  for (const auto& [name, value] : workload.audit(0, inspect))
    names += value != 0 ? " " + name : "";
  return names;
}

TEST(Tpcc, EachConsistencyConditionCanFail) {
  using testing::AllOf;
  using testing::HasSubstr;
  EXPECT_EQ(broken_by<tpcc::Stock>([](auto& /*row*/) { return true; }), "");
  EXPECT_THAT(broken_by<tpcc::Warehouse>([](auto& row) { return ++row.ytd > 0; }),
              AllOf(HasSubstr(" 1:"), HasSubstr(" 8:")));
  EXPECT_THAT(broken_by<tpcc::District>([](auto& row) { return ++row.next_order > 0; }),
              HasSubstr(" 2:"));
  EXPECT_THAT(broken_by<tpcc::NewOrder>([](auto& /*row*/) { return false; }),
              AllOf(HasSubstr(" 5:"), HasSubstr(" 11:")));
  EXPECT_THAT(broken_by<tpcc::OrderLine>([](auto& /*row*/) { return false; }),
              AllOf(HasSubstr(" 4:"), HasSubstr(" 6:")));
  EXPECT_THAT(broken_by<tpcc::OrderLine>([](auto& row) { return --row.delivered == 0; }),
              HasSubstr(" 7:"));
  EXPECT_THAT(broken_by<tpcc::History>([](auto& row) { return ++row.amount > 0; }),
              AllOf(HasSubstr(" 9:"), HasSubstr(" 10:")));
  EXPECT_THAT(broken_by<tpcc::Customer>([](auto& row) { return ++row.ytd_payment > 0; }),
              HasSubstr(" 12:"));
  EXPECT_THAT(broken_by<tpcc::Stock>([](auto& row) { return ++row.ytd > 0; }),
              HasSubstr("stock's total"));

  const tpcc::Tpcc workload(kSmallTpcc);
  txn::PlainTables tables(workload.schema);
  workload.load(0, tables.loader());
  const auto with_a_gap = [&](txn::TableId table,
                              const std::function<void(const txn::Row&)>& visit) {
    tables.inspector()(table, [&](const txn::Row& row) {
      if (table != tpcc::kNewOrders || row.key != 25) visit(row);
    });
  };
  EXPECT_EQ(workload.audit(0, with_a_gap).at("3: new orders are contiguous"), 1);
}

}  // namespace
}  // namespace hetbench::test
