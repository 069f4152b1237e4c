#pragma once

#include <coroutine>
#include <memory>
#include <vector>

#include <hetbench/rpc.hpp>
#include <hetbench/task.hpp>

#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore {

/// What one operation took. It is the same on any fabric.
struct Cost {
  Cost& operator+=(const Cost& other) {
    round_trips += other.round_trips;
    reads += other.reads;
    calls += other.calls;
    bytes += other.bytes;
    return *this;
  }

  std::uint64_t round_trips = 0;  ///< One after the other.
  std::uint64_t reads = 0;        ///< One-sided requests.
  std::uint64_t calls = 0;        ///< Each takes the server's CPU.
  std::uint64_t bytes = 0;        ///< Of payload, both ways.
};

/// One thread's connections to one server.
struct Link {
  std::unique_ptr<fabric::Endpoint> reads;
  std::unique_ptr<rpc::Client> calls;
  std::vector<fabric::Request> queued;
  bool has_calls_queued = false;
  const Layout* layout = nullptr;
};

/// One operation's access to a server. Reads are queued, and leave with those of other operations
/// under one doorbell.
class Remote {
 public:
  /// For each round trip.
  static constexpr std::size_t kMaxReads = 32;

  /// The least room for what one operation reads: as many leaves as it may read at once.
  static constexpr std::size_t kLeafRoom = kMaxReads * sizeof(Leaf);
  static std::size_t buffer_size(std::size_t max_value) {
    return 2 * kLeafRoom + round_up(max_value, kCacheLine);
  }

  Remote(fabric::LocalBuffer buffer, std::uint64_t id) : buffer_(buffer), id_(id) {}

  [[nodiscard]] const Layout& layout() const { return *link_->layout; }

  /// Queues a read of the server's region, and returns where it will be after arrival().
  const std::byte* read(std::uint64_t offset, std::size_t length) {
    if (!can_read(length)) [[unlikely]] {
      throw Error("an operation reads more at once than its buffer holds");
    }
    std::byte* const into = buffer_.data + used_;
    used_ += round_up(length, kCacheLine);
    fabric::Request& request = link_->queued.emplace_back();
    request.local = {into, static_cast<std::uint32_t>(length), buffer_.key};
    request.remote = layout().region.at(offset);
    request.id = id_;
    request.signalled = false;
    ++unsent_;
    cost.bytes += length;
    return into;
  }
  template <class T>
  const T* read(std::uint64_t offset) {
    return reinterpret_cast<const T*>(read(offset, sizeof(T)));
  }
  [[nodiscard]] bool can_read(std::size_t length) const {
    return unsent_ < kMaxReads && length <= buffer_.length - used_;
  }
  /// What was read stays until the buffer is rewound to before it.
  [[nodiscard]] std::size_t mark() const { return used_; }
  void rewind(std::size_t mark = 0) { used_ = mark; }

  struct Suspension : std::suspend_always {
    void await_suspend(std::coroutine_handle<> operation) const { remote->waiting_ = operation; }
    Bytes await_resume() const { return remote->reply_; }  // NOLINT(modernize-use-nodiscard)
    Remote* remote;
  };
  /// Await it after queueing at least one read.
  Suspension arrival() {
    if (unsent_ == 0) [[unlikely]] {
      throw Error("an operation waits for no read");
    }
    link_->queued.back().signalled = true;
    cost.reads += std::exchange(unsent_, 0);
    ++cost.round_trips;
    return {{}, this};
  }
  /// Awaiting it gives the reply, which lasts until the operation next waits or ends.
  Suspension call(Method method, Bytes request) {
    link_->calls->start(method, request, id_);
    link_->has_calls_queued = true;
    ++cost.calls;
    ++cost.round_trips;
    cost.bytes += request.size();
    return {{}, this};
  }

  /// Gives a get its result. The bytes are copied, unless they are in the buffer.
  void found(Bytes value) {
    if (reinterpret_cast<std::uintptr_t>(value.data()) -
            reinterpret_cast<std::uintptr_t>(buffer_.data) >=
        buffer_.length) {
      value = {buffer_.data, std::ranges::copy(value, buffer_.data).out};
    }
    value_ = value;
  }

  Cost cost;

 private:
  friend class Client;
  friend class Operation;

  Link* link_ = nullptr;
  fabric::LocalBuffer buffer_;
  std::uint64_t id_;
  std::size_t used_ = 0;
  std::size_t unsent_ = 0;
  std::coroutine_handle<> waiting_;
  Bytes reply_;
  Bytes value_;
};

}  // namespace hetbench::xstore
