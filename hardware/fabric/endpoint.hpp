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
  void post(std::span<const Request> batch);
  void post(const Request& request) { post({&request, 1}); }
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
  void execute(const Request& request, Deadline deadline) { execute({&request, 1}, deadline); }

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
  virtual std::size_t reap(std::span<Completion> out) = 0;
  virtual void submit_receives(std::span<const Receive> batch) = 0;
  virtual std::size_t reap_receives(std::span<Completion> out) = 0;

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

inline void Endpoint::post(std::span<const Request> batch) {
  if (batch.empty()) return;
  if (!connected_ || batch.size() > room()) [[unlikely]] {
    refuse(batch);
  }
  std::uint64_t round_trips = 1, bytes_in = 0, bytes_out = 0, number = posted_;
  bool fetching = false;
  for (const Request& request : batch) {
    const std::uint32_t length = request.local.length;
    if (length > max_message_ || (is_atomic(request.opcode) && length != 8)) [[unlikely]] {
      refuse(batch);
    }
    if (request.fence && fetching) {
      ++round_trips;
      fetching = false;
    }
    if (fetches(request.opcode)) {
      fetching = true;
      bytes_in += length;
    } else {
      bytes_out += length;
    }
    ids_[number++ & id_mask_] = request.id;
  }
  submit(batch, posted_);
  posted_ = number;
  counters_.requests += batch.size();
  counters_.round_trips += round_trips;
  counters_.bytes_in += bytes_in;
  counters_.bytes_out += bytes_out;
}

inline void Endpoint::execute(std::span<const Request> batch, Deadline deadline) {
  if (batch.empty() || !batch.back().signalled) [[unlikely]] {
    throw Error("execute() needs a batch whose last request is signalled");
  }
  post(batch);
  Waiter waiter(deadline, "a completion from", peer_);
  while (outstanding() > 0) {
    Completion completion;
    if (poll({&completion, 1}) == 0) {
      waiter.idle();
    } else {
      require_ok(completion);
    }
  }
}

}  // namespace hetbench::fabric
