#include <cstring>
#include <functional>
#include <thread>

#include <hetbench/log.hpp>
#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "microbench/pmlog/benchmarks.hpp"
#include "runtime/log/format.hpp"
#include "runtime/log/scan.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Size kRecordSize{.name = "size",
                                  .fallback = "64",
                                  .min = 8,
                                  .max = wal::kMaxPayload,
                                  .help = "Bytes in a record"};
constexpr param::Count kGroupSize{.name = "group",
                                  .fallback = "1",
                                  .min = 1,
                                  .max = 4096,
                                  .help = "Records that share one flush"};
constexpr param::Count kReplicas{
    .name = "replicas",
    .fallback = "1",
    .max = wal::kMaxCopies,
    .phase = Phase::kSetup,
    .help = "Other ranks that each keep a copy; with 0 the writer keeps the only one"};
constexpr param::Size kLogCapacity{
    .name = "capacity",
    .fallback = "4MiB",
    .min = 64 * kKiB,
    .max = 1024 * kGiB,
    .phase = Phase::kSetup,
    .help = "Bytes in the ring; the older half is truncated whenever it is full"};

/// A record is its number followed by a pattern.
std::vector<std::byte> log_payload(const Params& params) {
  std::vector<std::byte> payload(params[kRecordSize]);
  fill_pattern(payload, params[param::kSeed]);
  return payload;
}

std::size_t group_extent(const Params& params) {
  return (params[kGroupSize] + 1) * (params[kRecordSize] + 2 * wal::kXpLine);
}

/// These are the records that the writer was told are durable, and that it has not truncated.
struct Acknowledged {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

/// Appends and commits, and frees the older half of the log whenever it is full.
class Appender {
 public:
  Appender(wal::Writer& writer, const Params& params, Deadline deadline)
      : writer_(writer),
        payload_(log_payload(params)),
        group_(params[kGroupSize]),
        deadline_(deadline) {}

  /// Returns the seconds taken.
  double run(double seconds) {
    const Clock clock = Clock::get();
    latency = {};
    const Ticks start = clock.now();
    const Ticks end = start + clock.ticks(seconds);
    Ticks now = start;
    for (std::uint64_t groups = 0; now < end || groups < kSamplesForMedian; ++groups) {
      for (std::size_t i = 0; i < group_; ++i) append();
      writer_.commit(deadline_);
      const Ticks before = std::exchange(now, clock.now());
      latency.record(clock.picoseconds(now - before));
    }
    return clock.seconds(now - start);
  }

  Acknowledged kept;
  Histogram latency;

 private:
  void append() {
    while (!writer_.has_room(payload_.size())) [[unlikely]] {
      writer_.truncate(middle_, deadline_);
      kept.first = records_before_middle_;
      mark_middle();
    }
    std::memcpy(payload_.data(), &kept.end, sizeof kept.end);
    const wal::Position end = writer_.append(payload_, deadline_);
    ++kept.end;
    if (end.lsn - writer_.head().lsn <= writer_.capacity() / 2) mark_middle();
  }
  void mark_middle() {
    middle_ = writer_.tail();
    records_before_middle_ = kept.end;
  }

  wal::Writer& writer_;
  std::vector<std::byte> payload_;
  std::size_t group_;
  Deadline deadline_;
  wal::Position middle_;
  std::uint64_t records_before_middle_ = 0;
};

/// Scans one copy alone, as the only survivor of a crash would.
void check_recovery(pmem::Memory& memory, const wal::Configuration& configuration,
                    Acknowledged kept, const Params& params, Deadline deadline, Outcome& outcome) {
  const std::vector<std::byte> payload = log_payload(params);
  std::uint64_t next = kept.first;
  bool intact = true;
  const wal::Copies copy = wal::local_copy(memory);
  const double start = monotonic_seconds();
  try {
    wal::Scan scan(copy, {configuration}, deadline);
    scan.run([&](const wal::Record& record) {
      intact &= record.payload.size() == payload.size() &&
                std::memcmp(record.payload.data(), &next, sizeof next) == 0 &&
                std::memcmp(record.payload.data() + sizeof next, payload.data() + sizeof next,
                            payload.size() - sizeof next) == 0;
      ++next;
    });
    // The scan searches the rest of the ring too. In a log that is nearly empty, that time would
    // hide the rate.
    if (const wal::Lsn live = scan.end.lsn - scan.log.head_lsn; live >= scan.log.capacity / 3) {
      outcome.metrics["recovery_bandwidth"] =
          static_cast<double>(live) / (monotonic_seconds() - start);
    }
  } catch (const Error& error) {
    outcome.notes.insert(error.what());
    intact = false;
  }
  outcome.checks["recovered_all"] = intact && next == kept.end;
}

class AppendFixture final : public Fixture {
 public:
  AppendFixture(Rank& rank, const Params& params) : rank_(rank), local_(params[kReplicas] == 0) {
    if (!local_) fabric_ = open_fabric(rank, params);
    if (!local_ && !is_writer()) ddio_.emplace(rank, params, *fabric_);
    if (local_ || !is_writer())
      pool_ = open_pool(rank, params, wal::kRingOffset + params[kLogCapacity], local_ ? 0 : 1);
    if (!local_ && !is_writer()) replica_.emplace(*fabric_, *pool_);
  }

