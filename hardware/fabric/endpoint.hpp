#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/deadline.hpp"
#include "hardware/fabric/request.hpp"

namespace hetbench::fabric {

/// Opaque bytes that let another endpoint connect. Carry them by any means.
using Address = std::string;

struct EndpointOptions {
  std::size_t send_depth = 128;
  std::size_t receive_depth = 128;
  std::size_t inline_limit = 64;  ///< A wish; Endpoint::inline_limit() is what was granted.
  /// Without it, requests other than sends may take effect in any order, though they still complete
  /// in order. That keeps many in flight on a network that has no order of its own.
  bool ordered = true;
};

/// A request completed with an error.
class CompletionError : public Error {
 public:
  CompletionError(Status status, std::string_view peer)
      : Error("a request to {} failed: {}", peer, to_string(status)), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

/// One end of a reliable, ordered connection: a queue pair. One thread at a time may use it.
///
/// Requests complete in order. A back end may need polls to make progress, so keep polling while
/// any request is outstanding. The first error completes its request, signalled or not, and
/// flushes the rest; both ends must then reset() and connect again.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  [[nodiscard]] virtual Address address() const = 0;
  /// Both ends call this. An endpoint may connect to itself. `peer` is for error messages.
  void connect(const Address& address, std::string peer);
  /// Drops the connection and all queued work, and takes a new address. Once it returns, the old
  /// peer can no longer touch this process's memory through it.
  void reset();

  /// Posts a batch under one doorbell. Throws, with nothing posted, if it exceeds room() or holds
  /// a malformed request.
  void post(std::span<const Request> batch) {
    if (batch.size() == 1) return post(batch.front());
    post_batch(batch);
  }
  void post(const Request& request);
  /// Fills the front of `out`, and returns how much of it.
  std::size_t poll(std::span<Completion> out) {
    const std::size_t count = reap(out);
    for (std::size_t i = 0; i < count; ++i) {
      retired_ = out[i].id + 1;
      out[i].id = ids_[out[i].id & id_mask_];
    }
    return count;
  }
  /// Posts a batch whose last request is signalled, and waits for everything outstanding.
  /// Throws CompletionError or Timeout.
  void execute(std::span<const Request> batch, Deadline deadline);
  void execute(const Request& request, Deadline deadline);

  /// A send waits until its peer has posted a receive. Allowed before connect().
  void post_receives(std::span<const Receive> batch);
  void post_receive(const Receive& receive) { post_receives({&receive, 1}); }
  std::size_t poll_receives(std::span<Completion> out) {
    const std::size_t count = reap_receives(out);
    receives_posted_ -= count;
    for (std::size_t i = 0; i < count; ++i) counters_.bytes_in += out[i].length;
    return count;
  }

  /// Throws CompletionError unless the completion is a success.
  void require_ok(const Completion& completion) const {
    if (completion.status != Status::kOk) [[unlikely]] {
      throw CompletionError(completion.status, peer_);
    }
  }

  [[nodiscard]] std::size_t outstanding() const { return posted_ - retired_; }
  [[nodiscard]] std::size_t room() const { return options_.send_depth - outstanding(); }
  [[nodiscard]] const EndpointOptions& options() const { return options_; }
  /// Writes and sends up to this length are copied when posted, which frees their buffer at once.
  [[nodiscard]] std::size_t inline_limit() const { return options_.inline_limit; }
  [[nodiscard]] const Counters& counters() const { return counters_; }
  [[nodiscard]] const std::string& peer() const { return peer_; }

 protected:
  Endpoint(const EndpointOptions& options, std::size_t max_message);

  void limit_inline(std::size_t granted);
  [[nodiscard]] bool goes_inline(const Request& request) const {
    return !fetches(request.opcode) && request.local.length <= options_.inline_limit;
  }

 private:
  virtual void establish(const Address& address) = 0;
  virtual void renew() = 0;
  /// Requests are numbered from `first`, and reap() gives that number as a completion's id.
  virtual void submit(std::span<const Request> batch, std::uint64_t first) = 0;
  virtual void submit_one(const Request& request, std::uint64_t number) {
    submit({&request, 1}, number);
  }
  /// A back end that can finish a request on the spot spares execute() the completion queue.
  /// False, with nothing done, if it cannot.
  virtual bool perform_at_once(const Request& /*request*/) { return false; }
  virtual std::size_t reap(std::span<Completion> out) = 0;
  virtual void submit_receives(std::span<const Receive> batch) = 0;
  virtual std::size_t reap_receives(std::span<Completion> out) = 0;

  [[nodiscard]] bool is_well_formed(const Request& request) const {
    return is_atomic(request.opcode) ? request.local.length == 8 && request.remote.address % 8 == 0
                                     : request.local.length <= max_message_;
  }
  void post_batch(std::span<const Request> batch);
  void count_one(const Request& request) {
    ++counters_.requests;
    ++counters_.round_trips;
    (fetches(request.opcode) ? counters_.bytes_in : counters_.bytes_out) += request.local.length;
  }
  [[noreturn]] void refuse(std::span<const Request> batch) const;

  EndpointOptions options_;
  std::size_t max_message_;
  std::vector<std::uint64_t> ids_;
  std::uint64_t id_mask_;
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::size_t receives_posted_ = 0;
  bool connected_ = false;
  Counters counters_;
  std::string peer_;
};

[[gnu::always_inline]] inline void Endpoint::post(const Request& request) {
  if (!connected_ || room() == 0 || !is_well_formed(request)) [[unlikely]] {
    refuse({&request, 1});
  }
  submit_one(request, posted_);
  ids_[posted_++ & id_mask_] = request.id;
  count_one(request);
}

[[gnu::always_inline]] inline void Endpoint::execute(const Request& request, Deadline deadline) {
  if (outstanding() == 0 && request.signalled && is_well_formed(request) &&
      perform_at_once(request)) [[likely]] {
    return count_one(request);
  }
  execute({&request, 1}, deadline);
}

}  // namespace hetbench::fabric
