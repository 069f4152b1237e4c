#include "systems/drtm/calvin/sequencer.hpp"

#include <algorithm>

namespace hetbench::drtm::calvin {

Sequencer::Sequencer(NodeState& node_state)
    : node_(node_state),
      self_(node_state.options.node),
      locks_(node_state.schema),
      coarse_(node_state.schema.procedures.size()),
      batches_(node_state.options.nodes),
      ended_(node_state.options.workers),
      outboxes_(batches_.size()),
      inboxes_(batches_.size()) {}

void Sequencer::submit(std::unique_ptr<Sequenced> call) {
  call->home = self_;
  for (std::size_t i = 0; i < call->remote_rows.size(); ++i) {
    call->rows.resize(call->rows.size() + words_of(call->remote_rows[i].table));
    if (i == 0 ||
        txn::node_of(call->remote_rows[i].key) != txn::node_of(call->remote_rows[i - 1].key))
      ++call->awaited;
  }
  const std::scoped_lock lock(mutex_);
  call->id = ++next_id_;
  if (open_.empty()) opened_at_ = monotonic_seconds();
  open_.push_back(call.get());
  live_[name_of(self_, next_id_)] = std::move(call);
}

void Sequencer::send(std::size_t node, Frame type, Words words) {
  all_delivered_ = false;
  const std::array<std::uint64_t, 2> header = {type, words.size()};
  for (const rpc::Bytes part : {std::as_bytes(Words(header)), std::as_bytes(words)})
    outboxes_[node].insert(outboxes_[node].end(), part.begin(), part.end());
}

/// Every node is told, since none may merge an epoch until it has all of its batches.
void Sequencer::close_batch() {
  for (std::size_t node = 0; node < batches_.size(); ++node) {
    if (node == self_) continue;
    words_.clear();
    for (const Sequenced* call : open_) {
      for (const Access& row : call->remote_rows) {
        if (txn::node_of(row.key) == node)
          words_.insert(words_.end(),
                        {call->id, row.key, std::uint64_t{row.table} << 1 | (row.writes ? 1 : 0)});
      }
    }
    send(node, kBatch, words_);
  }
  own_under_way_ += open_.size();
  batches_[self_].push_back(std::exchange(open_, {}));
}

void Sequencer::take_batch(std::size_t node, Words words) {
  Batch& batch = batches_[node].emplace_back();
  for (; !words.empty(); words = words.subspan(3)) {
    std::unique_ptr<Sequenced>& part = live_[name_of(node, words[0])];
    if (!part)
      batch.push_back((part = std::make_unique<Sequenced>(Sequenced{node, words[0]})).get());
    part->remote_rows.push_back({static_cast<TableId>(words[2] >> 1), words[1], words[2] % 2 != 0});
  }
  for (Sequenced* part : batch) part->locks = locks_.requests_for(part->remote_rows, {});
}

void Sequencer::take_rows(std::size_t node, Words words) {
  Sequenced& call = *live_.at(name_of(self_, words[0]));
  std::size_t offset = 0;
  for (std::size_t i = 0; txn::node_of(call.remote_rows[i].key) != node; ++i)
    offset += words_of(call.remote_rows[i].table);
  std::ranges::copy(words.subspan(1), call.rows.begin() + static_cast<std::ptrdiff_t>(offset));
  granted_.push_back(&call);
}

void Sequencer::take_writes(std::size_t node, Words words) {
  const std::unique_ptr<Sequenced> part =
      std::move(live_.extract(name_of(node, words[0])).mapped());
  for (words = words.subspan(1); !words.empty();) {
    const auto id = static_cast<TableId>(words[0] >> 32);
    const Table& table = node_.store.table(id);
    const auto entry = static_cast<EntryId>(words[0]);
    // The order keeps other writers away. This lock is for reconnaissance, which is outside it.
    store(table.state(entry), state::lock(node, 0, 0, 0));
    store_words(&table.entry(entry).image, &words[1], table.layout.image_size());
    store(table.state(entry), 0);
    words = words.subspan(words_of(id));
  }
  release(*part);
}

void Sequencer::receive(std::size_t node, rpc::Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint64_t>& inbox = inboxes_[node];
  inbox.resize(inbox.size() + bytes.size() / 8);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(inbox)).last(bytes.size()).begin());
  Words rest = inbox;
  for (; rest.size() >= 2 && rest.size() - 2 >= rest[1]; rest = rest.subspan(2 + rest[1])) {
    const Words words = rest.subspan(2, rest[1]);
    if (rest[0] == kBatch) take_batch(node, words);
    if (rest[0] == kRows) take_rows(node, words);
    if (rest[0] == kWrites) take_writes(node, words);
  }
  inbox.erase(inbox.begin(), inbox.end() - static_cast<std::ptrdiff_t>(rest.size()));
  drain_granted();
}