  Outcome measure(const Params& params) override {
    Outcome outcome;
    wal::Copies copies = local_ ? wal::local_copy(*pool_) : connect(params);
    Handover handover = is_writer() ? write(std::move(copies), params, outcome) : serve(params);
    handover = rank_.group.all_gather_values(handover).front();
    if (ddio_) ddio_->add_details(outcome);
    if (pool_)
      check_recovery(*pool_, handover.configuration, handover.kept, params, rank_.deadline,
                     outcome);
    return outcome;
  }

 private:
  /// The writer tells the replicas this, so that each can check its own copy.
  struct Handover {
    wal::Configuration configuration;
    Acknowledged kept;
  };

  [[nodiscard]] bool is_writer() const { return rank_.index() == 0; }

  wal::Copies connect(const Params& params) {
    wal::Copies copies;
    std::vector<Link> links;
    remotes_.clear();
    for (std::size_t replica = 1; is_writer() && replica < rank_.group.size(); ++replica) {
      auto copy = std::make_unique<wal::RemoteCopy>(*fabric_, params[param::kFlush],
                                                    durable::WeakFlush::kAllow);
      links.push_back(link_to(replica, *copy));
      remotes_.push_back(copy.get());
      copies.push_back(std::move(copy));
    }
    if (replica_)
      links.push_back({.peer = 0, .connect = std::bind_front(&wal::Replica::admit, &*replica_)});
    connect_all(rank_, links);
    return copies;
  }

  [[nodiscard]] fabric::Counters counters() const {
    return local_ ? fabric::Counters{} : remotes_.front()->initiator().endpoint().counters();
  }

  Handover write(wal::Copies copies, const Params& params, Outcome& outcome) {
    const auto writer = wal::Writer::create(
        std::move(copies),
        {.max_payload = params[kRecordSize], .max_group = group_extent(params), .overwrite = true},
        rank_.deadline);
    Appender appender(*writer, params, rank_.deadline);
    fabric::Counters before;
    std::uint64_t first = 0;
    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& /*pass*/) {
      before = counters();
      first = appender.kept.end;
    };
    const double seconds =
        window.on_this_thread([&](const Pass& pass) { return appender.run(pass.seconds); });

    const fabric::Counters used = counters() - before;
    const auto appends = static_cast<double>(appender.kept.end - first);
    outcome.metrics = {{"throughput", appends / seconds},
                       {"bandwidth", appends * static_cast<double>(params[kRecordSize]) / seconds},
                       {"round_trips_per_op", static_cast<double>(used.round_trips) / appends}};
    if (!local_)
      outcome.metrics["wire_bytes_per_op"] =
          static_cast<double>(used.bytes_in + used.bytes_out) / appends;
    outcome.distributions["latency"] = appender.latency;
    outcome.details["flush"] = local_ ? "cpu" : to_string(remotes_.front()->initiator().flush());
    mark_durability(outcome, writer->survives());
    return {writer->configuration(), appender.kept};
  }

