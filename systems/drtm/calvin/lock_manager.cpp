#include "systems/drtm/calvin/lock_manager.hpp"

#include <algorithm>

namespace hetbench::drtm::calvin {

namespace {

using Stage = Sequenced::Stage;

/// Returns the entry of a key that is locked in the order, or 0. A neighbour's insert or erase can
/// make the index point to another entry for a moment.
EntryId find_locked(Table& table, Key key) {
  for (IndexVersion unused;;) {
    const EntryId entry = table.find(key, unused);
    const Image& image = table.entry(entry).image;
    if (entry == 0 || (load(image.key) == key && version::is_present(load(image.version))))
      return entry;
  }
}

}  // namespace

LockManager::LockManager(NodeState& node_state)
    : node_(node_state),
      self_(node_state.options.node),
      timeout_(Clock::get().ticks(node_state.options.timeout)),
      mailboxes_(node_state.options.workers),
      peers_(node_state.options.nodes),
      ledgers_(peers_.size()),
      sequencer_(node_state.options, peers_) {}

void LockManager::create(Durability durability, const Node::Population& populate) {
  journal_ = std::make_unique<Journal>(node_, std::move(durability));
  journal_->create(populate, ledgers_);
}

void LockManager::recover(Durability durability, const std::function<void(Sequenced&)>& replay) {
  journal_ = std::make_unique<Journal>(node_, std::move(durability));
  Sequenced call;
  journal_->recover(ledgers_, {.call =
                                   [&](const txn::Call& input, Words rows) {
                                     call.input = input;
                                     call.rows.assign(rows.begin(), rows.end());
                                     replay(call);
                                     owe_writes(call);
                                   },
                               .writes =
                                   [&](std::size_t node, Words words) {
                                     ledgers_.at(node).applied = words[0];
                                     apply(words.subspan(1));
                                   }});
  has_started_ = is_recovering_ = peers_.size() > 1;
  is_settled_ = !is_recovering_;
}

void LockManager::close() {
  if (!journal_ || !journal_->is_open()) return;
  collect();
  if (executing_ == 0) journal_->checkpoint(ledgers_);
}

void LockManager::receive(Network& network, std::size_t node, rpc::Bytes bytes) {
  notice_connection(network, node);
  peers_[node].receive(bytes);
  has_started_ = true;
}

void LockManager::schedule(Network& network, Ticks now) {
  while (Sequenced* const call = submitted.take()) {
    unadmitted_.push_back(call);
    has_started_ = true;
  }
  for (std::size_t node = 0; node < peers_.size(); ++node) {
    if (node == self_) continue;
    notice_connection(network, node);
    peers_[node].read_frames([&](Frame type, Words words) { take_frame(node, type, words, now); });
  }
  collect();
  if (has_started_ && peers_.size() > 1) watch_peers(network, now);
  admit(now);
  sequencer_.close_if_due(now);
  for (Sequenced* const call : sequencer_.merge()) take_turn(*call);
  drain_granted();
}

std::size_t LockManager::words_to_owe(std::span<const txn::RemoteUse> rows) const {
  std::size_t words = Ledger::kOverhead;
  for (const txn::RemoteUse& row : rows) words += words_of_write(node_.store.layout(), row.table);
  return words;
}

LockManager::Admission LockManager::admission_of(const Sequenced& call) const {
  Admission admission = is_recovering_ ? Admission::kLater : Admission::kNow;
  for_each_node(call.remote_rows, [&](std::size_t node, std::span<const txn::RemoteUse> rows) {
    const Peer& peer = peers_[node];
    if (!peer.is_reachable()) {
      admission = Admission::kNever;
    } else if (!peer.has_joined() ||
               ledgers_[node].owed.size() + peer.reserved + words_to_owe(rows) >
                   Ledger::kMostOwed) {
      admission = std::max(admission, Admission::kLater);
    }
  });
  return admission;
}

void LockManager::admit(Ticks now) {
  std::erase_if(unadmitted_, [&](Sequenced* call) {
    const Admission admission = admission_of(*call);
    if (admission == Admission::kLater && now < call->submitted_at + timeout_) return false;
    if (admission != Admission::kNow) {
      call->job.result.verdict = Verdict::kUnavailable;
      ended_.push_back(call);
      return true;
    }
    call->awaited = 1;
    for_each_node(call->remote_rows, [&](std::size_t node, std::span<const txn::RemoteUse> rows) {
      ++call->awaited;
      ++peers_[node].calls;
      peers_[node].reserved += words_to_owe(rows);
    });
    if (!call->remote_rows.empty()) distributed_[txn::key_on(self_, call->id = ++next_id_)] = call;
    sequencer_.add(*call, now);
    return true;
  });
}

Sequenced* LockManager::find(std::size_t home, std::uint64_t id) const {
  const auto found = distributed_.find(txn::key_on(home, id));
  return found == distributed_.end() ? nullptr : found->second;
}

void LockManager::take_frame(std::size_t node, Frame type, Words words, Ticks now) {
  Peer& peer = peers_[node];
  if (peer.awaits_reset && type != Frame::kReset && type != Frame::kResetDone) return;
  switch (type) {
    case Frame::kHello:
      return take_hello(node, words, now);
    case Frame::kBatch:
      return take_batch(node, words);
    case Frame::kRows:
      return take_rows(node, words);
    case Frame::kRefusal:
      if (Sequenced* const call = find(self_, words[0])) cancel(*call);
      return;
    case Frame::kWrites:
      return take_writes(node, words);
    case Frame::kFinish:
      if (Sequenced* const part = find(node, words[0])) drop(*part);
      return;
    case Frame::kConfirm:
      ledgers_[node].confirm(words[0]);
      if (journal_) journal_->log_confirmation(node, words[0]);
      return;
    case Frame::kReset:
      lose(node);
      return peer.begin_frame(Frame::kResetDone, {});
    case Frame::kResetDone:
      peer.awaits_reset = false;
      return;
  }
}

void LockManager::take_batch(std::size_t node, Words words) {
  const std::uint64_t epoch = peers_[node].closed = words[0];
  for (words = words.subspan(1); !words.empty(); words = words.subspan(kWordsOfBatchedRow)) {
    Sequenced*& part = distributed_[txn::key_on(node, words[1])];
    if (part == nullptr) {
      part = &parts_.take();
      part->home = node;
      part->id = words[1];
      part->is_cancelled = false;
      part->awaited = 1;
      part->locks.clear();
      part->remote_rows.clear();
      sequencer_.add_part(*part, epoch, words[0]);
    }
    const txn::RemoteUse& row = part->remote_rows.emplace_back(
        txn::RemoteUse{static_cast<TableId>(words[3] >> 1), words[2], words[3] % 2 != 0});
    part->locks.add(node_.schema.tables.at(row.table), {row.table, row.key, row.modifies});
  }
}

void LockManager::take_rows(std::size_t node, Words words) {
  Sequenced* const call = find(self_, words[0]);
  if (call == nullptr || call->is_cancelled) return;
  auto place = call->rows.begin();
  for (auto row = call->remote_rows.begin(); txn::node_of(row->key) != node; ++row)
    place += static_cast<std::ptrdiff_t>(words_of_row(node_.store.layout(), row->table));
  std::ranges::copy(words.subspan(1), place);
  count_down(*call, granted_);
}

void LockManager::take_writes(std::size_t node, Words words) {
  if (words[0] <= ledgers_[node].applied) return;
  ledgers_[node].applied = words[0];
  apply(words.subspan(1));
  if (journal_) journal_->log_writes(node, words);
}

void LockManager::apply(Words writes) {
  for (; !writes.empty();
       writes = writes.subspan(words_of_write(node_.store.layout(), writes[0]))) {
    const auto id = static_cast<TableId>(writes[0]);
    Table& table = node_.store.table(id);
    const EntryId entry = find_locked(table, writes[1]);
    if (entry == 0) {
      throw Error(
          "node {} lacks key {:x} of {}, which another node has written; restore all nodes "
          "from copies that were closed together",
          self_, writes[1], table.spec.name);
    }
    Image& image = table.entry(entry).image;
    // The order keeps other calls away. This lock is for reconnaissance, which is outside it.
    store(table.state(entry), state::lock(self_, 0, 0, 0));
    store_words(image.value(), &writes[2], table.layout.value_size);
    store(image.version, version::updated(image.version, table.layout.value_size / 8));
    store(table.state(entry), 0);
    if (journal_) journal_->mark_changed(id, entry);
  }
}

void LockManager::take_turn(Sequenced& call) {
  if (!call.is_cancelled && ((is_recovering_ && call.home != self_) || needs_lock_in_doubt(call)))
    cancel(call);
  if (call.is_cancelled) return call.home == self_ ? finish(call) : parts_.give(call);
  call.stage = Stage::kWaiting;
  call.job.timer.enter(phase::kScheduling);
  locks_.acquire(call);
  count_down(call, granted_);
}

void LockManager::drain_granted() {
  // The list may grow meanwhile, since a part that only reads releases its locks at once.
  for (std::size_t i = 0; i < granted_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Sequenced& call = *granted_[i];
    if (call.home == self_) {
      hand_out(call);
    } else if (call.is_cancelled) {
      locks_.release(call, granted_);
      parts_.give(call);
    } else {
      lend(call);
    }
  }
  granted_.clear();
}

void LockManager::hand_out(Sequenced& call) {
  const bool is_held_back = journal_ && journal_->needs_checkpoint();
  call.job.timer.enter(is_held_back ? phase::kLogging : phase::kDispatch);
  if (is_held_back) return held_back_.push_back(&call);
  std::size_t executor = call.worker;
  if (executor == 0 && mailboxes_.size() >= kWorkersForDedicatedThread)
    executor = 1 + next_executor_++ % (mailboxes_.size() - 1);
  ++executing_;
  mailboxes_[executor].granted.post(call);
}

void LockManager::lend(Sequenced& part) {
  Peer& home = peers_[part.home];
  home.begin_frame(Frame::kRows, {part.id});
  for (const txn::RemoteUse& row : part.remote_rows) {
    Table& table = node_.store.table(row.table);
    const std::uint64_t entry = find_locked(table, row.key);
    home.extend_frame({&entry, 1});
    home.extend_frame(
        {reinterpret_cast<const Word*>(&table.entry(static_cast<EntryId>(entry)).image),
         table.layout.image_size() / 8});
  }
  part.stage = Stage::kLent;
  // The order alone protects what has been read. But a node that is away may go on in an epoch that
  // has passed here, and only locks then keep the order true to real time.
  const auto has_joined = [&](const Peer& peer) {
    return &peer == &peers_[self_] || peer.has_joined();
  };
  if (!part.may_write_remotely() && std::ranges::all_of(peers_, has_joined)) drop(part);
}

void LockManager::drop(Sequenced& part) {
  distributed_.erase(txn::key_on(part.home, part.id));
  // The sequencer or `granted_` still has it, and it is freed when it comes out of there.
  part.is_cancelled = true;
  if (part.stage == Stage::kBatched || part.stage == Stage::kGranted) return;
  locks_.release(part, granted_);
  parts_.give(part);
}

void LockManager::collect() {
  while (Sequenced* const call = executed.take()) {
    --executing_;
    if (call->has_written) {
      if (journal_) {
        call->job.timer.enter(phase::kLogging);
        journal_->log_call(call->input, call->rows);
        call->job.timer.enter(phase::kCommit);
      }
      owe_writes(*call);
    }
    locks_.release(*call, granted_);
    finish(*call);
  }
  drain_granted();
}

void LockManager::owe_writes(const Sequenced& call) {
  for (Words rest = call.writes; !rest.empty();) {
    const std::size_t node = txn::node_of(rest[1]);
    std::size_t length = 0;
    while (length < rest.size() && txn::node_of(rest[length + 1]) == node)
      length += words_of_write(node_.store.layout(), rest[length]);
    const Words numbered = ledgers_[node].owe(rest.first(length));
    if (peers_[node].is_greeted) {
      peers_[node].begin_frame(Frame::kWrites, {});
      peers_[node].extend_frame(numbered);
    }
    rest = rest.subspan(length);
  }
}

void LockManager::finish(Sequenced& call) {
  for_each_node(call.remote_rows, [&](std::size_t node, std::span<const txn::RemoteUse> rows) {
    Peer& peer = peers_[node];
    --peer.calls;
    peer.reserved -= words_to_owe(rows);
    if (peer.is_greeted) peer.begin_frame(Frame::kFinish, {call.id});
  });
  if (!call.remote_rows.empty()) distributed_.erase(txn::key_on(self_, call.id));
  sequencer_.note_end();
  call.job.timer.enter(journal_ ? phase::kLogging : phase::kDispatch);
  ended_.push_back(&call);
}

bool LockManager::has_messages() const {
  return std::ranges::any_of(
      peers_, [](const Peer& peer) { return peer.is_reachable() && !peer.outbox.empty(); });
}

void LockManager::deliver(Network& network) {
  if (journal_ && journal_->needs_checkpoint()) {
    if (executing_ > 0) return;
    journal_->checkpoint(ledgers_);
    for (Sequenced* const call : held_back_) hand_out(*call);
    held_back_.clear();
  } else if (journal_) {
    journal_->commit();
  }
  bool is_settled = !is_recovering_;
  for (std::size_t node = 0; node < peers_.size(); ++node) {
    Peer& peer = peers_[node];
    const Ledger& ledger = ledgers_[node];
    if (peer.has_joined() && std::exchange(peer.confirmed, ledger.applied) != ledger.applied)
      peer.begin_frame(Frame::kConfirm, {ledger.applied});
    if (!peer.outbox.empty() && network.is_up(node)) network.stream(node, peer.outbox);
    is_settled =
        is_settled && (!peer.is_reachable() || (peer.outbox.empty() && ledger.owed.empty()));
  }
  is_settled = is_settled && (peers_.size() == 1 || network.is_quiet());
  if (is_settled != is_settled_.load(std::memory_order_relaxed))
    is_settled_.store(is_settled, std::memory_order_release);
  for (Sequenced* const call : ended_) {
    if (journal_) call->job.timer.enter(phase::kDispatch);
    mailboxes_[call->worker].ended.post(*call);
  }
  ended_.clear();
}

}  // namespace hetbench::drtm::calvin
