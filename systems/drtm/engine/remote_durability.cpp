#include "systems/drtm/engine/remote_durability.hpp"

#include <algorithm>

namespace hetbench::drtm {

RemoteDurability::RemoteDurability(NodeState& node, Scheduler& scheduler, WorkerLog& log)
    : node_(node),
      scheduler_(scheduler),
      network_(scheduler.network()),
      log_(log),
      exchanges_(node.options.nodes),
      has_redone_(node.options.nodes) {
  // It acts later, in poll(), because the network would take a failure of this node's own memory or
  // log for one of the connection.
  network_.on_notice = [this](std::size_t other, rpc::Bytes bytes) {
    std::vector<std::byte>& received = exchange_with(other).received;
    received.insert(received.end(), bytes.begin(), bytes.end());
  };
}

RemoteDurability::Exchange& RemoteDurability::exchange_with(std::size_t other) {
  Exchange& exchange = exchanges_[other];
  if (exchange.connection != network_.connection(other))
    exchange = {.connection = network_.connection(other)};
  return exchange;
}

bool RemoteDurability::owes_redo(std::size_t other) const {
  const Exchange& exchange = exchanges_[other];
  return network_.awaits_redo(other) &&
         (exchange.connection != network_.connection(other) || !exchange.has_sent_redo);
}

bool RemoteDurability::owes_open(std::size_t other) const {
  const Exchange& exchange = exchanges_[other];
  return node_.store.was_cut() && !node_.store.awaits_redo() &&
         (exchange.connection != network_.connection(other) || !exchange.has_sent_open);
}

/// An attempt that locked a row before the power cut may still commit, and so add a write to redo.
bool RemoteDurability::has_locks_on(std::size_t other) const {
  return std::ranges::any_of(scheduler_.slots(), [&](const auto& slot) {
    return std::ranges::any_of(slot->context.remote_rows, [&](const RemoteRow& row) {
      return row.node() == other && row.hold == RemoteRow::Hold::kLock;
    });
  });
}

void RemoteDurability::poll() {
  for (std::size_t other = 0; other < exchanges_.size(); ++other) {
    if (other == node_.options.node || !network_.is_connected(other)) continue;
    Exchange& exchange = exchange_with(other);
    for (Frame frame; exchange.received.size() >= sizeof frame;) {
      std::vector<std::byte>& received = exchange.received;
      std::memcpy(static_cast<void*>(&frame), received.data(), sizeof frame);
      if (received.size() < sizeof frame + frame.length) break;
      act_on(other, frame.notice, std::span(received).subspan(sizeof frame, frame.length));
      received.erase(received.begin(),
                     received.begin() + static_cast<std::ptrdiff_t>(sizeof frame + frame.length));
    }
    if (owes_redo(other) && !has_locks_on(other)) send_redo(other);
    if (owes_open(other)) {
      send(exchange, Notice::kOpen, {});
      exchange.has_sent_open = true;
    }
    if (exchange.asked == 0 && log_.wants_flush_from(other) && network_.is_up(other))
      ask_for_flush(other);
    if (exchange.asked > 0) network_.ask_after(other);
    if (!exchange.unsent.empty()) network_.stream(other, exchange.unsent, Network::kNotice);
  }
}

bool RemoteDurability::is_idle() const {
  for (std::size_t other = 0; other < exchanges_.size(); ++other) {
    if (other == node_.options.node || !network_.is_connected(other)) continue;
    const Exchange& exchange = exchanges_[other];
    const bool is_busy =
        exchange.connection == network_.connection(other) && network_.is_up(other) &&
        (exchange.asked > 0 || !exchange.unsent.empty() || !exchange.received.empty());
    if (is_busy || owes_redo(other) || owes_open(other)) return false;
  }
  return true;
}

void RemoteDurability::send(Exchange& exchange, Notice notice, std::span<const std::byte> body) {
  append_bytes(exchange.unsent, Frame{notice, static_cast<std::uint32_t>(body.size())});
  exchange.unsent.insert(exchange.unsent.end(), body.begin(), body.end());
}

void RemoteDurability::ask_for_flush(std::size_t other) {
  const std::deque<LoggedTransaction>& open = log_.open_records().on(other);
  std::vector<std::byte> body;
  for (const LoggedTransaction& logged : open) {
    append_bytes(body, LogRecordHeader{.rows = static_cast<std::uint32_t>(logged.rows.size()),
                                       .lock = logged.lock});
    for (const LogRecordRow& row : logged.rows) append_bytes(body, row);
  }
  exchanges_[other].asked = open.size();
  send(exchanges_[other], Notice::kFlush, body);
}

void RemoteDurability::send_redo(std::size_t other) {
  std::vector<std::byte> body;
  for (const LoggedTransaction& logged : log_.open_records().on(other)) {
    if (!logged.rows.front().image.empty()) append_record(body, logged);
  }
  send(exchanges_[other], Notice::kRedo, body);
  exchanges_[other].has_sent_redo = true;
}

void RemoteDurability::act_on(std::size_t other, Notice notice, std::span<const std::byte> body) {
  Exchange& exchange = exchanges_[other];
  std::uint32_t count = 0;
  switch (notice) {
    case Notice::kFlush:
      count = flush(body);
      return send(exchange, Notice::kFlushed, std::as_bytes(std::span(&count, 1)));
    case Notice::kFlushed:
      if (body.size() != sizeof count) break;
      std::memcpy(&count, body.data(), sizeof count);
      if (count > std::exchange(exchange.asked, 0)) break;
      return log_.note_flushed({static_cast<std::uint32_t>(other), count});
    case Notice::kRedo:
      return redo(other, body);
    case Notice::kOpen:
      return network_.note_open(other);
  }
  throw Error("node {} has sent a notice that makes no sense; run the same hetbench on all", other);
}

void RemoteDurability::require_own(const LogRecordRow& row) const {
  if (row.node != node_.options.node || !node_.store.layout().tables[row.table].hashed)
    throw Error("node {} was sent a row that it does not share", node_.options.node);
}

/// A row is unlocked only after it has been written back. So it stops at the first record of which
/// a row still shows the lock, and returns the number of those before it.
std::uint32_t RemoteDurability::flush(std::span<const std::byte> records) {
  std::uint32_t count = 0;
  for (bool is_settled = true; is_settled && !records.empty(); count += is_settled ? 1 : 0) {
    RecordReader reader(node_.store.layout(), records);
    while (const auto row = reader.next_row()) {
      require_own(*row);
      const Table& table = node_.store.table(row->table);
      is_settled = is_settled && load(table.state(row->entry)) != reader.header.lock;
      const Image& image = table.entry(row->entry).image;
      if (node_.store.memory() == nullptr || !is_settled) continue;
      // The version may be that of a later write, which has been stored only in part.
      to_flush_.add({reinterpret_cast<const std::byte*>(&image), table.layout.image_size()});
    }
    records = reader.unread();
  }
  if (node_.store.memory() != nullptr) to_flush_.persist(*node_.store.memory());
  return count;
}

// The rows are not flushed here. Their records stay open, and are sent again after another cut.
void RemoteDurability::redo(std::size_t other, std::span<const std::byte> records) {
  // The tables await this very notice unless they have had it, so they are not in use yet.
  if (has_redone_[other] || !node_.store.awaits_redo()) return;
  while (!records.empty()) {
    RecordReader reader(node_.store.layout(), records);
    while (const auto row = reader.next_row()) {
      require_own(*row);
      node_.store.redo(row->table, row->entry, row->image);
    }
    records = reader.unread();
  }
  has_redone_[other] = true;
  node_.store.count_redo();
}

}  // namespace hetbench::drtm
