#include <hetbench/group.hpp>

#include "systems/xstore/logging.hpp"
#include "systems/xstore/trainer.hpp"

namespace hetbench::xstore {

Server::Worker::Worker(Server& server)
    : server_(server),
      tree_(*server.tree_),
      calls_(server.fabric_, server.probe_interval_),
      by_log_(server.logs_.size()),
      first_log_(server.workers_++) {
  using Room = std::span<std::byte>;
  for (const Method method : {kInsert, kUpdate, kErase}) {
    calls_.handle(method, [this, method](Bytes message, Room reply) {
      return on_write(method, message, reply);
    });
  }
  calls_.handle(kGet,
                [this](Bytes message, Room reply) { return on_get(take_request(message), reply); });
  calls_.handle(
      kScan, [this](Bytes message, Room reply) { return on_scan(take_request(message), reply); });
  calls_.handle(kGetWithModel, [this](Bytes message, Room reply) {
    const Request request = take_request(message);
    const std::size_t length = on_get(request, reply);
    return length + server_.trainer_->write_page_for(request.key, reply.subspan(length));
  });
  calls_.handle(kModel, [this](Bytes message, Room reply) {
    return server_.trainer_->write_page(take<PageRequest>(message), reply);
  });
  if (server.layout_.has_lease != 0) {
    calls_.handle(kLease, [this](Bytes /*message*/, Room reply) {
      put(reply, server_.lease_left(0.5));
      return sizeof(double);
    });
  }
  calls_.before_replies = [this] { finish_calls(); };
}

Server::Worker::~Worker() = default;

fabric::Address Server::Worker::accept(const fabric::Address& client, std::string name) {
  if (server_.stopped_) throw Error("cannot accept {}: {}", name, server_.refusal_);
  const std::vector<std::string> theirs = unpack_strings(client);
  if (theirs.size() != 3 ||
      theirs[0] !=
          std::string_view(reinterpret_cast<const char*>(&server_.layout_), sizeof(Layout))) {
    throw Error(
        "{} has the layout of another server, or of this one before a restart; make its cache "
        "anew, or reset() it",
        name);
  }
  std::shared_ptr<fabric::Endpoint> reads =
      server_.fabric_.create_endpoint({.send_depth = 1, .receive_depth = 1, .ordered = false});
  reads->connect(theirs[1], name);
  const std::array<std::string, 2> ours = {reads->address(),
                                           calls_.accept(theirs[2], std::move(name), reads)};
  return pack_strings(ours);
}

Request Server::Worker::take_request(Bytes& message) const {
  const auto request = take<Request>(message);
  const Layout& layout = server_.layout_;
  if (request.key < layout.first_key || request.key > layout.last_key)
    throw Error("key {} is another server's", request.key);
  if (message.size() > layout.max_value)
    throw Error("the value exceeds the server's max_value of {}", layout.max_value);
  return request;
}

void Server::Worker::answer_write(Status status, std::span<std::byte> reply) const {
  put(reply,
      Reply{.status = status, .count = static_cast<std::uint32_t>(tree_.fences().changes())});
}

std::size_t Server::Worker::on_write(Method method, Bytes message, std::span<std::byte> reply) {
  const Request request = take_request(message);
  // The writes of a poll are done together at its end, so that their misses in the cache overlap.
  tree_.prefetch(method, request);
  answer_write(Status::kFailed, reply);
  pending_.push_back({method, request, method == kErase ? Bytes() : message, reply});
  return sizeof(Reply);
}

void Server::Worker::commit_writes() {
  if (pending_.empty()) return;
  for (std::vector<PendingWrite*>& writes : by_log_) writes.clear();
  try {
    for (PendingWrite& write : pending_) {
      if (by_log_.empty()) {
        write.status = tree_.write(write.method, write.request, write.value);
      } else {
        by_log_[log_of(write.request.key, by_log_.size())].push_back(&write);
      }
    }
    // Each worker starts at another log, so that they do not queue up behind each other.
    for (std::size_t turn = 0; turn < by_log_.size(); ++turn) {
      const std::size_t log = (first_log_ + turn) % by_log_.size();
      if (!by_log_[log].empty()) server_.logs_[log]->write(tree_, by_log_[log]);
    }
  } catch (const std::exception& error) {
    return server_.stop_serving(error.what(), std::current_exception());
  }
  for (const PendingWrite& write : pending_) answer_write(write.status, write.reply);
}

void Server::Worker::finish_calls() {
  if (!server_.stopped_) commit_writes();
  pending_.clear();
  // These calls came before now, so their answers are not stale if no other server serves yet.
  if (server_.layout_.has_lease != 0) server_.lease_left(0);
  // This comes after the handlers, so no reply leaves with what was read after the server stopped.
  if (server_.stopped_) calls_.fail_replies(server_.refusal_);
}

void Server::Worker::watch_logs(std::size_t calls) {
  constexpr double kSecondsForRefusals = 1;
  // This is checked in every poll, since a server may be polled seldom and find work each time.
  if (server_.layout_.has_lease != 0 && !server_.stopped_) server_.check_fences_when_due();
  if (!server_.stopped_ || !server_.failure_) [[likely]] {
    return;
  }
  // The caller may never poll again, and the clients should hear why their calls have failed.
  if (calls > 0) calls_.drain(Deadline::after(kSecondsForRefusals));
  // Another worker may still be revoking the region.
  const std::scoped_lock lock(server_.stopping_);
  std::rethrow_exception(server_.failure_);
}

std::size_t Server::Worker::on_get(const Request& request, std::span<std::byte> reply) const {
  const std::optional<std::size_t> length = tree_.get(request, reply.subspan(sizeof(Reply)));
  put(reply, Reply{.status = length ? Status::kOk : Status::kAbsent,
                   .count = static_cast<std::uint32_t>(length.value_or(0))});
  return sizeof(Reply) + length.value_or(0);
}

std::size_t Server::Worker::on_scan(const Request& request, std::span<std::byte> reply) const {
  std::span<std::byte> rest = reply.subspan(sizeof(Reply));
  std::uint32_t pairs = 0;
  const bool ended = tree_.scan(request.key, request.hint, [&](Key key, Bytes value) {
    if (pairs == request.count || rest.size() < kPairOverhead + value.size()) return false;
    put(rest, key);
    put(rest, static_cast<std::uint32_t>(value.size()));
    put_bytes(rest, value);
    return ++pairs < request.count;
  });
  const std::size_t length = reply.size() - rest.size();
  put(reply, Reply{.status = ended ? Status::kAbsent : Status::kOk, .count = pairs});
  return length;
}

}  // namespace hetbench::xstore
