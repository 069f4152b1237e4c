// A client's connections to its servers. Whatever goes wrong with one ends only the operations that
// need it.
#include <hetbench/group.hpp>

#include "systems/xstore/operations.hpp"

namespace hetbench::xstore {
namespace {

/// A probe's completion and a lease's reply carry this in place of an operation's number.
constexpr std::uint64_t kNoOperation = UINT32_MAX;
/// A call that has waited for so many seconds makes the client ask whether its server is alive.
constexpr double kProbeSeconds = 0.05;

[[noreturn]] void throw_failed_read(const fabric::Endpoint& reads, const fabric::Completion& read) {
  if (read.status != fabric::Status::kRemoteAccess) {
    throw fabric::CompletionError(read.status, reads.peer());
  }
  throw rpc::RemoteError(
      "{} refused a read: {}, as it does once it is closed or a log of it has failed; connect to "
      "the server that has recovered its logs",
      reads.peer(), kStoppedServing);
}

}  // namespace

Remote::Connection Client::make_connection(
    std::size_t server, std::shared_ptr<const detail::CachedServer> cached) const {
  // Beside the operations there are a refresh, and a probe or a request for a lease.
  const std::size_t slots = options_.depth + 1;
  const std::size_t calls = slots + (cached->layout.has_lease != 0 ? 1 : 0);
  return {
      .reads = fabric_.create_endpoint({.send_depth = slots * Remote::kMaxReads + 1,
                                        .receive_depth = 1,
                                        .ordered = false,
                                        .thread_domain = domain_}),
      .calls = std::make_unique<rpc::Client>(
          fabric_, rpc::Options{static_cast<std::uint32_t>(calls), message_size(cached->layout)},
          domain_),
      .layout = &cached->layout,
      .index = cached->index.get(),
      .cached = std::move(cached),
      .failure = std::make_exception_ptr(
          Error("server {} is not connected; call connect() first", server))};
}

fabric::Address Client::address(std::size_t server) const {
  const Remote::Connection& connection = connections_.at(server);
  if (!connection.reads) throw Error("server {} was lost; call reset() first", server);
  const std::array<std::string, 3> parts = {
      std::string(reinterpret_cast<const char*>(connection.layout), sizeof(Layout)),
      connection.reads->address(), connection.calls->address()};
  return pack_strings(parts);
}

void Client::connect(std::size_t server, const fabric::Address& worker, const std::string& name) {
  Remote::Connection& connection = connections_.at(server);
  if (connection.state != Remote::State::kUnconnected)
    throw Error("server {} has been connected before; call reset() first", server);
  const std::vector<std::string> parts = unpack_strings(worker);
  if (parts.size() != 2) throw Error("{} gave no worker's address", name);
  try {
    connection.reads->connect(parts[0], name);
    connection.calls->connect(parts[1], name);
  } catch (const Error&) {
    lose(connection, std::current_exception());
    throw;
  }
  connection.state = Remote::State::kUp;
  connection.failure = nullptr;
}

void Client::reset(std::size_t server, const Layout& layout) {
  if (layout.max_value > max_value_) {
    throw InputError("this client has room for values of {} bytes, not {}; make a new one",
                     max_value_, layout.max_value);
  }
  Remote::Connection fresh = make_connection(server, cache_.renew(server, layout));
  lose(connections_[server],
       std::make_exception_ptr(Error("the connection to server {} was reset", server)));
  connections_[server] = std::move(fresh);
}

bool Client::is_connected(std::size_t server) const {
  const Remote::State state = connections_.at(server).state;
  return state == Remote::State::kUp || state == Remote::State::kSilent;
}

void Client::abandon(Operation& operation, const std::exception_ptr& error) {
  operation.task = {};
  operation.remote.timer_ = {};
  operation.remote.awaits_ = Remote::Awaited::kNothing;
  if (&operation == operations_.back().get()) {
    refresh_again_ = true;
    return end_refresh();
  }
  operation.error = error;
  ended_.push_back(&operation);
}

void Client::abandon_stranded(Remote::Connection& connection) {
  // One-sided reads need nothing from a silent server, unless they wait for its lease.
  const bool is_silent = connection.state == Remote::State::kSilent;
  for (const auto& operation : operations_) {
    const Remote& remote = operation->remote;
    if (remote.awaits_ == Remote::Awaited::kNothing || remote.connection_ != &connection) continue;
    if (!is_silent || remote.awaits_ == Remote::Awaited::kReply ||
        std::ranges::count(connection.queued, remote.id_, &fabric::Request::id) > 0)
      abandon(*operation, connection.failure);
  }
  connection.queued.clear();
  connection.lease.vouched = 0;
}

void Client::lose(Remote::Connection& connection, const std::exception_ptr& error) {
  connection.state = Remote::State::kLost;
  connection.failure = error;
  // No read may land in an operation's buffer once another operation has it.
  connection.reads.reset();
  abandon_stranded(connection);
}

std::size_t Client::leased_reads(Remote::Connection& connection) const {
  Remote::Lease& lease = connection.lease;
  const double now = monotonic_seconds();
  const std::size_t allowed = now < lease.ends_at  ? connection.queued.size()
                              : lease.is_requested ? 0
                                                   : lease.vouched;
  if (allowed > 0) lease.vouched = 0;
  const bool is_due =
      now >= lease.renews_at && (now < lease.ends_at || allowed < connection.queued.size());
  if (is_due && !lease.is_requested && connection.state == Remote::State::kUp) {
    lease.is_requested = connection.has_calls_queued = true;
    lease.requested_at = now;
    lease.vouched = connection.queued.size() - allowed;
    connection.calls->start(kLease, {}, kNoOperation);
  }
  return allowed;
}

void Client::send(Remote::Connection& connection) {
  try {
    if (connection.state == Remote::State::kUp || connection.state == Remote::State::kSilent)
        [[likely]] {
      std::vector<fabric::Request>& queued = connection.queued;
      const std::size_t reads = connection.layout->has_lease != 0 && !queued.empty()
                                    ? leased_reads(connection)
                                    : queued.size();
      if (std::exchange(connection.has_calls_queued, false))
        connection.calls->flush(Deadline::once_waiting(options_.timeout));
      if (reads > 0) {
        connection.reads->post(std::span(queued).first(reads));
        queued.erase(queued.begin(), queued.begin() + static_cast<std::ptrdiff_t>(reads));
      }
    }
  } catch (const Error&) {
    lose(connection, std::current_exception());
  }
  if (connection.state != Remote::State::kUp) [[unlikely]] {
    abandon_stranded(connection);
  }
}

void Client::take_reply(Remote::Connection& connection, const rpc::Reply& reply) {
  if (reply.failed) [[unlikely]] {
    const std::string_view text(reinterpret_cast<const char*>(reply.payload.data()),
                                reply.payload.size());
    const rpc::RemoteError refusal("{} refused a call: {}", connection.reads->peer(), text);
    if (text.starts_with(kStoppedServing) || reply.tag == kNoOperation)
      throw rpc::RemoteError(refusal);
    if (connection.state == Remote::State::kSilent) return;
    if (reply.tag != options_.depth)
      return abandon(*operations_[reply.tag], std::make_exception_ptr(refusal));
    // The same request would be refused again.
    abandon(*operations_.back(), nullptr);
    connection.index->wants_refresh_ = false;
    refresh_error_ = std::make_exception_ptr(refusal);
  } else if (reply.tag == kNoOperation) [[unlikely]] {
    Bytes payload = reply.payload;
    const auto seconds = take<double>(payload);
    Remote::Lease& lease = connection.lease;
    lease.is_requested = false;
    lease.ends_at = lease.requested_at + seconds;
    lease.renews_at = lease.requested_at + seconds / 2;
  } else if (connection.state == Remote::State::kUp) {
    Operation& operation = *operations_[reply.tag];
    operation.remote.reply_ = reply.payload;
    operation.remote.cost.bytes += reply.payload.size();
    resume(operation);
  }
}

void Client::receive(Remote::Connection& connection) {
  if (connection.state == Remote::State::kLost) [[unlikely]] {
    return;
  }
  try {
    if (connection.reads->outstanding() > 0) {
      for (const fabric::Completion& completion :
           std::span(completions_).first(connection.reads->poll(completions_))) {
        if (completion.status != fabric::Status::kOk) [[unlikely]] {
          throw_failed_read(*connection.reads, completion);
        }
        if (completion.id == kNoOperation) [[unlikely]] {
          connection.is_probing = false;
          continue;
        }
        connection.read_watch.has_answered = true;
        resume(*operations_[completion.id]);
      }
    }
    if (connection.calls->in_flight() == 0) return;
    if (connection.calls->poll([&](const rpc::Reply& reply) { take_reply(connection, reply); }) ==
        0)
      return;
    connection.call_watch.has_answered = true;
    // No call is made while it is silent, so all the replies until then were to abandoned ones.
    if (connection.state == Remote::State::kSilent && connection.calls->in_flight() == 0) {
      connection.state = Remote::State::kUp;
      connection.failure = nullptr;
    }
  } catch (const Error&) {
    lose(connection, std::current_exception());
  }
}

void Client::watch_for_silence(Remote::Connection& connection, double now) {
  if (connection.state == Remote::State::kLost) return;
  const auto is_overdue = [&](Remote::Watch& watch, bool is_waiting) {
    if (!std::exchange(watch.has_answered, false) && is_waiting)
      return watch.silence.exceeds(options_.timeout, now);
    watch.silence.end();
    watch.quiet_since = 0;
    return false;
  };
  const auto timeout = [&] {
    return std::make_exception_ptr(
        Timeout("timed out waiting for an answer from {}", connection.reads->peer()));
  };
  const std::size_t reads = connection.reads->outstanding();
  if (is_overdue(connection.read_watch, reads > (connection.is_probing ? 1U : 0U)))
    return lose(connection, timeout());
  const bool awaits_reply = connection.calls->in_flight() > 0;
  if (is_overdue(connection.call_watch, awaits_reply) && connection.state == Remote::State::kUp) {
    connection.state = Remote::State::kSilent;
    connection.failure = timeout();
    abandon_stranded(connection);
  }
  if (!awaits_reply || reads > 0) return;
  // A server that dies with a call in hand looks merely slow, until some request reaches for it.
  double& quiet_since = connection.call_watch.quiet_since;
  if (quiet_since == 0) quiet_since = now;
  if (now - quiet_since < kProbeSeconds) return;
  quiet_since = now;
  connection.is_probing = true;
  connection.reads->post({.opcode = fabric::Opcode::kRead, .id = kNoOperation});
}

}  // namespace hetbench::xstore
