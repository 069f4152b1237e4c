#include <algorithm>

#include "systems/drtm/calvin/lock_manager.hpp"

// A call runs only at its home, so the other nodes need not agree on what a lost node had sent:
// each merges its epochs without that node, and ends the calls that need its rows. What they cannot
// end is a part that has lent rows for writing, since its home may have committed. Such a part
// keeps its locks until the home is back, and has sent all the writes that it owes.
namespace hetbench::drtm::calvin {

void LockManager::notice_connection(Network& network, std::size_t node) {
  const std::uint64_t connection = network.connection(node);
  if (connection == peers_[node].connection) return;
  lose(node);
  peers_[node].replace_connection(connection);
}

void LockManager::watch_peers(Network& network, Ticks now) {
  bool is_waiting = is_recovering_ || !unadmitted_.empty() || sequencer_.has_calls() ||
                    distributed_.size() > in_doubt_.size();
  for (std::size_t node = 0; node < peers_.size(); ++node) {
    Peer& peer = peers_[node];
    if (!peer.is_reachable()) continue;
    if (!network.is_up(node) || (peer.silent_since && now > *peer.silent_since + timeout_ / 2)) {
      lose(node);
      peer.awaits_reset = true;
      peer.begin_frame(Frame::kReset, {});
      continue;
    }
    // A call that was granted before the node was lost may yet commit, and owe it writes.
    if (!peer.is_greeted && peer.calls == 0) peer.greet(ledgers_[node], sequencer_.closed());
    is_waiting = is_waiting || !ledgers_[node].owed.empty();
  }
  if (is_waiting) sequencer_.probe(now);
}

void LockManager::take_hello(std::size_t node, Words words, Ticks now) {
  peers_[node].is_heard = true;
  peers_[node].closed = words[0];
  ledgers_[node].applied = words[1];
  sequencer_.skip_to(words[0], now);
  std::erase_if(in_doubt_, [&](Sequenced* part) {
    if (part->home != node) return false;
    drop(*part);
    return true;
  });
  if (std::ranges::count(peers_, true, &Peer::is_heard) + 1 == std::ssize(peers_))
    is_recovering_ = false;
}

void LockManager::lose(std::size_t node) {
  peers_[node].forget_greetings();
  std::vector<Sequenced*> doomed;
  for (const auto& [name, call] : distributed_) {
    const auto is_theirs = [&](const txn::RemoteUse& row) { return txn::node_of(row.key) == node; };
    if (call->home == node && call->stage == Sequenced::Stage::kLent &&
        call->may_write_remotely()) {
      call->stage = Sequenced::Stage::kInDoubt;
      in_doubt_.push_back(call);
      LockTable::list_waiters_for(*call, doomed);
    } else if (call->home == node ? call->stage != Sequenced::Stage::kInDoubt
                                  : std::ranges::any_of(call->remote_rows, is_theirs)) {
      doomed.push_back(call);
    }
  }
  for (Sequenced* const call : doomed) {
    if (!call->is_cancelled) cancel(*call);
  }
}

void LockManager::cancel(Sequenced& call) {
  if (call.home != self_) {
    if (peers_[call.home].is_greeted) peers_[call.home].begin_frame(Frame::kRefusal, {call.id});
    return drop(call);
  }
  if (call.stage == Sequenced::Stage::kGranted) return;
  call.is_cancelled = true;
  call.job.result.verdict = Verdict::kUnavailable;
  // A call that is still in the sequencer ends when its turn comes.
  if (call.stage != Sequenced::Stage::kWaiting) return;
  locks_.release(call, granted_);
  finish(call);
}

bool LockManager::needs_lock_in_doubt(const Sequenced& call) const {
  return std::ranges::any_of(
      in_doubt_, [&](Sequenced* part) { return LockTable::are_in_conflict(*part, call); });
}

}  // namespace hetbench::drtm::calvin
