#pragma once

#include <deque>
#include <vector>

#include "hardware/fabric/verbs/verbs_fabric.hpp"

namespace hetbench::fabric::verbs {

/// A reliable-connected queue pair with a completion queue for each direction.
class VerbsEndpoint final : public Endpoint {
 public:
  VerbsEndpoint(const VerbsFabric& fabric, const EndpointOptions& options);

  [[nodiscard]] Address address() const override;

  /// reset() replaces the queue pair and both completion queues.
  [[nodiscard]] ibv_qp* queue_pair() const { return queue_pair_.get(); }
  [[nodiscard]] ibv_cq* send_completions() const { return send_completions_.get(); }
  [[nodiscard]] ibv_cq* receive_completions() const { return receive_completions_.get(); }

 private:
  void establish(const Address& address) override;
  void renew() override;
  void submit(std::span<const Request> batch, std::uint64_t first) override;
  std::size_t reap(std::span<Completion> out) override;
  void submit_receives(std::span<const Receive> batch) override;
  std::size_t reap_receives(std::span<Completion> out) override;

  void create_queue_pair();
  void modify(ibv_qp_attr& attributes, int mask, std::string_view step);
  void post_sends(std::span<const Request> batch, std::uint64_t first);
  std::size_t harvest(ibv_cq* queue, std::span<Completion> out);
  void harvest_early();

  const VerbsFabric& fabric_;
  Handle<ibv_cq, ibv_destroy_cq> send_completions_;
  Handle<ibv_cq, ibv_destroy_cq> receive_completions_;
  Handle<ibv_qp, ibv_destroy_qp> queue_pair_;
  std::uint32_t initial_psn_ = 0;

  // Soft-RoCE can stop for good at a fence, so there submit() waits for the reads and atomics
  // itself. All of them then ask for completions.
  bool fences_here_;
  std::size_t fetching_ = 0;
  std::deque<Completion> early_;

  // The work requests are linked ahead of time, so that a post fills in only what changes.
  std::vector<ibv_send_wr> sends_;
  std::vector<ibv_sge> send_pieces_;
  std::vector<ibv_recv_wr> receives_;
  std::vector<ibv_sge> receive_pieces_;
};

}  // namespace hetbench::fabric::verbs