void Sequencer::schedule(Sequenced& call) {
  call.job.timer.enter(phase::kScheduling);
  for (LockTable::Request& request : call.locks) {
    request.owner = &call;
    if (!locks_.acquire(request)) ++call.awaited;
  }
  granted_.push_back(&call);
}

void Sequencer::release(Sequenced& call) {
  for (const LockTable::Request& request : call.locks) locks_.release(request, granted_);
}

void Sequencer::send_rows(Sequenced& part) {
  words_.assign(1, part.id);
  for (const Access& row : part.remote_rows) {
    Table& table = node_.store.table(row.table);
    IndexVersion unused;
    const EntryId entry = table.find(row.key, unused);
    words_.resize(words_.size() + words_of(row.table));
    const std::span<std::uint64_t> room = std::span(words_).last(words_of(row.table));
    room[0] = entry;
    load_words(&room[1], &table.entry(entry).image, table.layout.image_size());
  }
  send(part.home, kRows, words_);
  if (std::ranges::any_of(part.remote_rows, &Access::writes)) return;
  release(part);
  live_.erase(name_of(part.home, part.id));
}

void Sequencer::drain_granted() {
  // The vector may grow meanwhile, since a part that only reads releases its locks at once.
  for (std::size_t i = 0; i < granted_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Sequenced& call = *granted_[i];
    if (--call.awaited > 0) continue;
    if (call.home == self_) {
      call.job.timer.enter(phase::kDispatch);
      ready_.push_back(&call);
    } else {
      send_rows(call);
    }
  }
  granted_.clear();
}

void Sequencer::advance(Network& network) {
  const std::scoped_lock lock(mutex_);
  const auto is_ahead = [&](const std::deque<Batch>& theirs) {
    return theirs.size() > batches_[self_].size();
  };
  // A batch is held open only while there is other work, so a light load need not wait for the
  // epoch.
  if (!open_.empty() && (own_under_way_ <= open_.size() / 2 ||
                         monotonic_seconds() - opened_at_ >= node_.options.epoch))
    close_batch();
  while (std::ranges::any_of(batches_, is_ahead)) close_batch();
  while (std::ranges::none_of(batches_, &std::deque<Batch>::empty)) {
    for (std::deque<Batch>& of_node : batches_) {
      for (Sequenced* call : of_node.front()) schedule(*call);
      of_node.pop_front();
    }
    drain_granted();
  }
  for (std::size_t node = 0; node < outboxes_.size(); ++node) {
    if (outboxes_[node].empty()) continue;
    if (!network.is_up(node))
      throw Error("calvin cannot go on without node {}: {}", node, network.trouble(node));
    network.stream(node, outboxes_[node]);
  }
  all_delivered_ =
      network.is_quiet() && std::ranges::all_of(outboxes_, &std::vector<std::byte>::empty);
}

Sequenced* Sequencer::take_ready() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty()) return nullptr;
  Sequenced* const call = ready_.front();
  ready_.pop_front();
  return call;
}

void Sequencer::put_back(Sequenced* call) {
  call->job.timer.enter(phase::kDispatch);
  const std::scoped_lock lock(mutex_);
  ready_.push_back(call);
}

void Sequencer::complete(Sequenced* call, const Context* committed) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t first = 0, end = 0; first < call->remote_rows.size(); first = end) {
    const std::size_t node = txn::node_of(call->remote_rows[first].key);
    bool holds_locks = false;
    words_.assign(1, call->id);
    for (; end < call->remote_rows.size() && txn::node_of(call->remote_rows[end].key) == node;
         ++end) {
      holds_locks |= call->remote_rows[end].writes;
      if (committed == nullptr || !committed->remote_rows[end].dirty) continue;
      const RemoteRow& row = committed->remote_rows[end];
      words_.push_back(std::uint64_t{row.table} << 32 | row.entry);
      std::copy_n(reinterpret_cast<const Word*>(&row.image()), words_of(row.table) - 1,
                  std::back_inserter(words_));
    }
    if (holds_locks) send(node, kWrites, words_);
  }
  release(*call);
  drain_granted();
  --own_under_way_;
  call->job.timer.enter(phase::kDispatch);
  ended_[call->worker].push_back(std::move(live_.extract(name_of(self_, call->id)).mapped()));
}

std::vector<std::unique_ptr<Sequenced>> Sequencer::take_ended(std::size_t worker) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ended_[worker], {});
}

}  // namespace hetbench::drtm::calvin
