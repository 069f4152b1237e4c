#include <random>
#include <thread>

#include <hetbench/xstore.hpp>

#include "core/log.hpp"
#include "systems/xstore/recovery.hpp"
#include "systems/xstore/trainer.hpp"

namespace hetbench::xstore {
namespace {

constexpr std::size_t kMaxLogs = 1024;
/// A takeover waits this much longer than a lease, since two hosts' clocks differ in rate.
constexpr double kClockDrift = 1.01;

void validate(const ServerOptions& options, std::size_t logs) {
  if (options.fill == 0 || options.fill > kSlots)
    throw InputError("a leaf is filled with 1 to {} keys, not {}", kSlots, options.fill);
  if (options.max_value < kMaxInline || options.max_value > kMaxValue) {
    throw InputError("max_value is {} to {} bytes, not {}", kMaxInline, kMaxValue,
                     options.max_value);
  }
  if (options.first_key > options.last_key)
    throw InputError("a server's first key is above its last");
  if (!(options.probe_interval > 0) || !(options.fence_interval > 0))
    throw InputError("probe_interval and fence_interval must be above 0 seconds");
  if (logs == 0 && !options.failover.configuration_directory.empty())
    throw InputError("a configuration_directory is for a server with logs; give it some");
  if (!(options.lease >= 0)) throw InputError("lease must be at least 0 seconds");
  if (logs > kMaxLogs) throw InputError("a server has at most {} logs, not {}", kMaxLogs, logs);
}

std::uint64_t heap_for(const ServerOptions& options, const Pairs& pairs) {
  if (options.heap_bytes) return *options.heap_bytes;
  std::uint64_t bytes = kMiB + 2 * options.max_value;
  for (std::size_t index = 0; index < pairs.keys.size(); ++index)
    bytes += Heap::block_size(pairs.value_at(index).size());
  return bytes;
}

/// A local copy is locked by its pool, so only a log with a replica can be taken over.
bool has_replicas(const std::vector<wal::Copies>& logs) {
  return std::ranges::any_of(logs, [](const wal::Copies& copies) {
    return std::ranges::any_of(copies, [](const auto& copy) { return copy->fabric() != nullptr; });
  });
}

wal::Options log_options(const ServerOptions& options, bool has_replicas) {
  return {.max_payload = StoreLog::max_record(options.max_value),
          .failover = options.failover,
          .copy_timeout = options.log_timeout,
          .lease = has_replicas ? options.lease : 0};
}

}  // namespace

std::uint64_t Server::bytes_for(const ServerOptions& options, std::uint64_t keys,
                                std::uint64_t heap_bytes) {
  return plan_layout(options, keys, heap_bytes).size;
}

std::size_t Server::log_bytes_for(std::uint64_t pairs, std::uint64_t value_bytes,
                                  std::size_t max_value) {
  return StoreLog::size_for(pairs * kPairOverhead + value_bytes, max_value);
}

Server::Server(fabric::Fabric& fabric, const ServerOptions& options, const Pairs& pairs)
    : fabric_(fabric),
      probe_interval_(options.probe_interval),
      fence_interval_(options.fence_interval),
      lease_(options.lease),
      layout_(plan_layout(options, pairs.keys.size(), heap_for(options, pairs))),
      region_(allocate_region()),
      tree_(std::make_unique<XTree>(region_->bytes(), layout_, pairs, options)),
      trainer_(std::make_unique<Trainer>(*tree_)) {
  if (!pairs.keys.empty() &&
      (pairs.keys.front() < options.first_key || pairs.keys.back() > options.last_key)) {
    throw InputError("the keys run from {} to {}, beyond this server's range of {} to {}",
                     pairs.keys.front(), pairs.keys.back(), options.first_key, options.last_key);
  }
  layout_.region = region_->remote();
}

Server::~Server() = default;

std::unique_ptr<fabric::Region> Server::allocate_region() {
  const double start = monotonic_seconds();
  auto region = fabric_.allocate(layout_.size, {.write = false, .atomic = false});
  allocation_seconds_ = monotonic_seconds() - start;
  return region;
}

std::unique_ptr<Server> Server::load(fabric::Fabric& fabric, const ServerOptions& options,
                                     const Pairs& pairs, std::vector<wal::Copies> logs) {
  validate(options, logs.size());
  std::unique_ptr<Server> server(new Server(fabric, options, pairs));
  server->layout_.has_lease = has_replicas(logs) ? 1 : 0;
  wal::Options chosen = log_options(options, has_replicas(logs));
  chosen.overwrite = true;  // The copies are checked below.
  std::vector<std::uint64_t> live(logs.size());
  for (std::size_t index = 0; index < pairs.keys.size() && !logs.empty(); ++index) {
    live[log_of(pairs.keys[index], logs.size())] += kPairOverhead + pairs.value_at(index).size();
  }
  // All logs are checked before any is written, so that the caller can mend one and try again.
  for (std::size_t log = 0; log < logs.size(); ++log) {
    for (const auto& copy : logs[log]) {
      StoreLog::require_size(copy->size(), live[log], options.max_value);
      if (!options.overwrite &&
          !wal::is_blank(*copy, Deadline::once_waiting(options.log_timeout))) {
        throw InputError("{} holds a log or other data; recover it, or set overwrite",
                         copy->name());
      }
    }
  }
  std::random_device device;
  const std::uint64_t store = std::uniform_int_distribution<std::uint64_t>()(device);
  for (std::size_t log = 0; log < logs.size(); ++log) {
    const StoreLog::Progress fresh{.sweep = {.store = store,
                                             .log = static_cast<std::uint16_t>(log),
                                             .logs = static_cast<std::uint16_t>(logs.size())},
                                   .live_bytes = live[log]};
    server->logs_.push_back(
        std::make_unique<StoreLog>(wal::Writer::create(std::move(logs[log]), chosen,
                                                       Deadline::once_waiting(options.log_timeout)),
                                   fresh, options.max_value, options.log_timeout));
    server->logs_.back()->load(*server->tree_);
  }
  return server;
}

std::unique_ptr<Server> Server::recover(fabric::Fabric& fabric, const ServerOptions& options,
                                        std::vector<wal::Copies> logs) {
  validate(options, logs.size());
  if (logs.empty()) throw InputError("recovery needs the server's logs");
  const bool replicated = has_replicas(logs);
  // Connecting to the replicas has fenced the old server, so its last lease began before now.
  const double fenced_at = monotonic_seconds();
  Recovered recovered(std::move(logs), log_options(options, replicated), options.max_value);
  if (recovered.torn_tail)
    warn(
        "a log of the store ends in an incomplete record, as after a crash in mid-write; it is "
        "dropped");
  std::unique_ptr<Server> server(new Server(fabric, options, recovered.pairs()));
  server->layout_.has_lease = replicated ? 1 : 0;
  server->logs_ = std::move(recovered.logs);
  for (const auto& log : server->logs_) log->resume(*server->tree_);
  std::this_thread::sleep_for(std::chrono::duration<double>(
      fenced_at + kClockDrift * recovered.lease - monotonic_seconds()));
  return server;
}

void Server::train(std::size_t keys_per_model) { trainer_->train(keys_per_model); }

bool Server::retrain() { return trainer_->retrain(); }

void Server::for_each(const std::function<void(Key, Bytes)>& visit) const {
  tree_->scan(0, kNoHint, [&](Key key, Bytes value) {
    visit(key, value);
    return true;
  });
}

pmem::Survives Server::survives() const {
  pmem::Survives least = logs_.empty() ? pmem::Survives::kNothing : pmem::Survives::kPowerLoss;
  for (const auto& log : logs_) least = std::min(least, log->survives());
  return least;
}

std::vector<std::string> Server::dropped_copies() const {
  std::vector<std::string> names;
  for (const auto& log : logs_) std::ranges::copy(log->dropped(), std::back_inserter(names));
  return names;
}

void Server::stop_serving(std::string_view why, const std::exception_ptr& failure) {
  const std::scoped_lock lock(stopping_);
  if (stopped_) return;
  refusal_ = fmt::format("{}: {}", kStoppedServing, why);
  failure_ = failure;
  stopped_ = true;
  try {
    region_->revoke();
  } catch (const Error& error) {
    // A reader is stopped in the middle of a read. That began in time, and no later one can.
    warn("{}", error.what());
  }
}

void Server::check_fences(double now) {
  try {
    for (const auto& log : logs_) log->check_fence(*tree_);
  } catch (const Error& error) {
    return stop_serving(error.what(), std::current_exception());
  }
  // Of two workers that race here, either leaves a time that is safe.
  lease_ends_at_ = now + lease_;
}

void Server::check_fences_when_due() {
  const double now = monotonic_seconds();
  double due = next_fence_check_.load(std::memory_order_relaxed);
  if (now >= due && next_fence_check_.compare_exchange_strong(due, now + fence_interval_))
    check_fences(now);
}

double Server::lease_left(double share) {
  const double now = monotonic_seconds();
  if (lease_ends_at_ - now <= share * lease_ && !stopped_) check_fences(now);
  return lease_ends_at_ - now;
}

void Server::close() {
  if (!logs_.empty()) stop_serving("it has been closed", nullptr);
  for (const auto& log : logs_) log->close();
}

}  // namespace hetbench::xstore
