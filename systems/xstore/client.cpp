#include <cmath>

#include <hetbench/group.hpp>

#include "systems/xstore/operations.hpp"

namespace hetbench::xstore {
namespace {

[[noreturn]] void throw_failed_read(const fabric::Endpoint& reads, const fabric::Completion& read) {
  if (read.status != fabric::Status::kRemoteAccess) {
    throw fabric::CompletionError(read.status, reads.peer());
  }
  throw rpc::RemoteError(
      "{} refused a read: the server has stopped serving, as it does once it is closed or a log "
      "of it has failed; connect to the server that has recovered its logs",
      reads.peer());
}

}  // namespace

Cache::Cache(std::vector<Layout> servers, const IndexFactory& make_index)
    : layouts_(std::move(servers)) {
  bool covered =
      !layouts_.empty() && layouts_.front().first_key == 0 && layouts_.back().last_key == kMaxKey;
  for (std::size_t server = 1; server < layouts_.size(); ++server) {
    const Key last = layouts_[server - 1].last_key;
    covered &= last != kMaxKey && layouts_[server].first_key == last + 1;
  }
  if (!covered)
    throw InputError("the servers' ranges must follow each other, from key 0 to the largest");
  for (const Layout& layout : layouts_) indexes_.push_back(make_index(layout, epochs_));
}

std::size_t Cache::bytes() {
  Epochs::Reader reader(epochs_);
  const Epochs::Section section(reader);
  std::size_t bytes = 0;
  for (const auto& index : indexes_) bytes += index->cache_bytes();
  return bytes;
}

Client::Client(fabric::Fabric& fabric, Cache& cache, const ClientOptions& options)
    : cache_(cache),
      options_(options),
      reader_(cache.epochs()),
      connections_(cache.servers()),
      answers_(connections_.size()),
      silences_(connections_.size()) {
  if (options.depth == 0 || options.depth > kMaxDepth)
    throw InputError("a client has 1 to {} operations in flight, not {}", kMaxDepth, options.depth);
  const std::size_t slots = options.depth + 1;
  const fabric::ThreadDomain domain;
  std::size_t max_value = 0;
  for (std::size_t server = 0; server < connections_.size(); ++server) {
    const Layout& layout = cache.layout(server);
    max_value = std::max(max_value, layout.max_value);
    connections_[server] = {
        .reads = fabric.create_endpoint({.send_depth = slots * Remote::kMaxReads,
                                         .receive_depth = 1,
                                         .ordered = false,
                                         .thread_domain = domain}),
        .calls = std::make_unique<rpc::Client>(
            fabric, rpc::Options{static_cast<std::uint32_t>(slots), message_size(layout)}, domain),
        .layout = &layout};
  }
  // The buffers are an odd number of leaves apart, or the first leaf of every operation would share
  // a cache set.
  const std::size_t size = Remote::buffer_size(max_value);
  const std::size_t stride = round_up(size, 4 * kKiB) + sizeof(Leaf);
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

fabric::Address Client::address(std::size_t server) const {
  const Remote::Connection& connection = connections_.at(server);
  const std::array<std::string, 3> parts = {
      std::string(reinterpret_cast<const char*>(connection.layout), sizeof(Layout)),
      connection.reads->address(), connection.calls->address()};
  return pack_strings(parts);
}

void Client::connect(std::size_t server, const fabric::Address& worker, const std::string& name) {
  const std::vector<std::string> parts = unpack_strings(worker);
  if (parts.size() != 2) throw Error("{} gave no worker's address", name);
  connections_.at(server).reads->connect(parts[0], name);
  connections_[server].calls->connect(parts[1], name);
}

const Cost& Client::upkeep() const { return operations_.back()->remote.cost; }

[[gnu::always_inline]] inline Operation& Client::next_operation(Key key, std::uint64_t tag) {
  if (free_.empty()) [[unlikely]] {
    throw Error("all {} operations are in flight; poll() first", options_.depth);
  }
  Operation& operation = *free_.back();
  free_.pop_back();
  operation.tag = tag;
  ready_.push_back(&operation);
  unprefetched_.push_back(key);
  return operation;
}

void Client::start_get(Key key, std::uint64_t tag) {
  Operation& operation = next_operation(key, tag);
  operation.task = operation.get(key);
}

void Client::start_write(Method method, Key key, Bytes value, std::uint64_t tag) {
  if (method > kErase) throw Error("a write is an insert, an update or an erase");
  if (const std::size_t limit = cache_.layout(cache_.server_of(key)).max_value;
      value.size() > limit) {
    throw InputError("a value of {} bytes exceeds the server's limit of {}; raise its max_value",
                     value.size(), limit);
  }
  Operation& operation = next_operation(key, tag);
  operation.message.resize(sizeof(Request) + value.size());
  std::ranges::copy(value, operation.message.begin() + sizeof(Request));
  operation.task = operation.write(method, key);
}

void Client::start_scan(Key from, std::size_t count, std::uint64_t tag) {
  Operation& operation = next_operation(from, tag);
  operation.task = operation.scan(from, count);
}

[[gnu::always_inline]] inline Operation& Client::take_ended() {
  Operation& operation = *ended_.back();
  ended_.pop_back();
  free_.push_back(&operation);
  return operation;
}

Result Client::release_ended() {
  Operation& operation = take_ended();
  const Status status = std::exchange(operation.task, {}).result();
  return {operation.tag, status, status == Status::kOk ? operation.remote.value_ : Bytes(),
          operation.pairs, operation.remote.cost};
}

std::size_t Client::exchange(std::span<const kv::Request> requests, std::span<kv::Result> results) {
  // An operation's tag carries its method above the caller's tag, for the counters.
  constexpr int kTagBits = 16;
  static_assert(static_cast<Method>(kv::Method::kInsert) == kInsert &&
                static_cast<Method>(kv::Method::kUpdate) == kUpdate &&
                static_cast<Method>(kv::Method::kErase) == kErase);
  for (const kv::Request& request : requests) {
    const std::uint64_t tag = static_cast<std::uint64_t>(request.method) << kTagBits | request.tag;
    if (request.method == kv::Method::kGet) {
      // This is start_get(), which the compiler would not inline.
      Operation& operation = next_operation(request.key, tag);
      operation.task = operation.get(request.key);
    } else if (request.method == kv::Method::kScan) {
      start_scan(request.key, request.count, tag);
    } else {
      start_write(static_cast<Method>(request.method), request.key, request.value, tag);
    }
    ready_.back()->remote.timer_ = request.timer;
  }
  advance();
  const std::size_t count = std::min(ended_.size(), results.size());
  for (kv::Result& result : results.first(count)) {
    Operation& operation = take_ended();
    result = {static_cast<std::uint16_t>(operation.tag), std::exchange(operation.task, {}).result(),
              operation.remote.value_, operation.pairs};
    const Cost& cost = operation.remote.cost;
    const auto method = static_cast<kv::Method>(operation.tag >> kTagBits);
    if (method == kv::Method::kGet) {
      ++counters.gets;
      counters.get_cost += cost;
      counters.fallbacks += cost.calls > 0 ? 1 : 0;
    } else if (method == kv::Method::kScan) {
      ++counters.scans;
      counters.scan_cost += cost;
    }
  }
  return count;
}

void Client::resume(Operation& operation, const TimedPhase& phase) {
  operation.remote.timer_.enter(phase);
  operation.remote.waiting_.resume();
  if (!operation.task.done()) return;
  std::exchange(operation.remote.timer_, {}).enter(phase::kBatch);
  if (&operation != operations_.back().get()) return ended_.push_back(&operation);
  std::exchange(operation.task, {}).result();
  end_refresh();
}

void Client::start_refresh() {
  // Each poll looks at one server, so that a poll stays cheap with many.
  if (++next_to_refresh_ >= connections_.size()) next_to_refresh_ = 0;
  Index& index = cache_.index(next_to_refresh_);
  if (!index.wants_refresh_.load(std::memory_order_relaxed) ||
      index.refreshing_.load(std::memory_order_relaxed) || index.refreshing_.exchange(true))
    return;
  index.wants_refresh_ = false;
  refreshing_ = next_to_refresh_;
  Operation& operation = *operations_.back();
  operation.task = operation.refresh(next_to_refresh_, refresh_again_);
  operation.remote.waiting_ = operation.task.handle();
  resume(operation);
}

void Client::end_refresh() {
  Index& index = cache_.index(*std::exchange(refreshing_, std::nullopt));
  if (refresh_again_) index.wants_refresh_ = true;
  index.refreshing_ = false;
}

void Client::send(Remote::Connection& connection) const {
  if (std::exchange(connection.has_calls_queued, false))
    connection.calls->flush(Deadline::once_waiting(options_.timeout));
  if (connection.queued.empty()) return;
  connection.reads->post(connection.queued);
  connection.queued.clear();
}

void Client::receive(std::size_t server) {
  Remote::Connection& connection = connections_[server];
  if (connection.reads->outstanding() > 0) {
    for (const fabric::Completion& completion :
         std::span(completions_).first(connection.reads->poll(completions_))) {
      if (completion.status != fabric::Status::kOk) [[unlikely]] {
        throw_failed_read(*connection.reads, completion);
      }
      ++answers_[server].reads;
      resume(*operations_[completion.id]);
    }
  }
  if (connection.calls->in_flight() == 0) return;
  answers_[server].replies += connection.calls->poll([&](const rpc::Reply& reply) {
    if (reply.failed) {
      throw rpc::RemoteError("{} refused a call: {}", connection.reads->peer(),
                             std::string_view(reinterpret_cast<const char*>(reply.payload.data()),
                                              reply.payload.size()));
    }
    Operation& operation = *operations_[reply.tag];
    operation.remote.reply_ = reply.payload;
    operation.remote.cost.bytes += reply.payload.size();
    resume(operation);
  });
}

void Client::watch_for_silence() {
  const double now = monotonic_seconds();
  for (std::size_t server = 0; server < connections_.size(); ++server) {
    const Remote::Connection& connection = connections_[server];
    const auto watch = [&](Silence& silence, bool waiting, std::uint64_t answers) {
      if (!waiting || answers != silence.answers) silence = {waiting ? answers : UINT64_MAX, now};
      if (now - silence.since > options_.timeout)
        throw Timeout("timed out waiting for an answer from {}", connection.reads->peer());
    };
    watch(silences_[server][0], connection.reads->outstanding() > 0, answers_[server].reads);
    watch(silences_[server][1], connection.calls->in_flight() > 0, answers_[server].replies);
  }
}

void Client::advance() {
  if (std::exchange(failed_, true)) throw Error("this client has lost a server; make a new one");
  const Epochs::Section section(reader_);
  // All keys are prefetched first, so that their misses in the cache overlap.
  if (unprefetched_.size() > 1) {
    for (const Key key : unprefetched_) cache_.index(cache_.server_of(key)).prefetch(key);
  }
  unprefetched_.clear();
  for (Operation* operation : ready_) {
    operation->remote.cost = {};
    operation->remote.value_ = {};
    operation->remote.waiting_ = operation->task.handle();
    operation->pairs.clear();
    resume(*operation, phase::kPredict);
  }
  ready_.clear();
  if (!refreshing_) start_refresh();
  for (Remote::Connection& connection : connections_) send(connection);
  for (std::size_t server = 0; server < connections_.size(); ++server) receive(server);
  for (Remote::Connection& connection : connections_) send(connection);
  // Reading the clock in every poll would show in the rate, unless the poll has been in vain.
  constexpr std::uint64_t kPollsPerLook = 64;
  if (ended_.empty() || ++polls_ % kPollsPerLook == 0) watch_for_silence();
  failed_ = false;
}

void Client::require_idle() const {
  if (in_flight() > 0)
    throw Error("{} operations are still in flight; poll() for them first", in_flight());
}

// Here and in settle(), it is the silence of a server that is timed, not the whole.
Result Client::finish_alone() {
  Result last;
  Waiter(Deadline::after(HUGE_VAL), "", "").until([&] {
    return poll([&](const Result& result) { last = result; }) > 0;
  });
  return last;
}

void Client::settle() {
  Waiter(Deadline::after(HUGE_VAL), "", "").until([&] {
    advance();
    bool wanted = refreshing_.has_value();
    for (std::size_t server = 0; server < connections_.size(); ++server) {
      wanted |= cache_.index(server).wants_refresh_ && !cache_.index(server).refreshing_;
    }
    return !wanted;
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
