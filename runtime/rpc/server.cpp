#include <algorithm>
#include <utility>

#include <hetbench/rpc.hpp>

namespace hetbench::rpc {
namespace {

/// The send queue has room for every slot, so only a stuck adapter makes a flush wait at all.
constexpr double kFlushSeconds = 10;
/// Reading the clock in every poll would show in the rate of calls.
constexpr std::uint64_t kPollsPerClockRead = 64;
constexpr std::size_t kLeastAcceptsPerRound = 16;
/// A queue pair of verbs that has yet to connect ignores packets, and so looks like a dead one.
/// There, a client that has sent nothing gets this long to call connect().
constexpr double kVerbsConnectSeconds = 60;

}  // namespace

Server::Server(fabric::Fabric& fabric, double probe_interval, fabric::ThreadDomain domain)
    : fabric_(fabric),
      domain_(domain),
      probe_interval_(probe_interval),
      next_round_(monotonic_seconds() + probe_interval) {
  if (!(probe_interval > 0)) {
    throw InputError("probe_interval is {}; it must be above 0 seconds", probe_interval);
  }
}

void Server::remove_client(std::size_t index) {
  const std::uint64_t number = dropped_.emplace_back(std::move(channels_[index]))->number;
  channels_.erase(channels_.begin() + static_cast<std::ptrdiff_t>(index));
  if (on_gone) on_gone(number);
}

template <class Work>
void Server::for_each_client(const Work& work) {
  for (std::size_t i = 0; i < channels_.size();) {
    try {
      work(*channels_[i]);
      ++i;
    } catch (const Goodbye&) {
      remove_client(i);
    } catch (const Error& error) {
      remove_client(i);
      if (on_drop) on_drop(error);
    }
  }
}

template <class Predicate>
std::size_t Server::drop_if(const Predicate& chosen) {
  const std::size_t before = channels_.size();
  for (std::size_t i = before; i-- > 0;) {
    if (chosen(*channels_[i])) remove_client(i);
  }
  dropped_.clear();
  return before - channels_.size();
}

std::size_t Server::drop(std::string_view name) {
  return drop_if([name](const Connection& channel) { return channel.endpoint().peer() == name; });
}

void Server::drop_all() {
  drop_if([](const Connection& /*channel*/) { return true; });
}

void Server::probe(Connection& channel, double now) const {
  const bool may_be_unconnected = channel.endpoint().counters().bytes_in == 0 &&
                                  now < channel.accepted_at + kVerbsConnectSeconds;
  if (!may_be_unconnected || fabric_.identity().backend != "verbs") channel.probe();
}

void Server::probe_when_due() {
  const double now = monotonic_seconds();
  // Clients may connect and die faster than the interval. Probing all whenever half of them are new
  // keeps the dead in proportion to the living, at a cost of two probes for each accept.
  const bool has_grown =
      accepted_ - accepted_at_round_ >= std::max(kLeastAcceptsPerRound, channels_.size() / 2);
  if (now < next_round_ && !has_grown) return;
  next_round_ = now + probe_interval_;
  accepted_at_round_ = accepted_;
  for_each_client([&](Connection& channel) {
    const std::uint64_t bytes = channel.endpoint().counters().bytes_in;
    const bool is_idle = std::exchange(channel.bytes_at_round, bytes) == bytes;
    if (is_idle || has_grown) probe(channel, now);
  });
}

void Server::handle(Method method, Handler handler) {
  if (method >= handlers_.size()) handlers_.resize(method + std::size_t{1});
  handlers_[method] = std::move(handler);
}

fabric::Address Server::prepare(const Options& options) {
  if (!prepared_) prepared_ = std::make_unique<Connection>(fabric_, options, domain_);
  return prepared_->endpoint().address();
}

fabric::Address Server::accept(const fabric::Address& client, std::string name,
                               std::shared_ptr<void> companion) {
  Options options;
  if (client.size() < sizeof options) throw Error("{} gave no RPC client's address", name);
  std::memcpy(&options, client.data(), sizeof options);
  auto channel =
      prepared_ ? std::move(prepared_) : std::make_unique<Connection>(fabric_, options, domain_);
  channel->companion = std::move(companion);
  channel->endpoint().connect(client.substr(sizeof options), std::move(name));
  channel->number = accepted_++;
  channel->accepted_at = monotonic_seconds();
  // This makes the next poll() check whether a round of probes is due.
  polls_ = 0;
  return channels_.emplace_back(std::move(channel))->endpoint().address();
}

void Server::serve(Connection& channel, Header header, Bytes request) {
  serving_ = {channel.number, header};
  const std::span<std::byte> reply = channel.payload(header.slot);
  std::size_t length = 0;
  try {
    if (header.method >= handlers_.size() || !handlers_[header.method]) {
      throw Error("no such method");
    }
    length = handlers_[header.method](request, reply);
    if (!serving_) return;
    if (length > reply.size()) throw Error("the reply exceeds the connection's max_message");
  } catch (const std::exception& error) {
    header.failed = 1;
    length = std::min(std::strlen(error.what()), reply.size());
    std::memcpy(reply.data(), error.what(), length);
  }
  channel.queue(header, length);
}

std::size_t Server::poll() {
  const auto reply = [](Connection& channel) {
    if (std::exchange(channel.owes_replies, false))
      channel.flush(Deadline::once_waiting(kFlushSeconds));
  };
  std::size_t calls = 0;
  for_each_client([&](Connection& channel) {
    channel.receive([&](Header header, Bytes request) {
      serve(channel, header, request);
      channel.owes_replies = true;
      ++calls;
    });
    if (!before_replies) reply(channel);
  });
  if (before_replies && calls > 0) {
    before_replies();
    for_each_client(reply);
  }
  if (polls_++ % kPollsPerClockRead == 0) [[unlikely]] {
    probe_when_due();
  }
  dropped_.clear();
  return calls;
}

void Server::fail_replies(std::string_view why) {
  for (const auto& channel : channels_) channel->fail_queued(why);
}

Server::Ticket Server::defer() { return std::exchange(serving_, std::nullopt).value(); }

void Server::answer(const Ticket& ticket, Bytes reply) {
  for_each_client([&](Connection& channel) {
    if (channel.number != ticket.connection) return;
    const std::span<std::byte> room = channel.payload(ticket.header.slot);
    if (reply.size() > room.size()) throw Error("the reply exceeds the connection's max_message");
    std::copy(reply.begin(), reply.end(), room.begin());
    channel.queue(ticket.header, reply.size());
    channel.flush(Deadline::once_waiting(kFlushSeconds));
  });
}

void Server::drain(Deadline deadline) {
  for_each_client([&](Connection& channel) { channel.drain(deadline); });
}

}  // namespace hetbench::rpc
