#include "tests/drtm/calvin_support.hpp"
#include "tests/support/allocations.hpp"
#include "workloads/smallbank/smallbank.hpp"

namespace hetbench::test {
namespace {

using testing::HasSubstr;

/// Toy's tables, with procedures that declare their locks.
class Declaring final : public txn::Workload {
 public:
  enum Procedures : std::uint8_t { kDoAsTold, kFollowPointer, kSet };
  enum class Action : std::uint8_t { kRead, kModify, kInsert, kErase, kScan };

  /// The call declares `lock` and cell 3, adds 1 to that cell, and then acts on the key.
  struct Orders {
    txn::Lock lock;
    Action action = Action::kRead;
    txn::TableId table = Toy::kCells;
    Key key = 0;
    Key last = 0;
  };

  Declaring() {
    schema = {Toy().schema.tables,
              {{.name = "do", .pieces = {{do_as_told}}, .declare_locks = lock_as_told},
               {.name = "follow", .pieces = {{follow_pointer}}, .declare_locks = lock_target},
               {.name = "set", .pieces = {{set, declare_other}}, .declare_locks = lock_key}}};
    schema.tables[Toy::kMembers].partitions = 2;
    schema.tables[Toy::kMembers].partition_shift = 8;
  }

  template <class Input>
  static Call call(Procedures procedure, const Input& input) {
    Call made{.procedure = procedure};
    made.set_input(input);
    return made;
  }

  void load(std::size_t node, const txn::Loader& add) const override { Toy().load(node, add); }
  [[nodiscard]] std::unique_ptr<txn::Terminal> terminal(std::size_t /*node*/,
                                                        std::size_t /*thread*/,
                                                        std::size_t /*threads*/) const override {
    throw Error("its tests make their own calls");
  }
  [[nodiscard]] txn::Balances audit(std::size_t /*node*/,
                                    const txn::Inspector& inspect) const override {
    txn::Balances cells;
    inspect(Toy::kCells, [&](const txn::Row& row) {
      add_to(cells, {{fmt::format("cell {}", row.key % 256), row.as<std::uint64_t>()}});
    });
    return cells;
  }

 private:
  struct Cell {
    static constexpr txn::TableId kTable = Toy::kCells;
    std::uint64_t value;
  };
  using Locks = std::vector<txn::Lock>;

  static void lock_as_told(txn::Transaction& /*tx*/, const Call& call, Locks& locks) {
    if (call.input<Orders>().lock.key == UINT64_MAX) throw Error("no such key");
    locks.insert(locks.end(), {{Toy::kCells, 3, true}, call.input<Orders>().lock});
  }
  static Verdict do_as_told(txn::Transaction& tx, Call& call) {
    const auto in = call.input<Orders>();
    std::array<txn::Row, 1> room;
    ++tx.modify<Cell>(3)->value;
    if (in.action == Action::kRead) tx.read_row(in.table, in.key, 8);
    if (in.action == Action::kModify) tx.modify_row(in.table, in.key);
    if (in.action == Action::kInsert) tx.insert_row(in.table, in.key);
    if (in.action == Action::kErase) tx.erase(in.table, in.key);
    if (in.action == Action::kScan)
      tx.scan(in.table, in.key, in.last, room, txn::Transaction::Intent::kRead);
    return Verdict::kCommitted;
  }

  /// Cell 0 names the cell that it adds 1 to.
  static void lock_target(txn::Transaction& tx, const Call& /*call*/, Locks& locks) {
    locks.push_back({Toy::kCells, 0});
    if (const Cell* pointer = tx.read<Cell>(0))
      locks.push_back({Toy::kCells, pointer->value, true});
  }
  static Verdict follow_pointer(txn::Transaction& tx, Call& /*call*/) {
    const Cell* const pointer = tx.read<Cell>(0);
    Cell* const target = pointer != nullptr ? tx.modify<Cell>(pointer->value) : nullptr;
    if (target != nullptr) ++target->value;
    return target != nullptr ? Verdict::kCommitted : Verdict::kMissing;
  }

