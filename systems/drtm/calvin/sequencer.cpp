#include "systems/drtm/calvin/sequencer.hpp"

#include <algorithm>
#include <utility>

namespace hetbench::drtm::calvin {

Sequencer::Sequencer(const Options& options, std::span<Peer> peers)
    : peers_(peers),
      longest_open_(Clock::get().ticks(options.epoch)),
      probe_interval_(Clock::get().ticks(std::min(10e-3, options.timeout / 4))) {}

void Sequencer::add(Sequenced& call, Ticks now) {
  if (open_.empty()) opened_at_ = now;
  call.stage = Sequenced::Stage::kBatched;
  open_.push_back(&call);
}

void Sequencer::add_part(Sequenced& part, std::uint64_t epoch, std::uint64_t position) {
  part.stage = Sequenced::Stage::kBatched;
  unmerged_.push_back({epoch, position * txn::kMaxNodes + part.home, &part});
  first_unmerged_ = std::min(first_unmerged_, epoch);
}

void Sequencer::announce(std::uint64_t epoch, std::span<Sequenced* const> batch, Ticks now) {
  closed_ = epoch;
  closed_at_ = now;
  for (Peer& peer : peers_) {
    if (!peer.is_greeted) continue;
    peer.begin_frame(Frame::kBatch, {epoch});
    if (peer.closed < epoch && !peer.silent_since) peer.silent_since = now;
  }
  for (std::size_t position = 0; position < batch.size(); ++position) {
    const Sequenced& call = *batch[position];
    if (call.is_cancelled) continue;
    for (const txn::RemoteUse& row : call.remote_rows) {
      peers_[txn::node_of(row.key)].extend_frame(std::array<std::uint64_t, kWordsOfBatchedRow>{
          position, call.id, row.key, std::uint64_t{row.table} << 1 | (row.modifies ? 1 : 0)});
    }
  }
}

void Sequencer::close(std::uint64_t epoch, Ticks now) {
  announce(epoch, open_, now);
  for (std::size_t position = 0; position < open_.size(); ++position)
    add_part(*open_[position], epoch, position);
  under_way_ += open_.size();
  open_.clear();
}

void Sequencer::skip_to(std::uint64_t epoch, Ticks now) {
  if (epoch > closed_) announce(epoch, {}, now);
}

void Sequencer::close_if_due(Ticks now) {
  std::uint64_t epoch = closed_;
  // A batch is held open only while there is other work, so a light load need not wait for the
  // epoch to end.
  if (!open_.empty() && (under_way_ <= open_.size() / 2 || now >= opened_at_ + longest_open_))
    ++epoch;
  for (const Peer& peer : peers_) epoch = std::max(epoch, peer.closed);
  if (epoch > closed_) close(epoch, now);
}

void Sequencer::probe(Ticks now) {
  if (now >= closed_at_ + probe_interval_) close(closed_ + 1, now);
}

std::span<Sequenced* const> Sequencer::merge() {
  std::uint64_t complete = closed_;
  for (const Peer& peer : peers_) {
    if (peer.is_greeted) complete = std::min(complete, peer.closed);
  }
  if (complete < first_unmerged_) return {};
  std::ranges::sort(unmerged_, {},
                    [](const Turn& turn) { return std::pair(turn.epoch, turn.position_and_node); });
  const auto end = std::ranges::upper_bound(unmerged_, complete, {}, &Turn::epoch);
  merged_.clear();
  for (const Turn& turn : std::span(unmerged_.begin(), end)) merged_.push_back(turn.call);
  unmerged_.erase(unmerged_.begin(), end);
  first_unmerged_ = unmerged_.empty() ? UINT64_MAX : unmerged_.front().epoch;
  return merged_;
}

}  // namespace hetbench::drtm::calvin
