#include <cmath>

#include "systems/xstore/operations.hpp"

namespace hetbench::xstore {

Client::Client(fabric::Fabric& fabric, Cache& cache, const ClientOptions& options)
    : fabric_(fabric), cache_(cache), options_(options), reader_(cache.epochs()) {
  if (options.depth == 0 || options.depth > kMaxDepth)
    throw InputError("a client has 1 to {} operations in flight, not {}", kMaxDepth, options.depth);
  const std::size_t slots = options.depth + 1;
  for (std::size_t server = 0; server < cache.servers(); ++server) {
    connections_.push_back(make_connection(server, cache.current(server)));
    max_value_ = std::max(max_value_, connections_.back().layout->max_value);
  }
  batches_.resize(connections_.size());
  // The buffers are an odd number of leaves apart, or the first leaf of every operation would share
  // a cache set.
  const std::size_t size = Remote::buffer_size(max_value_);
  const std::size_t stride = round_up(size, 4 * kKiB) + round_up(sizeof(Leaf), kCacheLine);
  buffers_ = fabric.allocate(slots * stride, fabric::kRelaxedLocalAccess);
  for (std::size_t id = 0; id < slots; ++id) {
    operations_.push_back(
        std::make_unique<Operation>(cache, connections_, buffers_->slice(id * stride, size), id));
    if (id < options.depth) free_.push_back(operations_.back().get());
  }
}

Client::~Client() {
  // Another thread must finish a refresh that this one abandons.
  refresh_again_ = true;
  if (refreshing_) end_refresh();
}

const Cost& Client::upkeep() const { return operations_.back()->remote.cost; }

[[gnu::always_inline]] inline Operation& Client::next_operation(Method method, std::uint64_t tag) {
  if (free_.empty()) [[unlikely]] {
    throw Error("all {} operations are in flight; poll() first", options_.depth);
  }
  Operation& operation = *free_.back();
  free_.pop_back();
  operation.tag = tag;
  operation.method = method;
  operation.remote.cost = {};
  operation.remote.value_ = {};
  operation.pairs.clear();
  return operation;
}

[[gnu::always_inline]] inline void Client::queue_direct(Operation& operation, std::size_t server,
                                                        Key key) {
  batches_[server].operations.push_back(&operation);
  batches_[server].keys.push_back(key);
}

void Client::queue_task(Operation& operation, Key key, Task<Status> task) {
  operation.task = std::move(task);
  ready_.push_back(&operation);
  unprefetched_.push_back(key);
}

[[gnu::always_inline]] inline Operation& Client::queue_get(Key key, std::uint64_t tag) {
  Operation& operation = next_operation(kGet, tag);
  const std::size_t server = cache_.server_of(key);
  if (connections_[server].index->first_read == FirstRead::kNeighbourhood) {
    queue_direct(operation, server, key);
  } else {
    queue_task(operation, key, operation.get(key));
  }
  return operation;
}

Operation& Client::queue_write(Method method, Key key, Bytes value, std::uint64_t tag) {
  if (method > kErase) throw Error("a write is an insert, an update or an erase");
  if (const std::size_t limit = connections_[cache_.server_of(key)].layout->max_value;
      value.size() > limit) {
    throw InputError("a value of {} bytes exceeds the server's limit of {}; raise its max_value",
                     value.size(), limit);
  }
  Operation& operation = next_operation(method, tag);
  operation.message.resize(sizeof(Request) + value.size());
  copy_bytes(value, operation.message.data() + sizeof(Request));
  queue_direct(operation, cache_.server_of(key), key);
  return operation;
}

Operation& Client::queue_scan(Key from, std::size_t count, std::uint64_t tag) {
  Operation& operation = next_operation(kScan, tag);
  queue_task(operation, from, operation.scan(from, count));
  return operation;
}

void Client::start_get(Key key, std::uint64_t tag) { queue_get(key, tag); }

void Client::start_write(Method method, Key key, Bytes value, std::uint64_t tag) {
  queue_write(method, key, value, tag);
}

void Client::start_scan(Key from, std::size_t count, std::uint64_t tag) {
  queue_scan(from, count, tag);
}

[[gnu::always_inline]] inline Operation& Client::take_ended() {
  Operation& operation = *ended_.back();
  ended_.pop_back();
  free_.push_back(&operation);
  return operation;
}

Result Client::release_ended(std::exception_ptr& error) {
  Operation& operation = take_ended();
  try {
    const Status status = operation.take_status();
    return {operation.tag, status, status == Status::kOk ? operation.remote.value_ : Bytes(),
            operation.pairs.all(), operation.remote.cost};
  } catch (const std::exception&) {
    error = std::current_exception();
    return {.tag = operation.tag, .status = Status::kFailed};
  }
}

std::size_t Client::exchange(std::span<const kv::Request> requests, std::span<kv::Result> results) {
  static_assert(static_cast<Method>(kv::Method::kInsert) == kInsert &&
                static_cast<Method>(kv::Method::kUpdate) == kUpdate &&
                static_cast<Method>(kv::Method::kErase) == kErase);
  for (const kv::Request& request : requests) {
    const auto& [method, tag, count, key, value, timer] = request;
    Operation& operation = method == kv::Method::kGet ? queue_get(key, tag)
                           : method == kv::Method::kScan
                               ? queue_scan(key, count, tag)
                               : queue_write(static_cast<Method>(method), key, value, tag);
    operation.remote.timer_ = timer;
  }
  advance();
  throw_refresh_error();
  const std::size_t count = std::min(ended_.size(), results.size());
  for (kv::Result& result : results.first(count)) {
    Operation& operation = take_ended();
    result = {static_cast<std::uint16_t>(operation.tag), operation.take_status(),
              operation.remote.value_, operation.pairs.all()};
    const Cost& cost = operation.remote.cost;
    if (operation.method == kGet) {
      ++counters.gets;
      counters.get_cost += cost;
      counters.fallbacks += cost.calls > 0 ? 1 : 0;
    } else if (operation.method == kScan) {
      ++counters.scans;
      counters.scan_cost += cost;
    }
  }
  return count;
}

void Client::start_batch(std::size_t server) {
  auto& [operations, keys] = batches_[server];
  Remote::Connection& connection = connections_[server];
  // Writes leave in two halves, so that the server works on one while the client prepares the
  // other.
  constexpr std::size_t kFewWrites = 4;
  const bool halves = operations.front()->method != kGet && keys.size() > kFewWrites;
  const std::size_t first = halves ? keys.size() / 2 : keys.size();
  start_direct(connection, std::span(operations).first(first), keys.data());
  if (halves) {
    send(connection);
    start_direct(connection, std::span(operations).subspan(first), keys.data() + first);
  }
  operations.clear();
  keys.clear();
}

void Client::start_direct(Remote::Connection& connection, std::span<Operation* const> operations,
                          const Key* keys) {
  for (const Operation* operation : operations) operation->remote.timer_.enter(phase::kPredict);
  try {
    connection.index->predict_all({keys, operations.size()},
                                  {predicted_.data(), operations.size()});
  } catch (const std::exception&) {
    for (Operation* operation : operations) abandon(*operation, std::current_exception());
    return;
  }
  for (std::size_t i = 0; i < operations.size(); ++i) {
    if (!operations[i]->start_direct(connection, keys[i], predicted_[i]))
      ready_.push_back(operations[i]);
  }
}

void Client::resume(Operation& operation) {
  Remote& remote = operation.remote;
  remote.timer_.enter(phase::kSearch);
  remote.awaits_ = Remote::Awaited::kNothing;
  if (!operation.task.handle()) {
    if (operation.end_direct()) {
      std::exchange(remote.timer_, {}).enter(phase::kBatch);
      return ended_.push_back(&operation);
    }
    remote.waiting_ = operation.task.handle();
  }
  run_task(operation);
}

void Client::run_task(Operation& operation) {
  Remote& remote = operation.remote;
  remote.waiting_.resume();
  if (!operation.task.done()) return;
  std::exchange(remote.timer_, {}).enter(phase::kBatch);
  if (remote.unsent_ > 0) [[unlikely]] {
    // An index has thrown between queueing reads and waiting for them.
    std::vector<fabric::Request>& queued = remote.connection_->queued;
    queued.resize(queued.size() - std::exchange(remote.unsent_, 0));
  }
  if (&operation != operations_.back().get()) return ended_.push_back(&operation);
  try {
    operation.take_status();
  } catch (const std::exception&) {
    refresh_error_ = std::current_exception();
    refresh_again_ = false;
  }
  end_refresh();
}

void Client::start_refresh() {
  // Each poll looks at one server, so that a poll stays cheap with many.
  if (++next_to_refresh_ >= connections_.size()) next_to_refresh_ = 0;
  Index& index = *connections_[next_to_refresh_].index;
  if (!index.wants_refresh_.load(std::memory_order_relaxed) ||
      connections_[next_to_refresh_].state != Remote::State::kUp ||
      index.refreshing_.load(std::memory_order_relaxed) || index.refreshing_.exchange(true))
    return;
  index.wants_refresh_ = false;
  refreshing_ = next_to_refresh_;
  Operation& operation = *operations_.back();
  operation.task = operation.refresh(next_to_refresh_, refresh_again_);
  operation.remote.waiting_ = operation.task.handle();
  run_task(operation);
}

void Client::end_refresh() {
  Index& index = *connections_[*std::exchange(refreshing_, std::nullopt)].index;
  if (refresh_again_) index.wants_refresh_ = true;
  index.refreshing_ = false;
}

void Client::advance() {
  const Epochs::Section section(reader_);
  // A server that has come back is noticed before new operations could fail on it.
  for (Remote::Connection& connection : connections_) {
    if (connection.state == Remote::State::kSilent) [[unlikely]] {
      receive(connection);
    }
  }
  // All keys are prefetched first, so that their misses in the cache overlap.
  if (unprefetched_.size() > 1) {
    for (const Key key : unprefetched_) connections_[cache_.server_of(key)].index->prefetch(key);
  }
  unprefetched_.clear();
  for (std::size_t server = 0; server < batches_.size(); ++server) {
    if (!batches_[server].keys.empty()) start_batch(server);
  }
  for (Operation* operation : ready_) {
    operation->remote.timer_.enter(phase::kPredict);
    operation->remote.waiting_ = operation->task.handle();
    run_task(*operation);
  }
  ready_.clear();
  if (!refreshing_) start_refresh();
  for (Remote::Connection& connection : connections_) send(connection);
  for (Remote::Connection& connection : connections_) receive(connection);
  for (Remote::Connection& connection : connections_) send(connection);
  // Reading the clock in every poll would show in the rate, unless the poll has been in vain.
  constexpr std::uint64_t kPollsPerLook = 64;
  if (!ended_.empty() && ++polls_ % kPollsPerLook != 0) return;
  const double now = monotonic_seconds();
  for (Remote::Connection& connection : connections_) watch_for_silence(connection, now);
}

void Client::require_idle() {
  throw_refresh_error();
  if (in_flight() > 0)
    throw Error("{} operations are still in flight; poll() for them first", in_flight());
}

// Here and in settle(), it is the silence of a server that is timed, not the whole.
Result Client::finish_alone() {
  Waiter(Deadline::after(HUGE_VAL), "", "").until([&] {
    advance();
    return !ended_.empty();
  });
  std::exception_ptr error;
  const Result result = release_ended(error);
  if (error) std::rethrow_exception(error);
  return result;
}

void Client::settle() {
  Waiter(Deadline::after(HUGE_VAL), "", "").until([&] {
    advance();
    throw_refresh_error();
    return !refreshing_ && std::ranges::none_of(connections_, [](const auto& connection) {
      return connection.state == Remote::State::kUp && connection.index->wants_refresh_ &&
             !connection.index->refreshing_;
    });
  });
}

Result Client::get(Key key) {
  require_idle();
  start_get(key, 0);
  return finish_alone();
}

Status Client::write(Method method, Key key, Bytes value) {
  require_idle();
  start_write(method, key, value, 0);
  return finish_alone().status;
}

std::span<const Pair> Client::scan(Key from, std::size_t count) {
  require_idle();
  start_scan(from, count, 0);
  return finish_alone().pairs;
}

}  // namespace hetbench::xstore
