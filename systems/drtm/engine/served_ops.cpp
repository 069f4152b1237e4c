#include <cstring>

#include "systems/drtm/engine/network.hpp"

namespace hetbench::drtm {
namespace {

std::byte* place_of(Store& store, const Op& op) {
  const std::span<std::byte> area = (op.in_locks ? store.locks() : store.rows()).bytes();
  if (op.offset % 8 != 0 || op.offset > area.size() || op.length > area.size() - op.offset)
    throw Error("an op is outside the tables");
  return area.data() + op.offset;
}

void fetch(Store& store, const Op& op, Word* result) {
  if (op.table >= store.tables() || op.length != 8 + store.table(op.table).layout.image_size())
    throw Error("a fetch names no table");
  Table& table = store.table(op.table);
  IndexVersion unused;
  const EntryId entry = table.find(op.offset, unused);
  result[0] = entry;
  load_words(result + 1, &table.entry(entry).image, op.length - 8);
}

/// Returns two words for each lock: its table and entry, and its state word. It lists as many as
/// fit, and leaves the rest of the result zero.
void list_locks(Store& store, const Op& op, Word* result) {
  std::memset(result, 0, op.length);
  const Word* const end = result + std::size_t{op.length} / 16 * 2;
  const auto tables = static_cast<TableId>(store.tables());
  for (TableId id = 0; id < tables; ++id) {
    const Table& table = store.table(id);
    for (EntryId entry = 1; table.hash && entry <= table.high_water() && result != end; ++entry) {
      const std::uint64_t word = load(table.state(entry));
      if (!state::is_lock(word) || state::node_of(word) != state::node_of(op.expected) ||
          state::worker_of(word) != state::worker_of(op.expected))
        continue;
      *result++ = std::uint64_t{id} << 32 | entry;
      *result++ = word;
    }
  }
}

}  // namespace

std::size_t serve_ops(NodeState& node_state, rpc::Bytes message, std::span<std::byte> reply) {
  Store& store = node_state.store;
  std::size_t length = 0;
  while (message.size() >= sizeof(Op)) {
    Op op;
    std::memcpy(&op, message.data(), sizeof op);
    message = message.subspan(sizeof op);
    if (op.length == 0 || op.length % 8 != 0 || op.bytes_out() > message.size() ||
        op.bytes_in() > reply.size() - length)
      throw Error("an op does not fit its message");
    Word* const result = reinterpret_cast<Word*>(reply.data() + length);
    if (op.kind == Op::Kind::kRead) {
      load_words(result, place_of(store, op), op.length);
    } else if (op.kind == Op::Kind::kWrite) {
      store_words(place_of(store, op), message.data(), op.length);
    } else if (op.kind == Op::Kind::kSwap) {
      std::atomic_ref(*reinterpret_cast<std::uint64_t*>(place_of(store, op)))
          .compare_exchange_strong(op.expected, op.desired);
      *result = op.expected;
    } else if (op.kind == Op::Kind::kFetch) {
      fetch(store, op, result);
    } else if (op.kind == Op::Kind::kTime) {
      *result = node_state.clock.reading().value_or(0);
    } else {
      list_locks(store, op, result);
    }
    message = message.subspan(op.bytes_out());
    length += op.bytes_in();
  }
  return length;
}

}  // namespace hetbench::drtm
