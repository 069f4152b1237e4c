#pragma once

#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "hardware/fabric/verbs/verbs_fabric.hpp"
#include "hardware/fabric/verbs/work_chain.hpp"

namespace hetbench::fabric::verbs {

class VerbsEndpoint;

/// The upper half of a request's wr_id is its number, which so wraps round by itself. The lower
/// half has the index of its endpoint among those that share its completion queue, and these flags.
inline constexpr std::size_t kMostSharers = std::size_t{1} << 24;
/// A fence waits for its completion.
inline constexpr std::uint64_t kAwaited = std::uint64_t{1} << 31;
/// It is signalled only for the sake of a fence.
inline constexpr std::uint64_t kUnasked = std::uint64_t{1} << 30;
/// It is in a prepared batch but not the last, and so has no number.
inline constexpr std::uint64_t kUnnumbered = std::uint64_t{1} << 29;

/// All that the endpoints of a group share, and that any other endpoint has to itself: completion
/// queues, room to build work requests in, and perhaps a shared receive queue.
class Queues {
 public:
  /// Throws Unavailable, naming the limit, if the adapter cannot hold what the endpoints need.
  Queues(const VerbsFabric& fabric, const GroupOptions& options);

  [[nodiscard]] ibv_cq* send_completions() const { return send_completions_.get(); }
  [[nodiscard]] ibv_cq* receive_completions() const { return receive_completions_.get(); }
  [[nodiscard]] ibv_srq* shared_receives() const { return shared_receives_.get(); }
  [[nodiscard]] bool has_thread_domain() const { return parent_domain_ != nullptr; }
  [[nodiscard]] WorkChain<ibv_send_wr>& sends() { return sends_; }

  /// Makes the endpoint's queue pair, and sets `capacity` to what it got. The endpoints must come
  /// in the order of their indexes. Returns null, with errno set, if the adapter refuses.
  ibv_qp* create_queue_pair(VerbsEndpoint& endpoint, ibv_qp_cap& capacity);

  /// Polls for all endpoints, and retires the requests.
  std::size_t poll(std::span<Completion> out);
  /// Polls for one endpoint, and gives the requests' numbers as ids. What comes for the others is
  /// kept for them.
  std::size_t reap(std::uint32_t endpoint, std::span<Completion> out);
  /// Moves some completions of requests to the backlog, where later polls find them.
  void set_completions_aside();
  /// Counts a request that has been marked kAwaited.
  void await_one_more() {
    ++awaited_;
    plain_ = false;
  }

  /// Posts to the shared receive queue if `queue_pair` is null.
  void post_receives(ibv_qp* queue_pair, std::span<const Receive> batch);
  /// Polls for all endpoints, and counts the receives for them.
  std::size_t poll_receives(std::span<Completion> out);
  /// Polls for one endpoint. What comes for the others is kept for them.
  std::size_t reap_receives(std::uint32_t endpoint, std::span<Completion> out);

 private:
  using Entries = std::array<ibv_wc, 32>;

  [[nodiscard]] ibv_pd* domain() const;
  std::span<const ibv_wc> harvest(ibv_cq* queue, Entries& entries, std::size_t most) const;
  template <class Finish>
  std::size_t harvest_plain(std::span<Completion> out, const Finish& finish);
  void set_aside(std::span<const ibv_wc> entries);
  std::size_t take_backlog(std::optional<std::uint32_t> endpoint, std::span<Completion> out);
  std::size_t harvest_receives(std::span<Completion> out);
  void warn_of_scatter_to_gpu();

  const VerbsFabric& fabric_;
  Transport transport_;
  /// While this is true, the backlog is empty and no completion that succeeds has a flag.
  bool plain_ = true;
  bool scatters_to_completions_;
  bool warned_ = false;
  std::size_t awaited_ = 0;
  std::vector<VerbsEndpoint*> endpoints_;
  std::unordered_map<std::uint32_t, std::uint32_t> index_of_queue_pair_;
  std::deque<Completion> backlog_;
  std::deque<Completion> receive_backlog_;

  WorkChain<ibv_send_wr> sends_;
  WorkChain<ibv_recv_wr> receives_;
  /// A datagram arrives behind its global routing header (GRH). Every receive takes that here,
  /// where nothing reads it.
  Pages header_sink_;
  Handle<ibv_mr, ibv_dereg_mr> header_registration_;

  std::shared_ptr<ibv_pd> parent_domain_;
  Handle<ibv_cq, ibv_destroy_cq> send_completions_;
  Handle<ibv_cq, ibv_destroy_cq> receive_completions_;
  Handle<ibv_srq, ibv_destroy_srq> shared_receives_;
};

}  // namespace hetbench::fabric::verbs
