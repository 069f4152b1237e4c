// A transfer between accounts on two nodes, in one process; see docs/systems/drtm.md.
#include <hetbench/drtm.hpp>
#include <hetbench/fabric.hpp>

using namespace hetbench;

namespace {

struct Account {
  static constexpr txn::TableId kTable = 0;
  std::int64_t cents;
};

struct Transfer {
  txn::Key from = 0;
  txn::Key to = 0;
  std::int64_t cents = 0;
};

// Rows that may be on other nodes are named before the body runs.
void declare(const txn::Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({Account::kTable, call.input<Transfer>().from, true});
  uses.push_back({Account::kTable, call.input<Transfer>().to, true});
}

txn::Verdict transfer(txn::Transaction& tx, txn::Call& call) {
  const auto order = call.input<Transfer>();
  auto* from = tx.modify<Account>(order.from);
  auto* to = tx.modify<Account>(order.to);
  if (from == nullptr || to == nullptr) return txn::Verdict::kMissing;
  if (from->cents < order.cents) return txn::Verdict::kRolledBack;
  from->cents -= order.cents;
  to->cents += order.cents;
  call.set_output(to->cents);
  return txn::Verdict::kCommitted;
}

}  // namespace

int main() {
  const txn::Schema schema{
      .tables = {{.name = "accounts", .row_size = sizeof(Account), .capacity = 100}},
      .procedures = {{.name = "transfer", .pieces = {{transfer, declare}}}}};
  const auto fabric = fabric::open();
  std::array<std::unique_ptr<drtm::Node>, 2> nodes;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const auto open_account = [node](const txn::Loader& add) {
      const Account account{10'000};
      add(Account::kTable, txn::key_on(node, 1), &account);
    };
    nodes[node] = drtm::Node::create(
        *fabric, schema, {.node = node, .nodes = 2, .separate_clocks = false}, open_account);
  }
  // drtm_two_hosts.cpp carries the addresses between processes.
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (std::size_t other = 0; other < nodes.size(); ++other) {
      nodes[node]->worker(0).connect(other, nodes[other]->worker(0).address(node),
                                     fmt::format("node {}", other));
    }
  }

  // Node 1 runs no thread: its account is locked, read and written one-sidedly.
  txn::Call call;
  call.set_input(Transfer{txn::key_on(0, 1), txn::key_on(1, 1), 7000});
  const drtm::Result first = nodes[0]->worker(0).run(call);
  const drtm::Result second = nodes[0]->worker(0).run(call);
  fmt::print("{}, and the payee has {}; again: {}\n", to_string(first.verdict),
             first.call.output<std::int64_t>(), to_string(second.verdict));
  return first.call.output<std::int64_t>() == 17'000 && second.verdict == txn::Verdict::kRolledBack
             ? 0
             : 1;
}
