#include "tests/drtm/soak/workload.hpp"

namespace hetbench::test::soak {
namespace {

using txn::Call;
using txn::key_on;
using txn::Verdict;
using Route = std::array<std::size_t, 2>;

void declare_transfer(const Call& call, std::vector<txn::RemoteUse>& uses) {
  const auto cells = call.input<Cells>();
  for (std::size_t i = 0; i < cells.size(); ++i)
    uses.push_back({kCellTable, Cell::key_of(cells[i]), i < 2});
}

Verdict transfer(txn::Transaction& tx, Call& call) {
  const auto cells = call.input<Cells>();
  auto* const from = tx.modify<Cell>(Cell::key_of(cells[0]));
  auto* const to = tx.modify<Cell>(Cell::key_of(cells[1]));
  const auto* const third = tx.read<Cell>(Cell::key_of(cells[2]));
  if (from == nullptr || to == nullptr || third == nullptr) return Verdict::kMissing;
  call.set_output(Versions{from->version, to->version, third->version});
  const auto amount = static_cast<std::int64_t>(third->version % 100);
  *from = {from->version + 1, from->balance - amount};
  *to = {to->version + 1, to->balance + amount};
  return Verdict::kCommitted;
}

void declare_audit(const Call& /*call*/, std::vector<txn::RemoteUse>& uses) {
  for (std::size_t i = 0; i < kNodes * kCommonCells; ++i)
    uses.push_back({kCellTable, key_on(i % kNodes, i / kNodes)});
}

Verdict audit(txn::Transaction& tx, Call& call) {
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < kNodes * kCommonCells; ++i) {
    const auto* const cell = tx.read<Cell>(key_on(i % kNodes, i / kNodes));
    if (cell == nullptr) return Verdict::kMissing;
    sum += cell->balance;
  }
  call.set_output(sum);
  return Verdict::kCommitted;
}

std::uint64_t* counter(txn::Transaction& tx, std::size_t node, Counters which) {
  return static_cast<std::uint64_t*>(tx.modify_row(kCounterTable, key_on(node, which)));
}

Verdict advance_queue(txn::Transaction& tx, Call& call) {
  const auto node = call.input<std::size_t>();
  std::uint64_t* const end = counter(tx, node, kQueueEnd);
  if (end == nullptr) return Verdict::kMissing;
  std::array<txn::Row, kQueueLength + 1> room;
  const std::span<txn::Row> rows = tx.scan(kOrderedQueue, key_on(node, 0), key_on(node + 1, 0) - 1,
                                           room, txn::Transaction::Intent::kRead);
  if (rows.size() != kQueueLength || rows[0].key != key_on(node, *end))
    throw Error("the queue has {} rows, or starts at the wrong one", rows.size());
  for (const txn::TableId table : {kOrderedQueue, kHashedQueue}) {
    if (!tx.erase(table, key_on(node, *end))) return Verdict::kMissing;
    tx.insert_row(table, key_on(node, *end + kQueueLength));
  }
  ++*end;
  return Verdict::kCommitted;
}

template <Counters Which>
Verdict count(txn::Transaction& tx, Call& call) {
  std::uint64_t* const row = counter(tx, call.input<Route>()[Which == kSent ? 0 : 1], Which);
  if (row != nullptr) ++*row;
  return row != nullptr ? Verdict::kCommitted : Verdict::kMissing;
}

void declare_receipt(const Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({kCounterTable, key_on(call.input<Route>()[1], kReceived), true});
}

}  // namespace

const txn::Schema& schema() {
  using enum txn::Use::Mode;
  static const txn::Schema made{
      {{.name = "cells", .row_size = sizeof(Cell), .capacity = kCells},
       {.name = "counters", .capacity = 3},
       {.name = "ordered", .kind = txn::Table::Kind::kOrdered, .capacity = 2 * kQueueLength},
       {.name = "hashed", .capacity = 2 * kQueueLength}},
      {{"transfer", {{transfer, declare_transfer, {{"cells", kWrite}}}}},
       {"audit", {{audit, declare_audit, {{"cells", kRead}}}}, true},
       {"advance", {{advance_queue, nullptr, {{"queue", kWrite}}}}},
       {"send",
        {{count<kSent>, nullptr, {{"sent", kAdd}}},
         {count<kReceived>, declare_receipt, {{"received", kAdd}}}}}}};
  return made;
}

void load(std::size_t node, const txn::Loader& add) {
  const Cell zero{};
  for (std::size_t cell = 0; cell < kCells; ++cell) add(kCellTable, key_on(node, cell), &zero);
  for (const Counters which : {kQueueEnd, kSent, kReceived})
    add(kCounterTable, key_on(node, which), &zero);
  for (std::uint64_t row = 0; row < kQueueLength; ++row) {
    add(kOrderedQueue, key_on(node, row), &zero);
    add(kHashedQueue, key_on(node, row), &zero);
  }
}

}  // namespace hetbench::test::soak