  /// Attending the window blocks, so a second thread on the same core does the flushing. It starts
  /// before the window, because creating the log needs flushes too.
  Handover serve(const Params& params) {
    std::jthread flusher;
    if (choose_flush(params[param::kFlush], replica_->platform(), durable::WeakFlush::kAllow, "") ==
        durable::Flush::kCpu) {
      flusher = std::jthread([this](const std::stop_token& stop) {
        try {
          Waiter waiter(rank_.deadline, "flush requests from", "the writer");
          while (!stop.stop_requested())
            waiter.until([&] { return replica_->poll() > 0 || stop.stop_requested(); });
        } catch (const Error&) {
          if (rank_.on_thread_error) rank_.on_thread_error(std::current_exception());
        }
      });
    }
    TimedWindow(rank_, params).attend();
    return {};
  }

  Rank& rank_;
  bool local_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioSetting> ddio_;
  std::unique_ptr<pmem::Pool> pool_;
  std::optional<wal::Replica> replica_;
  std::vector<wal::RemoteCopy*> remotes_;
};

std::optional<std::string> reconcile_append(Params& params) {
  validate_fabric_parameters(params);
  validate_pmem_parameters(params);
  if (params[kLogCapacity] < 4 * group_extent(params) || group_extent(params) > kGiB) {
    throw InputError(
        "a group may take a quarter of the log, and 1GiB; raise capacity, or lower size or group");
  }
  if (params[kReplicas] > 0 || params[param::kFlush] == durable::Flush::kAuto) return std::nullopt;
  params.set(param::kFlush.name, std::string("auto"));
  return "a local log is flushed by its own CPU, so replicas=0 runs with flush=auto";
}

Demand append_demand(const Params& params) {
  const std::uint64_t capacity = params[kLogCapacity];
  const std::size_t replicas = params[kReplicas];
  const std::size_t group_bytes = params[kGroupSize] * params[kRecordSize];
  Demand demand{
      .ranks = {{"writer", 1, true, (replicas == 0 ? capacity : 0) + 4 * group_extent(params)}},
      .extra_seconds = static_cast<double>(capacity + 2 * kSamplesForMedian * group_bytes) / 5e8 +
                       8 * kSamplesForMedian * modelled_seconds(params, group_bytes)};
  // With auto, only the replica can tell whether it will have to flush.
  const bool busy = params[param::kFlush] == durable::Flush::kCpu ||
                    params[param::kFlush] == durable::Flush::kAuto;
  demand.ranks.insert(demand.ranks.end(), replicas, {"replica", 1, busy, capacity});
  return demand;
}

}  // namespace

Benchmark pmlog_append() {
  return {
      .name = "pmlog/append",
      .summary = "Durable appends to the write-ahead log, replicated or local, and its recovery.",
      .needs = {kNeedsPmem, kNeedsFabric},
      .parameters = with_fabric_parameters(with_ddio_parameters(
          with_pmem_parameters({kRecordSize, kGroupSize, param::kFlush, kReplicas, kLogCapacity}))),
      .metrics =
          {{"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
            "Records acknowledged by every copy"},
           {"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
            "Payload bytes of those records"},
           {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
            "From a group's first append to its acknowledgement"},
           {"round_trips_per_op", Unit::kOne, Better::kLower, Combine::kMean,
            "Round trips to each replica, which overlap; those of truncation are included"},
           {"wire_bytes_per_op", Unit::kBytes, Better::kLower, Combine::kMean,
            "Bytes to and from each replica, with header and padding"},
           {"recovery_bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
            "Bytes of live records over the time to scan a copy; only if a third of it is live"},
           durable_metric()},
      .headline = {"throughput", "latency_p50", "round_trips_per_op", "durable"},
      .checks = {{"recovered_all",
                  "Each copy alone gives back every acknowledged record that was not truncated"}},
      .figures = {{"flush", "Append rate by flush method", FigureKind::kBar, "throughput", "flush"},
                  {"size", "Log bandwidth by record size", FigureKind::kLine, "bandwidth", "size"},
                  {"group", "Append rate by group size", FigureKind::kLine, "throughput", "group"},
                  {"replicas", "Commit time by replicas", FigureKind::kLine, "latency_p50",
                   "replicas"},
                  {"cdf", "Distribution of commit times", FigureKind::kCdf, "latency", "flush"}},
      .reconcile = reconcile_append,
      .demand = append_demand,
      .set_up = set_up_with<AppendFixture>,
  };
}

}  // namespace hetbench::microbench
