// A Redis server beside XStore, under the same YCSB driver, checks and figures. It writes only keys
// with a random prefix, and erases them after each case. See docs/guides/own-store.md.
//   example_own_store run xstore/ycsb --set store=xstore,redis --set redis_port=6390
#include <hiredis/hiredis.h>

#include <deque>
#include <random>

#include <hetbench/command_line.hpp>
#include <hetbench/kv.hpp>
#include <hetbench/rank.hpp>

using namespace hetbench;

namespace {

constexpr param::Text kHost{.name = "redis_host", .fallback = "127.0.0.1", .help = "Redis's host"};
constexpr param::CountOrWord kPort{.name = "redis_port",
                                   .fallback = "none",
                                   .min = 1,
                                   .max = 65535,
                                   .words = {"none"},
                                   .help = "Redis's port"};
constexpr param::Flag kShared{.name = "redis_shared",
                              .fallback = "false",
                              .help = "Permits a server that holds data, which it may evict"};

constexpr TimedPhase kEncode{"encode", "Time until the request is in the client's buffer"};
constexpr TimedPhase kServer{"server", "Time from then until Redis's reply has been read"};

using Context = std::unique_ptr<redisContext, decltype(&redisFree)>;
using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

/// Pipelines requests on one connection. Like XStore's client, it polls and never blocks.
class RedisSession final : public kv::Session {
 public:
  RedisSession(const std::string& host, int port, std::uint32_t run)
      : redis_(redisConnectNonBlock(host.c_str(), port), redisFree),
        key_(fmt::format("hetbench:{:08x}:KEYBYTES", run)) {
    if (!redis_) throw std::bad_alloc();
  }

  std::size_t exchange(std::span<const kv::Request> requests,
                       std::span<kv::Result> results) override {
    for (const kv::Request& request : requests) append(request);
    require(redisBufferWrite(redis_.get(), nullptr));
    require(redisBufferRead(redis_.get()));
    replies_.clear();
    for (void* next = nullptr;
         require(redisGetReplyFromReader(redis_.get(), &next)), next != nullptr;
         sent_.pop_front()) {
      const redisReply& reply =
          *replies_.emplace_back(static_cast<redisReply*>(next), freeReplyObject);
      results[replies_.size() - 1] = {sent_.front().tag, status_of(reply, sent_.front().method),
                                      std::as_bytes(std::span(reply.str, reply.len))};
    }
    return replies_.size();
  }

 private:
  void append(const kv::Request& request) {
    using enum kv::Method;
    std::memcpy(&key_[key_.size() - sizeof request.key], &request.key, sizeof request.key);
    const bool sets = request.method == kInsert || request.method == kUpdate;
    std::array words = {sets                     ? "SET"
                        : request.method == kGet ? "GET"
                                                 : "DEL",
                        key_.c_str(), reinterpret_cast<const char*>(request.value.data()),
                        request.method == kInsert ? "NX" : "XX"};
    const std::array<std::size_t, 4> lengths = {3, key_.size(), request.value.size(), 2};
    require(redisAppendCommandArgv(redis_.get(), sets ? 4 : 2, words.data(), lengths.data()));
    sent_.emplace_back(request).timer.enter(kServer);
  }

  static kv::Status status_of(const redisReply& reply, kv::Method method) {
    if (reply.type == REDIS_REPLY_ERROR) throw Error("Redis refused a command: {}", reply.str);
    const bool missed =
        reply.type == REDIS_REPLY_NIL || (reply.type == REDIS_REPLY_INTEGER && reply.integer == 0);
    if (!missed) return kv::Status::kOk;
    return method == kv::Method::kInsert ? kv::Status::kExists : kv::Status::kAbsent;
  }

  void require(int status) const {
    if (status != REDIS_OK) throw Error("the connection to Redis failed: {}", redis_->errstr);
  }

  Context redis_;
  std::string key_;
  std::deque<kv::Request> sent_;  ///< Redis answers in this order.
  std::vector<Reply> replies_;    ///< The latest results point into these.
};

/// Loading could make a server evict its user's keys, or stall it, so it must have none.
void require_empty(const std::string& host, int port) {
  constexpr timeval kPatience{.tv_sec = 10};
  const Context redis(redisConnectWithTimeout(host.c_str(), port, kPatience), redisFree);
  if (!redis) throw std::bad_alloc();
  const bool connected = redis->err == 0 && redisSetTimeout(redis.get(), kPatience) == REDIS_OK;
  void* const answer = connected ? redisCommand(redis.get(), "INFO keyspace") : nullptr;
  const Reply reply(static_cast<redisReply*>(answer), freeReplyObject);
  if (!reply || reply->type != REDIS_REPLY_STRING)
    throw Error("cannot use Redis at {}:{}: {}", host, port, reply ? reply->str : redis->errstr);
  if (std::string_view(reply->str).find("keys=") != std::string_view::npos)
    throw Error("Redis at {}:{} holds data; use an empty one, or set redis_shared=true", host,
                port);
}

class RedisStore final : public kv::Store {
 public:
  RedisStore(Rank& rank, const Params& /*params*/) : rank_(rank) {
    rank.use_backend("fabric", "tcp", Fidelity::kSoftware);
  }

  Sessions open(const kv::Case& what, const kv::Records& /*records*/) override {
    const std::string host = what.params[kHost];
    const int port = static_cast<int>(what.params[kPort].value());
    const std::uint32_t run = rank_.group.all_gather_values(std::random_device()()).front();
    if (rank_.index() == 0 && !what.params[kShared]) require_empty(host, port);
    Sessions sessions(rank_.index() < what.servers ? 0 : what.threads);
    for (auto& session : sessions) session = std::make_unique<RedisSession>(host, port, run);
    return sessions;
  }

 private:
  Rank& rank_;
};

}  // namespace

int main(int argc, char** argv) {
  const kv::StoreType redis{.name = "redis",
                            .parameters = {kHost, kPort, kShared},
                            .scans = kv::Scans::kUnsupported,
                            .reconcile =
                                [](Params& params) {
                                  if (!params[kPort])
                                    throw InputError("store=redis needs --set redis_port=PORT");
                                },
                            .set_up = std::make_unique<RedisStore, Rank&, const Params&>,
                            .phases = {kEncode, kServer}};
  Catalog catalog = builtin_benchmarks();
  kv::add_store(catalog, redis);
  return harness::run_command_line(argc, argv, catalog);
}
