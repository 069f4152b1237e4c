#pragma once

#include <string>
#include <vector>

#include "runtime/rpc/channel.hpp"

namespace hetbench::rpc {

/// The server has no such method, or its handler threw. The connection is still good.
class RemoteError : public Error {
 public:
  using Error::Error;
};

struct Reply {
  std::uint64_t tag = 0;
  Bytes payload;  ///< The text of the error, if the call failed.
  bool failed = false;
};

/// One thread's connection to one server. After a CompletionError or a Timeout, reset() it and
/// connect again; calls that were in flight may or may not have run.
class Client {
 public:
  explicit Client(fabric::Fabric& fabric, const Options& options = {});
  Client(Client&&) = default;
  /// Says goodbye, so that the server frees the connection at once. Like reset(), it waits a tenth
  /// of a second at most.
  ~Client() { channel_.say_goodbye(); }

  /// Give this to Server::accept(), and its result to connect().
  [[nodiscard]] fabric::Address address() const;
  void connect(const fabric::Address& server, std::string name);
  void reset();

  /// Queues a call until flush(). It needs a free slot.
  void start(Method method, Bytes request, std::uint64_t tag) {
    if (free_slots_.empty() || request.size() > channel_.options().max_message) [[unlikely]] {
      refuse(request);
    }
    const std::uint16_t slot = free_slots_.back();
    free_slots_.pop_back();
    tags_[slot] = tag;
    if (!request.empty())
      std::memcpy(channel_.payload(slot).data(), request.data(), request.size());
    channel_.queue({slot, method}, request.size());
  }
  void flush(Deadline deadline) { channel_.flush(deadline); }

  /// Calls `on_reply(const Reply&)` for each that has come, which may start() more calls. A payload
  /// lasts until the next flush().
  template <class Callback>
  std::size_t poll(Callback&& on_reply) {
    return channel_.receive([&](const Header& header, Bytes payload) {
      free_slots_.push_back(header.slot);
      on_reply(Reply{tags_[header.slot], payload, header.failed != 0});
    });
  }

  /// One call, with no other in flight. The result lasts until the next call. Throws RemoteError.
  Bytes call(Method method, Bytes request, Deadline deadline);

  [[nodiscard]] std::size_t free_slots() const { return free_slots_.size(); }
  [[nodiscard]] std::size_t in_flight() const { return tags_.size() - free_slots_.size(); }
  [[nodiscard]] const fabric::Endpoint& endpoint() const { return channel_.endpoint(); }

 private:
  void free_all_slots();
  [[noreturn]] void refuse(Bytes request) const;

  Channel channel_;
  std::vector<std::uint64_t> tags_;
  std::vector<std::uint16_t> free_slots_;
};

}  // namespace hetbench::rpc
