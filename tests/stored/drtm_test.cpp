#include <map>

#include <hetbench/drtm.hpp>

#include "core/pattern.hpp"
#include "systems/drtm/store/header.hpp"
#include "tests/stored/support.hpp"
#include "tests/support/shadowed_file.hpp"

namespace hetbench::test::format_1 {
namespace {

constexpr std::uint64_t kAccounts = 8;
constexpr std::uint64_t kTransfers = 40;  // The last was logged, and not written back.
constexpr std::uint64_t kReceiptsKept = 5;

struct Account {
  static constexpr txn::TableId kTable = 0;
  std::int64_t cents;
};
struct Receipt {
  static constexpr txn::TableId kTable = 1;
  std::int64_t cents;
  txn::Key to;
};
struct Transfer {
  txn::Key from;
  txn::Key to;
  std::int64_t cents;
  std::uint64_t number;
};

Transfer transfer_number(std::uint64_t number) {
  return {txn::key_on(0, number % kAccounts), txn::key_on(1, number * 3 % kAccounts),
          static_cast<std::int64_t>(number + 1), number};
}

void declare_transfer(const txn::Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({Account::kTable, call.input<Transfer>().to, true});
}

txn::Verdict transfer(txn::Transaction& tx, txn::Call& call) {
  const auto order = call.input<Transfer>();
  auto* from = tx.modify<Account>(order.from);
  auto* to = tx.modify<Account>(order.to);
  if (from == nullptr || to == nullptr) return txn::Verdict::kMissing;
  from->cents -= order.cents;
  to->cents += order.cents;
  tx.insert<Receipt>(order.number) = {order.cents, order.to};
  if (order.number >= kReceiptsKept) tx.erase(Receipt::kTable, order.number - kReceiptsKept);
  return txn::Verdict::kCommitted;
}

void declare_balance(const txn::Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({Account::kTable, call.input<txn::Key>(), false});
}

txn::Verdict balance(txn::Transaction& tx, txn::Call& call) {
  const auto* account = tx.read<Account>(call.input<txn::Key>());
  if (account == nullptr) return txn::Verdict::kMissing;
  call.set_output(account->cents);
  return txn::Verdict::kCommitted;
}

txn::Verdict receipt(txn::Transaction& tx, txn::Call& call) {
  const auto* found = tx.read<Receipt>(call.input<txn::Key>());
  if (found == nullptr) return txn::Verdict::kMissing;
  call.set_output(*found);
  return txn::Verdict::kCommitted;
}

enum Procedure : std::uint8_t { kTransfer, kBalance, kReceipt };

const txn::Schema kBankSchema{
    .tables = {{.name = "accounts", .row_size = sizeof(Account), .capacity = 16},
               {.name = "receipts",
                .kind = txn::Table::Kind::kOrdered,
                .row_size = sizeof(Receipt),
                .capacity = 64}},
    .procedures = {{.name = "transfer", .pieces = {{transfer, declare_transfer}}},
                   {.name = "balance", .pieces = {{balance, declare_balance}}},
                   {.name = "receipt", .pieces = {{receipt}}}}};

template <class Input>
txn::Call call_of(Procedure procedure, const Input& input) {
  txn::Call call{.procedure = procedure};
  call.set_input(input);
  return call;
}

/// A recovered node with one worker.
struct StoredNode {
  StoredNode(const StoredFormat1& files, const std::string& name, const txn::Schema& schema,
             const drtm::Options& options)
      : StoredNode(files.open(name + "-tables"), files.open(name + "-log"), schema, options) {}
  StoredNode(std::unique_ptr<pmem::Memory> own_tables, std::unique_ptr<pmem::Memory> own_log,
             const txn::Schema& schema, const drtm::Options& options)
      : tables(std::move(own_tables)), log(std::move(own_log)) {
    drtm::Durability durability{tables.get()};
    durability.logs.push_back(wal::local_copy(*log));
    node = drtm::Node::recover(*fabric, schema, options, std::move(durability));
  }
  [[nodiscard]] drtm::Worker& worker() const { return node->worker(0); }

