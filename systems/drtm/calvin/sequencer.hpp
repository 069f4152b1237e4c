#pragma once

#include <vector>

#include "systems/drtm/calvin/peer.hpp"

namespace hetbench::drtm::calvin {

/// Puts the calls of all nodes in one order. Each node gathers its own in batches, numbers those by
/// epoch, and sends the others their parts. An epoch is merged once every node that is connected
/// has closed it, by taking the calls of its batches in turn. So two nodes agree on the order of
/// any two calls that both have, whichever other nodes are down.
class Sequencer {
 public:
  Sequencer(const Options& options, std::span<Peer> peers);

  /// Adds one of this node's calls to the open batch.
  void add(Sequenced& call, Ticks now);
  /// Adds a part of another node's batch.
  void add_part(Sequenced& part, std::uint64_t epoch, std::uint64_t position);
  /// Tells the sequencer that one of this node's calls has ended.
  void note_end() { --under_way_; }
  /// Closes the epochs up to this one as empty. A node that joins may have merged them already.
  void skip_to(std::uint64_t epoch, Ticks now);
  /// Closes the open batch if it is due, or if another node has closed its epoch.
  void close_if_due(Ticks now);
  /// Closes an epoch if none has been closed lately, which each other node must answer. That is how
  /// a node that waits finds out that another has died.
  void probe(Ticks now);
  /// Returns the calls and parts whose turn has come, in order. They last until the next call.
  std::span<Sequenced* const> merge();

  /// Returns whether any call of this node has been added, and has not ended.
  [[nodiscard]] bool has_calls() const { return under_way_ + open_.size() > 0; }
  /// Returns the last epoch that this node has closed.
  [[nodiscard]] std::uint64_t closed() const { return closed_; }

 private:
  struct Turn {
    std::uint64_t epoch;
    std::uint64_t position_and_node;
    Sequenced* call;
  };

  void close(std::uint64_t epoch, Ticks now);
  void announce(std::uint64_t epoch, std::span<Sequenced* const> batch, Ticks now);

  std::span<Peer> peers_;
  Ticks longest_open_;
  Ticks probe_interval_;
  std::vector<Sequenced*> open_;
  Ticks opened_at_ = 0;
  Ticks closed_at_ = 0;
  std::uint64_t closed_ = 0;
  std::size_t under_way_ = 0;  ///< This many calls of its own closed batches have not ended.
  std::vector<Turn> unmerged_;
  std::uint64_t first_unmerged_ = UINT64_MAX;  ///< This is the earliest epoch among those.
  std::vector<Sequenced*> merged_;
};

}  // namespace hetbench::drtm::calvin
