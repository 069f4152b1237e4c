#pragma once

#include <array>
#include <span>

#include "hardware/fabric/endpoint.hpp"

namespace hetbench::fabric {

/// Posts requests whose completions nobody waits for, such as messages that get a reply. It
/// signals only as many as it takes to free queue slots, and turns errors into exceptions. It must
/// be the endpoint's only poster.
class Poster {
 public:
  explicit Poster(Endpoint& endpoint);

  /// Overwrites `signalled` in the batch, which may fill at most half the send queue.
  void post(std::span<Request> batch, Deadline deadline) {
    if (batch.empty()) return;
    for (Request& request : batch) request.signalled = false;
    unsignalled_ += batch.size();
    if (unsignalled_ >= signal_every_) {
      batch.back().signalled = true;
      unsignalled_ = 0;
    }
    if (endpoint_->room() < batch.size()) [[unlikely]] {
      make_room(batch.size(), deadline);
    }
    endpoint_->post(batch);
  }

  void post(Request& request, Deadline deadline) { post({&request, 1}, deadline); }

  /// Call while waiting for anything that depends on the posted requests.
  void progress() {
    const std::size_t count = endpoint_->poll(completions_);
    for (std::size_t i = 0; i < count; ++i) endpoint_->require_ok(completions_[i]);
  }

  /// Waits until everything posted has completed.
  void drain(Deadline deadline);

 private:
  void make_room(std::size_t requests, Deadline deadline);

  Endpoint* endpoint_;
  std::size_t signal_every_;
  std::size_t unsignalled_ = 0;
  std::array<Completion, 4> completions_;
};

}  // namespace hetbench::fabric
