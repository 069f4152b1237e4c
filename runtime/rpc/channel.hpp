#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hardware/fabric/fabric.hpp"
#include "hardware/fabric/poster.hpp"

namespace hetbench::rpc {

using Method = std::uint16_t;
using Bytes = std::span<const std::byte>;

/// The client chooses these, and the server learns them from its address.
struct Options {
  std::uint32_t slots = 16;          ///< Calls in flight.
  std::uint32_t max_message = 4096;  ///< Of a request, and of a reply.
  std::uint32_t inline_limit = 128;
};

inline constexpr std::uint32_t kMaxSlots = 4096;

struct Header {
  std::uint16_t slot = 0;
  Method method = 0;
  std::uint32_t failed = 0;  ///< In a reply: the payload is the text of an error.
};

/// The peer has ended the connection on purpose.
class Goodbye : public Error {
 public:
  using Error::Error;
};

/// What the two ends of an RPC connection have in common: a buffer for each slot to send from, and
/// a supply of receives. A call holds its slot until the reply, which is all the flow control
/// needed.
class Channel {
 public:
  Channel(fabric::Fabric& fabric, const Options& options);

  [[nodiscard]] fabric::Endpoint& endpoint() const { return *endpoint_; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// Drops the connection and everything in flight.
  void reset();
  /// Tells the peer that nothing more will come. It gives up after a short wait, as the peer may be
  /// dead; one that misses the message finds out by probe().
  void say_goodbye() noexcept;
  /// Starts asking whether the peer's endpoint is still there, which takes nothing from the peer's
  /// own code. If it is not, a later receive() or probe() throws CompletionError.
  void probe();

  [[nodiscard]] std::span<std::byte> payload(std::size_t slot) const {
    return {region_->data() + slot * stride_ + sizeof(Header), options_.max_message};
  }
  /// Queues the first `length` bytes of the slot's payload until flush().
  void queue(Header header, std::size_t length) {
    const fabric::LocalBuffer message =
        region_->slice(header.slot * stride_, sizeof header + length);
    std::memcpy(message.data, &header, sizeof header);
    outgoing_.push_back({.opcode = fabric::Opcode::kSend, .local = message});
  }
  /// Turns each queued message into an error reply with this text.
  void fail_queued(std::string_view text);
  /// Sends what is queued under one doorbell. Only then does it post the used receives again,
  /// which keeps that off the path of a round trip.
  void flush(Deadline deadline) {
    poster_.post(outgoing_, deadline);
    outgoing_.clear();
    endpoint_->post_receives(used_);
    used_.clear();
  }

  /// Calls `handle(header, payload)` for each message that has come. The payload lasts until the
  /// next flush(). Throws CompletionError, Goodbye, or Error for a message that breaks the
  /// protocol.
  template <class Handler>
  std::size_t receive(Handler&& handle) {
    if (next_arrival_ == arrived_) {
      next_arrival_ = 0;
      arrived_ = endpoint_->poll_receives(arrivals_);
    }
    // The position is a member, so that a handler which throws loses no other message.
    const std::size_t count = arrived_ - next_arrival_;
    while (next_arrival_ < arrived_) {
      const fabric::Completion& arrival = arrivals_[next_arrival_++];
      const fabric::LocalBuffer buffer = receive_buffer(arrival.id);
      Header header;
      std::memcpy(&header, buffer.data, sizeof header);
      if (arrival.status != fabric::Status::kOk || arrival.length < sizeof header ||
          arrival.has_immediate || header.slot >= options_.slots) [[unlikely]] {
        reject(arrival);
      }
      used_.push_back({buffer, arrival.id});
      handle(header, Bytes(buffer.data + sizeof header, arrival.length - sizeof header));
    }
    return count;
  }

  void drain(Deadline deadline) { poster_.drain(deadline); }

 private:
  [[nodiscard]] fabric::LocalBuffer receive_buffer(std::size_t index) const {
    return region_->slice((options_.slots + index) * stride_, stride_);
  }
  void post_all_receives();
  [[noreturn]] void reject(const fabric::Completion& arrival);

  Options options_;
  std::size_t stride_;
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::Poster poster_;
  std::vector<fabric::Request> outgoing_;
  std::vector<fabric::Receive> used_;
  std::vector<fabric::Completion> arrivals_;
  std::size_t arrived_ = 0;
  std::size_t next_arrival_ = 0;
  std::uint64_t requests_at_probe_ = 0;  ///< The endpoint's count just after the latest probe.
};

}  // namespace hetbench::rpc
