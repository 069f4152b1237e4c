#include "systems/xstore/client.hpp"

#include <cmath>

#include <hetbench/group.hpp>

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
      links_(cache.servers()),
      answers_(links_.size()),
      silences_(links_.size()) {
  if (options.depth == 0 || options.depth > kMaxDepth)
    throw InputError("a client has 1 to {} operations in flight, not {}", kMaxDepth, options.depth);
  const std::size_t slots = options.depth + 1;
  std::size_t max_value = 0;
  for (std::size_t server = 0; server < links_.size(); ++server) {
    const Layout& layout = cache.layout(server);
    max_value = std::max(max_value, layout.max_value);
    links_[server] = {
        .reads = fabric.create_endpoint(
            {.send_depth = slots * Remote::kMaxReads, .receive_depth = 1, .ordered = false}),
        .calls = std::make_unique<rpc::Client>(
            fabric, rpc::Options{static_cast<std::uint32_t>(slots), message_size(layout)}),
        .layout = &layout};
  }
  // An odd number of leaves apart, or the first leaf of every operation would share a cache set.
  const std::size_t size = Remote::buffer_size(max_value);
  const std::size_t stride = round_up(size, 4 * kKiB) + sizeof(Leaf);
  buffers_ = fabric.allocate(slots * stride, fabric::kNoRemoteAccess);
  for (std::size_t id = 0; id < slots; ++id) {
    operations_.push_back(
        std::make_unique<Operation>(cache, links_, buffers_->slice(id * stride, size), id));
    if (id < options.depth) free_.push_back(operations_.back().get());
  }
}

Client::~Client() {
  if (refreshing_) end_refresh(true);
}

fabric::Address Client::address(std::size_t server) const {
  const Link& link = links_.at(server);
  const std::array<std::string, 3> parts = {
      std::string(reinterpret_cast<const char*>(link.layout), sizeof(Layout)),
      link.reads->address(), link.calls->address()};
  return pack_strings(parts);
}

void Client::connect(std::size_t server, const fabric::Address& worker, const std::string& name) {
  const std::vector<std::string> parts = unpack_strings(worker);
  if (parts.size() != 2) throw Error("{} gave no worker's address", name);
  links_.at(server).reads->connect(parts[0], name);
  links_[server].calls->connect(parts[1], name);
}

void Client::start_write(Method method, Key key, Bytes value, std::uint64_t tag) {
  if (method > kErase) throw Error("a write is an insert, an update or an erase");
  if (const std::size_t limit = cache_.layout(cache_.server_of(key)).max_value;
      value.size() > limit) {
    throw InputError("a value of {} bytes exceeds the server's limit of {}; raise its max_value",
                     value.size(), limit);
  }
  Operation& operation = next_operation(tag);
  operation.message.resize(sizeof(Request) + value.size());
  std::ranges::copy(value, operation.message.begin() + sizeof(Request));
  unprefetched_.push_back(key);
  operation.task = operation.write(method, key);
}

void Client::start_scan(Key from, std::size_t count, std::uint64_t tag) {
  Operation& operation = next_operation(tag);
  unprefetched_.push_back(from);
  operation.task = operation.scan(from, count);
}

void Client::resume(Operation& operation) {
  operation.remote.waiting_.resume();
  if (!operation.task.done()) return;
  if (&operation != operations_.back().get()) return ended_.push_back(&operation);
  std::exchange(operation.task, {}).result();
  end_refresh(refresh_again_);
}

void Client::start_refresh() {
  // One server in each poll, so that a poll stays cheap with many.
  if (++next_to_refresh_ >= links_.size()) next_to_refresh_ = 0;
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

void Client::end_refresh(bool again) {
  Index& index = cache_.index(*std::exchange(refreshing_, std::nullopt));
  if (again) index.wants_refresh_ = true;
  index.refreshing_ = false;
}

void Client::send(Link& link) const {
  if (std::exchange(link.has_calls_queued, false))
    link.calls->flush(Deadline::once_waiting(options_.timeout));
  if (link.queued.empty()) return;
  link.reads->post(link.queued);
  link.queued.clear();
}

void Client::receive(std::size_t server) {
  Link& link = links_[server];
  if (link.reads->outstanding() > 0) {
    for (const fabric::Completion& completion :
         std::span(completions_).first(link.reads->poll(completions_))) {
      if (completion.status != fabric::Status::kOk) [[unlikely]] {
        throw_failed_read(*link.reads, completion);
      }
      ++answers_[server].reads;
      resume(*operations_[completion.id]);
    }
  }
  if (link.calls->in_flight() == 0) return;
  answers_[server].replies += link.calls->poll([&](const rpc::Reply& reply) {
    if (reply.failed) {
      throw rpc::RemoteError("{} refused a call: {}", link.reads->peer(),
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
  for (std::size_t server = 0; server < links_.size(); ++server) {
    const Link& link = links_[server];
    const auto watch = [&](Silence& silence, bool waiting, std::uint64_t answers) {
      if (!waiting || answers != silence.answers) silence = {waiting ? answers : UINT64_MAX, now};
      if (now - silence.since > options_.timeout)
        throw Timeout("timed out waiting for an answer from {}", link.reads->peer());
    };
    watch(silences_[server][0], link.reads->outstanding() > 0, answers_[server].reads);
    watch(silences_[server][1], link.calls->in_flight() > 0, answers_[server].replies);
  }
}

void Client::advance() {
  if (std::exchange(failed_, true)) throw Error("this client has lost a server; make a new one");
  const Epochs::Section section(reader_);
  // All first, so that their misses in the cache overlap.
  if (unprefetched_.size() > 1) {
    for (const Key key : unprefetched_) cache_.index(cache_.server_of(key)).prefetch(key);
  }
  unprefetched_.clear();
  for (Operation* operation : ready_) {
    operation->remote.cost = {};
    operation->remote.value_ = {};
    operation->remote.waiting_ = operation->task.handle();
    operation->pairs.clear();
    resume(*operation);
  }
  ready_.clear();
  if (!refreshing_) start_refresh();
  for (Link& link : links_) send(link);
  for (std::size_t server = 0; server < links_.size(); ++server) receive(server);
  for (Link& link : links_) send(link);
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
    for (std::size_t server = 0; server < links_.size(); ++server) {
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
