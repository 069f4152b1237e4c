#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/fabric.hpp>

/// Remote procedure calls over the fabric's sends and receives. Link hetbench::rpc. A Client or a
/// Server belongs to one thread at a time, and the fabric must outlive it.
namespace hetbench::rpc {

/// The number by which a server finds a call's handler.
using Method = std::uint16_t;
/// A request or a reply.
using Bytes = std::span<const std::byte>;

/// The client chooses these, and the server learns them from its address.
struct Options {
  std::uint32_t slots = 16;          ///< The most calls in flight.
  std::uint32_t max_message = 4096;  ///< The most bytes in a request, and in a reply.
  std::uint32_t inline_limit = 128;  ///< The inline size to ask the fabric for.
};

/// The greatest value of Options::slots.
inline constexpr std::uint32_t kMaxSlots = 4096;

/// What comes before the payload of every message.
struct Header {
  std::uint16_t slot = 0;    ///< The client's slot that the call holds.
  Method method = 0;         ///< The method that is called.
  std::uint32_t failed = 0;  ///< In a reply: the payload is the text of an error.
};

/// The peer has ended the connection on purpose.
class Goodbye : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// What the two ends of an RPC connection have in common: a buffer for each slot to send from, and
/// a supply of receives. A call holds its slot until the reply, which is all the flow control
/// needed.
class Channel {
 public:
  Channel(fabric::Fabric& fabric, const Options& options, fabric::ThreadDomain domain);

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

}  // namespace detail

/// The server has no such method, or its handler threw. The connection is still good.
class RemoteError : public Error {
 public:
  using Error::Error;
};

/// A server's answer to one call.
struct Reply {
  std::uint64_t tag = 0;  ///< What Client::start() was given.
  Bytes payload;          ///< The reply, or the text of the error if the call failed.
  bool failed = false;    ///< Whether the server had no such method, or its handler threw.
};

/// One thread's connection to one server. After a CompletionError or a Timeout, reset() it and
/// connect again; calls that were in flight may or may not have run.
class Client {
 public:
  /// Throws Error if `slots` is out of range, and Unavailable if the fabric has no messages so
  /// long. A thread that has several connections gives them all one `domain`.
  explicit Client(fabric::Fabric& fabric, const Options& options = {},
                  fabric::ThreadDomain domain = {});
  Client(Client&&) = default;
  /// Says goodbye, so that the server frees the connection at once. Like reset(), it waits a tenth
  /// of a second at most.
  ~Client() { channel_.say_goodbye(); }

  /// Give this to Server::accept(), and its result to connect().
  [[nodiscard]] fabric::Address address() const;
  /// Connects to the server that gave this address. `name` is for messages.
  void connect(const fabric::Address& server, std::string name);
  /// Says goodbye and drops the calls in flight, so that it can connect again.
  void reset();

  /// Queues a call until flush(). Throws Error if no slot is free, or the request is too long.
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
  /// Sends the queued calls under one doorbell. Throws CompletionError or Timeout.
  void flush(Deadline deadline) { channel_.flush(deadline); }

  /// Calls `on_reply(const Reply&)` for each reply that has come, and returns their number. The
  /// callback may start() more calls. A payload lasts until the next flush(). Throws
  /// CompletionError, or Goodbye if the server has closed.
  template <class Callback>
  std::size_t poll(Callback&& on_reply) {
    return channel_.receive([&](const Header& header, Bytes payload) {
      free_slots_.push_back(header.slot);
      on_reply(Reply{tags_[header.slot], payload, header.failed != 0});
    });
  }

  /// Makes one call, with no other in flight, and returns the reply, which lasts until the next
  /// call. Throws RemoteError, CompletionError or Timeout.
  Bytes call(Method method, Bytes request, Deadline deadline);

  /// How many more calls can be started.
  [[nodiscard]] std::size_t free_slots() const { return free_slots_.size(); }
  /// The calls that await their replies.
  [[nodiscard]] std::size_t in_flight() const { return tags_.size() - free_slots_.size(); }
  /// The connection's endpoint, for its counters and its peer's name.
  [[nodiscard]] const fabric::Endpoint& endpoint() const { return channel_.endpoint(); }

 private:
  void free_all_slots();
  [[noreturn]] void refuse(Bytes request) const;