  /// It sets the cell `key` to `table`, and waits for the cell `other` if that is on another node.
  static void declare_other(const Call& call, std::vector<txn::RemoteUse>& uses) {
    uses.push_back({Toy::kCells, call.input<Toy::Input>().other});
  }
  static void lock_key(txn::Transaction& /*tx*/, const Call& call, Locks& locks) {
    locks.push_back({Toy::kCells, call.input<Toy::Input>().key, true});
  }
  static Verdict set(txn::Transaction& tx, Call& call) {
    tx.modify<Cell>(call.input<Toy::Input>().key)->value = call.input<Toy::Input>().table;
    return Verdict::kCommitted;
  }
};

TEST(CalvinLocks, AnAccessOutsideTheDeclaredSetFailsThatCallAlone) {
  using enum Declaring::Action;
  constexpr auto kPartition = txn::Lock::Extent::kPartition;
  const Declaring workload;
  CalvinNodes nodes(workload, {});
  const std::vector<std::pair<Declaring::Orders, std::string>> cases = {
      {{{0, 1}, kRead, 0, 1}, ""},
      {{{0, 1}, kRead, 0, 2}, "do reads key 2 of cells, which its declared lock set"},
      {{{0, 1}, kRead, 0, 77}, "reads key 4d of cells"},
      {{{0, 1}, kModify, 0, 1}, "writes key 1 of cells"},
      {{{0, 1, true}, kErase, 0, 2}, "writes key 2 of cells"},
      {{{0, 1, true}, kInsert, 0, 9}, "writes key 9 of cells"},
      {{{0, 9, true}, kInsert, 0, 9}, ""},
      {{{0, 1, true, kPartition}, kErase, 0, 9}, ""},
      {{{1, 5, true}, kInsert, 1, 0x105}, "writes key 105 of members"},
      {{{1, 5}, kScan, 1, 0, 0xff}, ""},
      {{{1, 5}, kScan, 1, 0, 0x100}, "reads key 100 of members"},
      {{{9, 5}}, "do could not declare its locks: there is no table 9"},
      {{{0, UINT64_MAX}}, "could not declare its locks: no such key"}};
  std::uint64_t committed = 0;
  for (const auto& [orders, reason] : cases) {
    const drtm::Result result = nodes.run(0, Declaring::call(Declaring::kDoAsTold, orders));
    EXPECT_EQ(result.verdict, reason.empty() ? Verdict::kCommitted : Verdict::kFailed) << reason;
    EXPECT_THAT(nodes[0].worker(0).explain(result), HasSubstr(reason));
    committed += reason.empty() ? 1 : 0;
  }
  EXPECT_EQ(workload.audit(0, nodes[0].inspector()), (txn::Balances{{"cell 3", committed}}));
  EXPECT_EQ(rows_of(nodes[0], workload.schema).size(), Toy::kLoadedCells);
  EXPECT_EQ(nodes[0].locks_held(), 0);
  EXPECT_EQ(nodes[0].worker(0).take_stats().reconnaissances, 0);
}

TEST(CalvinLocks, AMispredictedCallIsTriedAgainAndLaterOnesLockNoMoreForIt) {
  const Declaring workload;
  CalvinNodes nodes(workload, {.nodes = 2, .workers = 2});
  const Call follow = Declaring::call(Declaring::kFollowPointer, 0);
  nodes.run(0, Declaring::call(Declaring::kSet, Toy::Input{0, 0, 1}));
  nodes.start(0, Declaring::call(Declaring::kSet, Toy::Input{0, 0, 2}));
  EXPECT_EQ(nodes.run(0, follow).verdict, Verdict::kCommitted);
  const drtm::Stats stats = nodes[0].worker(0).take_stats();
  EXPECT_EQ(stats.aborts, 1);
  EXPECT_EQ(stats.reconnaissances, 2);

  // The second worker is granted cell 3 and is not polled again, so the partition cannot be had.
  nodes.start(0, Declaring::call(Declaring::kSet, Toy::Input{3, 0, 9}), 1);
  nodes.poll(0, 1);
  const std::uint64_t tag = nodes.start(0, follow);
  Waiter(soon(), "the result of", "the call").until([&] {
    nodes.poll(0, 0);
    nodes.poll(1, 0);
    return nodes.results.contains(tag);
  });
  EXPECT_EQ(workload.audit(0, nodes[0].inspector()), (txn::Balances{{"cell 0", 2}, {"cell 2", 2}}));
}

TEST(CalvinLocks, TpccAndSmallBankRunEachBodyOnceOnAnyNumberOfWorkers) {
  const tpcc::Tpcc tpcc(small_tpcc(2));
  const smallbank::SmallBank bank({.nodes = 2, .accounts = 5, .remote = 0.5});
  for (const txn::Workload* workload : std::array<const txn::Workload*, 2>{&tpcc, &bank}) {
    for (const std::size_t workers : {1, 4}) {
      Nodes nodes({}, *workload,
                  {.nodes = 2,
                   .workers = workers,
                   .depth = 16,
                   .protocol = drtm::Protocol::kCalvin,
                   .history = true});
      nodes.work(200 / workers);
      EXPECT_EQ(nodes.broken(), txn::Balances());
      EXPECT_EQ(nodes.anomaly(), std::nullopt);
      EXPECT_EQ(nodes.stats.reconnaissances + nodes.stats.aborts, 0);
    }
  }
}

TEST(CalvinLocks, WithoutThoseOfOrderedTablesTheHistoryShowsAPhantom) {
  const auto anomaly_with = [](DrtmFlaw flaw) {
    // The scan of each join comes before the insert of the other, if the locks let it.
    std::function<void()> meanwhile;
    const Sabotage sabotage({flaw, [&](std::size_t /*node*/, std::size_t /*worker*/, Step step) {
                               if (step == Step::kExecuted && meanwhile)
                                 std::exchange(meanwhile, {})();
                             }});
    const Toy toy;
    CalvinNodes nodes(toy, {.workers = 2, .history = true});
    nodes.start(0, Toy::call(Toy::kJoin, {1}), 1);
    nodes.start(0, Toy::call(Toy::kJoin, {2}));
    meanwhile = [&] { nodes.poll(0, 0); };
    nodes.poll(0, 1);
    meanwhile = {};
    nodes.come_to_rest();
    txn::History all = nodes[0].worker(0).history();
    std::ranges::copy(nodes[0].worker(1).history(), std::back_inserter(all));
    return txn::find_anomaly(all).value_or("none");
  };
  EXPECT_EQ(anomaly_with(DrtmFlaw::kNone), "none");
  EXPECT_THAT(anomaly_with(DrtmFlaw::kNoPhantomProtection), HasSubstr("phantom"));
}

TEST(CalvinCalls, AllocateNothingOnceTheirSupplyHasGrown) {
  if (kSanitized) GTEST_SKIP() << "allocations are not counted under a sanitizer";
  const smallbank::SmallBank bank({.nodes = 2, .accounts = 100, .remote = 0.5});
  const CalvinNodes nodes(bank, {.nodes = 2, .depth = 16}, CalvinNodes::Logging::kOn);
  const std::array terminals = {bank.terminal(0, 0, 1), bank.terminal(1, 0, 1)};
  const auto allocations_in = [&](std::size_t calls) {
    const std::size_t before = allocations_so_far();
    Call call;
    for (std::size_t ended = 0, turn = 0; ended < calls; ++turn) {
      drtm::Worker& worker = nodes[turn % 2].worker(0);
      while (worker.room() > 0) {
        terminals[turn % 2]->next(call);
        worker.start(call, 0);
      }
      ended += worker.poll().size();
    }
    return allocations_so_far() - before;
  };
  allocations_in(4000);
  // A list may still reach a length that it has not had before.
  EXPECT_LT(allocations_in(4000), 20);
}

}  // namespace
}  // namespace hetbench::test