  std::unique_ptr<fabric::Fabric> fabric = fabric::open({.backend = "shm"});
  std::unique_ptr<pmem::Memory> tables;
  std::unique_ptr<pmem::Memory> log;
  std::unique_ptr<drtm::Node> node;
};

/// Connects the nodes, and lets them finish what the crash left.
void finish_recovery(std::span<const StoredNode> nodes) {
  for (std::size_t own = 0; own < nodes.size(); ++own) {
    for (std::size_t other = 0; other < nodes.size(); ++other)
      nodes[own].worker().connect(other, nodes[other].worker().address(own), "a node");
  }
  Waiter(Deadline::after(60), "the recovery of", "the nodes").until([&] {
    for (const StoredNode& node : nodes) node.worker().poll();
    return std::ranges::all_of(nodes, [](const auto& node) { return node.worker().is_idle(); });
  });
}

std::array<StoredNode, 2> recover_bank(const StoredFormat1& files) {
  const auto recover = [&](std::size_t node) {
    return StoredNode(files, fmt::format("drtm-{}", node), kBankSchema,
                      {.node = node, .nodes = 2, .separate_clocks = false, .timeout = 60});
  };
  std::array<StoredNode, 2> nodes = {recover(0), recover(1)};
  finish_recovery(nodes);
  return nodes;
}

using Balances = std::map<txn::Key, std::int64_t>;

Balances balances_after(std::uint64_t transfers) {
  Balances balances;
  for (std::uint64_t number = 0; number < transfers; ++number) {
    const Transfer order = transfer_number(number);
    balances.emplace(order.from, 10'000).first->second -= order.cents;
    balances.emplace(order.to, 10'000).first->second += order.cents;
  }
  return balances;
}

Balances balances_seen_by(drtm::Worker& worker) {
  Balances balances = balances_after(kTransfers);
  for (auto& [key, cents] : balances)
    cents = worker.run(call_of(kBalance, key)).call.output<std::int64_t>();
  return balances;
}

TEST_F(StoredFormat1, DrtmFinishesTheLoggedTransferAndTakesMore) {
  for (std::uint64_t done = kTransfers; done < kTransfers + 2; ++done) {
    const std::array<StoredNode, 2> nodes = recover_bank(*this);
    for (std::uint64_t number = 0; number < done; ++number) {
      const drtm::Result found = nodes[0].worker().run(call_of(kReceipt, txn::Key{number}));
      const bool kept = number + kReceiptsKept >= done;
      ASSERT_EQ(found.verdict, kept ? txn::Verdict::kCommitted : txn::Verdict::kMissing) << number;
      if (!kept) continue;
      EXPECT_EQ(found.call.output<Receipt>().cents, transfer_number(number).cents);
      EXPECT_EQ(found.call.output<Receipt>().to, transfer_number(number).to);
    }
    for (const StoredNode& node : nodes) {
      EXPECT_EQ(balances_seen_by(node.worker()), balances_after(done));
      EXPECT_TRUE(node.node->may_be_torn());  // Format 1 does not say how it was left.
    }
    ASSERT_EQ(nodes[0].worker().run(call_of(kTransfer, transfer_number(done))).verdict,
              txn::Verdict::kCommitted);
  }
}

drtm::StoredHeader& header_in(pmem::Memory& tables) {
  return *reinterpret_cast<drtm::StoredHeader*>(tables.data());
}

/// The tables and the log of node 0, and then those of node 1.
using BankMemory = std::array<std::unique_ptr<ShadowedFile>, 4>;

std::array<StoredNode, 2> recover_bank(BankMemory memory) {
  const auto recover = [&](std::size_t node) {
    return StoredNode(std::move(memory.at(2 * node)), std::move(memory.at(2 * node + 1)),
                      kBankSchema,
                      {.node = node, .nodes = 2, .separate_clocks = false, .timeout = 60});
  };
  std::array<StoredNode, 2> nodes = {recover(0), recover(1)};
  finish_recovery(nodes);
  return nodes;
}

TEST_F(StoredFormat1, DrtmLosesNothingIfThePowerFailsWhileItChangesTheFormat) {
  BankMemory memory;
  std::array<ShadowedFile*, 4> in_use{};
  for (std::size_t i = 0; i < memory.size(); ++i) {
    const auto file = open(fmt::format("drtm-{}-{}", i / 2, i % 2 == 0 ? "tables" : "log"));
    ShadowMemory::Words words(file->bytes().size() / 8);
    std::memcpy(words.data(), file->data(), file->bytes().size());
    memory[i] = std::make_unique<ShadowedFile>(std::make_unique<ShadowMemory>(words, file->name()));
    in_use[i] = memory[i].get();
  }
  std::mt19937_64 random(1);
  std::map<int, int> cuts_in_format;
  const auto cut = [&] {
    BankMemory left;
    for (std::size_t i = 0; i < left.size(); ++i) {
      left[i] = in_use[i]->after_power_cut(random);
      if (i % 2 != 0) continue;
      ++cuts_in_format[header_in(*left[i]).format()];
      // The machine has restarted, so tables that were open are of another boot.
      std::uint64_t& state = header_in(*left[i]).state;
      if (state >= drtm::StoredHeader::kBootBit) state ^= 2;
    }
    const std::array<StoredNode, 2> nodes = recover_bank(std::move(left));
    EXPECT_EQ(balances_seen_by(nodes[0].worker()), balances_after(kTransfers));
  };
  // Each recovery waits for old leases, so it cuts only before the tables' drains, and at the end.
  int points = 0;
  for (ShadowedFile* tables : {in_use[0], in_use[2]}) {
    tables->shadow->at_ordering_point = [&] {
      if (points++ % 2 == 0) cut();
    };
  }
  const std::array<StoredNode, 2> nodes = recover_bank(std::move(memory));
  for (ShadowedFile* tables : {in_use[0], in_use[2]}) tables->shadow->at_ordering_point = nullptr;
  cut();
  EXPECT_GE(cuts_in_format[1], 6);
  EXPECT_GE(cuts_in_format[drtm::StoredHeader::kFormat], 6);
}

/// Format 2 differs from format 1 only in its header.
TEST_F(StoredFormat1, DrtmOpensFormat2IfItWasClosedAndNotIfItWasOpenInAnotherBoot) {
  const auto turn_into_format_2 = [&](std::uint64_t state) {
    for (const std::string name : {"drtm-0", "drtm-1"}) {
      const auto tables = open(name + "-tables");
      const auto log = open(name + "-log");
      const wal::Copies copies = wal::local_copy(*log);
      const wal::Scan scan(copies, {}, Deadline::after(60));
      drtm::StoredHeader& header = header_in(*tables);
      header.magic = drtm::StoredHeader::magic_of(2);
      header.logs = mix(0, scan.log.log_id);
      header.log_epochs = scan.log.epoch;
      header.state = state;
    }
  };
  turn_into_format_2(drtm::StoredHeader::kBootBit);
  EXPECT_ERROR(recover_bank(*this), drtm::TornTables, "an earlier format");
  turn_into_format_2(drtm::StoredHeader::kClosed);
  const std::array<StoredNode, 2> nodes = recover_bank(*this);
  EXPECT_EQ(balances_seen_by(nodes[0].worker()), balances_after(kTransfers));
  EXPECT_FALSE(nodes[0].node->may_be_torn());
  EXPECT_EQ(text_in(nodes[0].tables->bytes().first(8)), "HETDRTM3");
}

TEST_F(StoredFormat1, DrtmGivesOtherBalancesIfARecordIsLost) {
  lose_last_record("drtm-0-log");
  EXPECT_NE(balances_seen_by(recover_bank(*this)[0].worker()), balances_after(kTransfers));
}

TEST_F(StoredFormat1, DrtmRefusesAnotherLogAndTablesThatItsLogShowsToBeTorn) {
  const auto tables = open("drtm-0-tables");
  const auto recover_with = [&](const std::string& log_name) {
    const auto log = open(log_name);
    drtm::Durability durability{tables.get()};
    durability.logs.push_back(wal::local_copy(*log));
    drtm::Node::recover(*fabric::open({.backend = "shm"}), kBankSchema,
                        {.nodes = 2, .separate_clocks = false}, std::move(durability));
  };
  const std::string before = text_in(tables->bytes());
  EXPECT_THROW(recover_with("occ-log"), InputError);
  EXPECT_TRUE(before == text_in(tables->bytes()));
  // The last page has the receipts, and a power cut takes it back to how it was loaded.
  std::ranges::fill(tables->bytes().last(4 * kKiB), std::byte{});
  EXPECT_ERROR(recover_with("drtm-0-log"), drtm::TornTables, "lack rows that");
}

template <txn::TableId Table>
txn::Verdict add_to_total(txn::Transaction& tx, txn::Call& call) {
  auto* const total = static_cast<std::int64_t*>(tx.modify_row(Table, 0));
  if (total == nullptr) return txn::Verdict::kMissing;
  *total += call.input<std::int64_t>();
  return txn::Verdict::kCommitted;
}

TEST_F(StoredFormat1, OccRedoesOnePieceOfAChoppedCallAndRunsTheOther) {
  const txn::Schema schema{
      .tables = {{.name = "sent", .row_size = 8, .capacity = 4},
                 {.name = "received", .row_size = 8, .capacity = 4}},
      .procedures = {
          {.name = "pay",
           .pieces = {{add_to_total<0>, nullptr, {{"sent", txn::Use::Mode::kAdd}}},
                      {add_to_total<1>, nullptr, {{"received", txn::Use::Mode::kAdd}}}}}}};
  for (int round = 0; round < 2; ++round) {
    const StoredNode stored(*this, "occ", schema,
                            {.protocol = drtm::Protocol::kOcc, .chopping = true, .timeout = 60});
    finish_recovery({&stored, 1});
    std::vector<std::int64_t> totals;
    for (const txn::TableId table : {txn::TableId{0}, txn::TableId{1}}) {
      stored.node->inspector()(
          table, [&](const txn::Row& row) { totals.push_back(row.as<const std::int64_t>()); });
    }
    // The calls paid 1, 20 and 300, and the node died in the last.
    EXPECT_THAT(totals, testing::ElementsAre(321, 321));
  }
}

}  // namespace
}  // namespace hetbench::test::format_1