  detail::Channel channel_;
  std::vector<std::uint64_t> tags_;
  std::vector<std::uint16_t> free_slots_;
};

/// Writes the reply and returns its length. What it throws goes to the client as an error.
using Handler = std::function<std::size_t(Bytes request, std::span<std::byte> reply)>;

/// The default for the seconds between two probes of an idle client.
inline constexpr double kProbeInterval = 1;

/// One thread's service to any number of clients. Each client's calls run in order.
///
/// A client that has gone is dropped, with all that it held: at once if it said goodbye, and
/// otherwise when a reply or a probe fails. The fabric answers a probe, so a client may stay quiet
/// for any time.
class Server {
 public:
  /// Throws InputError unless `probe_interval` is above 0. All its connections are in `domain`.
  explicit Server(fabric::Fabric& fabric, double probe_interval = kProbeInterval,
                  fabric::ThreadDomain domain = {});

  /// Sets the handler of a method. Handlers run within poll().
  void handle(Method method, Handler handler);
  /// The address that the next accept() will return, for two sides that swap addresses only once.
  fabric::Address prepare(const Options& options);
  /// Returns the address for Client::connect(). `companion` is kept as long as the connection.
  fabric::Address accept(const fabric::Address& client, std::string name,
                         std::shared_ptr<void> companion = {});
  /// The number of clients accepted so far, which is also the number that the next one gets.
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  /// Drops the clients that were accepted under this name, and returns how many there were. Neither
  /// this nor drop_all() may be called from within poll().
  std::size_t drop(std::string_view name);
  /// Drops every client.
  void drop_all();

  /// The number of the client whose call is being served. Call it only in a handler.
  [[nodiscard]] std::uint64_t caller() const { return serving_.value().connection; }
  /// Identifies a call that is to be answered later.
  struct Ticket {
    std::uint64_t connection = 0;  ///< The client's number.
    Header header;                 ///< The call's slot and method.
  };
  /// Lets a handler answer later, by answer(). What the handler returns is then ignored, and its
  /// request is gone once it has returned.
  Ticket defer();
  /// Sends the reply to a deferred call, unless the client has been dropped. It may not be called
  /// from within poll().
  void answer(const Ticket& ticket, Bytes reply);

  /// Serves what has come, and returns the number of calls. A client whose connection fails is
  /// dropped, and the others are served as before.
  std::size_t poll();
  /// Waits until every reply has left. Call it after the last poll(). Throws Timeout.
  void drain(Deadline deadline);

  /// The number of clients that are connected.
  [[nodiscard]] std::size_t clients() const { return channels_.size(); }
  /// It is told why whenever a client's connection fails. A goodbye and drop() are no failures.
  std::function<void(const Error&)> on_drop;
  /// It is told the number of each client that is dropped, for whatever reason.
  std::function<void(std::uint64_t)> on_gone;
  /// If set, poll() calls it after all its handlers and before any reply leaves. Their requests and
  /// replies are still in place, so it can finish many calls at once, as a group commit does.
  std::function<void()> before_replies;
  /// Gives every call of this poll() an error in place of its reply. Call it only in
  /// `before_replies`.
  void fail_replies(std::string_view why);

 private:
  struct Connection : detail::Channel {
    using Channel::Channel;
    std::shared_ptr<void> companion;
    std::uint64_t number = 0;
    bool owes_replies = false;
    double accepted_at = 0;
    std::uint64_t bytes_at_round = 0;  ///< What had come from it at the latest round of probes.
  };

  void serve(Connection& channel, Header header, Bytes request);
  template <class Work>
  void for_each_client(const Work& work);
  void remove_client(std::size_t index);
  template <class Predicate>
  std::size_t drop_if(const Predicate& chosen);
  void probe_when_due();
  void probe(Connection& channel, double now) const;

  fabric::Fabric& fabric_;
  fabric::ThreadDomain domain_;
  double probe_interval_;
  double next_round_;
  std::uint64_t polls_ = 0;
  std::uint64_t accepted_at_round_ = 0;
  std::vector<Handler> handlers_;
  std::unique_ptr<Connection> prepared_;
  std::uint64_t accepted_ = 0;
  std::optional<Ticket> serving_;  ///< The call in a handler, until that defers it.
  std::vector<std::unique_ptr<Connection>> channels_;
  std::vector<std::unique_ptr<Connection>> dropped_;  ///< Until before_replies is done with them.
};

}  // namespace hetbench::rpc
