#include "microbench/pmem/local.hpp"

#include <algorithm>
#include <cstring>

#include "core/pattern.hpp"
#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/writer.hpp"

namespace hetbench::microbench {
namespace {

// These are the parameters of pmem/latency and pmem/bandwidth.
constexpr param::Choice<> kAccessKind{.name = "operation",
                                      .fallback = "write",
                                      .words = {"write", "read"},
                                      .help = "A write includes making it durable"};
constexpr param::Size kAccessSize{.name = "size",
                                  .fallback = "64",
                                  .min = 1,
                                  .max = 64 * kMiB,
                                  .help = "Bytes in an access, which starts on a cache line"};
constexpr param::Choice<> kAccessPattern{.name = "pattern",
                                         .fallback = "random",
                                         .words = {"random", "sequential"},
                                         .help = "The order of a thread's accesses"};
constexpr param::Choice<Store> kLocalStore{
    .name = "store",
    .fallback = "auto",
    .words = kStoreNames,
    .help = "auto is the pool's own copy; libpmem2 is a plain loop on that library"};
constexpr param::Choice<> kLineFlush{
    .name = "flush",
    .fallback = "auto",
    .words = {"auto", "clwb", "clflushopt", "clflush", "none"},
    .help = "What follows cached stores; auto is whatever the medium needs"};
constexpr param::Choice<Modules> kAccessedModules{
    .name = "module",
    .fallback = "all",
    .words = {"all", "one"},
    .help = "one keeps to one of the interleaved modules"};

Layout local_layout(const Params& params) {
  const std::size_t size = params[kAccessSize];
  return {.footprint = params[kPoolFootprint],
          .length = size,
          .stride = round_up(size, kCacheLine),
          .lanes = params[param::kThreads],
          .random = params[kAccessPattern] == "random"};
}

/// For reads, each word of the pool is this times its offset, plus a seed. The sum of all that was
/// read is then known from the sum of the offsets.
constexpr std::uint64_t kWordFactor = 0xd1342543de82ef95;

std::uint64_t sum_of_words(const std::byte* data, std::size_t length) {
  using Pair [[gnu::vector_size(16)]] = std::uint64_t;
  const auto pair_at = [&](std::size_t offset) {
    Pair pair;
    std::memcpy(&pair, data + offset, sizeof pair);
    return pair;
  };
  Pair sums{};
  std::size_t done = 0;
  for (; done + kCacheLine <= length; done += kCacheLine) {
    sums += (pair_at(done) + pair_at(done + 16)) + (pair_at(done + 32) + pair_at(done + 48));
  }
  std::uint64_t sum = sums[0] + sums[1];
  for (std::uint64_t word = 0; done < length; done += sizeof word) {
    std::memcpy(&word, data + done, sizeof word);
    sum += word;
  }
  return sum;
}

struct AccessTally {
  std::uint64_t accesses = 0;
  Ticks started_at = 0;
  Ticks finished_at = 0;
  bool intact = false;
};

/// An access may take a nanosecond or, with msync, many milliseconds. So this doubles the number of
/// accesses between two readings of the clock until they take long enough to hide a reading.
template <class Access>
AccessTally repeat_for(double seconds, Access&& access) {
  const Clock clock = Clock::get();
  const Ticks brief = clock.ticks(20e-6);
  const Ticks start = clock.now();
  const Ticks end = start + clock.ticks(seconds);
  std::uint64_t accesses = 0;
  std::uint64_t batch = 1;
  Ticks now = start;
  do {
    for (std::uint64_t i = 0; i < batch; ++i) access();
    accesses += batch;
    const Ticks before = std::exchange(now, clock.now());
    if (now - before < brief) batch *= 2;
  } while (now < end);
  return {accesses, start, now};
}

class LocalFixture final : public Fixture {
 public:
  LocalFixture(Rank& rank, Goal goal, std::unique_ptr<pmem::Memory> memory)
      : rank_(rank), goal_(goal), memory_(std::move(memory)) {}

  Outcome measure(const Params& params) override {
    layout_ = local_layout(params);
    if (params[kAccessedModules] == Modules::kOne) {
      layout_ = confined_to_one_module(layout_, memory_->medium());
    }
    const std::uint64_t seed = params[param::kSeed];
    std::vector<Walk> walks;
    walks.reserve(layout_.lanes);
    for (std::size_t lane = 0; lane < layout_.lanes; ++lane)
      walks.emplace_back(layout_, lane, seed);

    std::optional<PoolWriter> writer;
    if (params[kAccessKind] == "write") {
      writer.emplace(*memory_, params[kLocalStore], params[kLineFlush]);
      read_seed_.reset();
    } else if (!read_seed_) {
      fill_for_reads(fresh_source_seed(seed));
    }
    Outcome outcome = time_accesses(TimedWindow(rank_, params), walks, writer, seed);
    if (writer) mark_durability(outcome, writer->survives());
    return outcome;
  }

 private:
  void fill_for_reads(std::uint64_t seed) {
    std::vector<std::uint64_t> words(32 * kKiB);
    const auto chunk = std::as_bytes(std::span(words));
    const std::size_t size = memory_->bytes().size();
    for (std::size_t start = 0; start < size; start += chunk.size()) {
      for (std::size_t i = 0; i < words.size(); ++i)
        words[i] = (start + 8 * i) * kWordFactor + seed;
      memory_->copy(memory_->data() + start, chunk.first(std::min(chunk.size(), size - start)));
    }
    memory_->drain();
    read_seed_ = seed;
  }

  template <Goal kGoal>
  [[nodiscard]] AccessTally read(Walk walk, double seconds) const {
    const std::byte* const base = memory_->data();
    const std::size_t length = layout_.length;
    // The CPU cannot know this to be zero, so an address that includes it waits for the data.
    std::uint64_t zero = 0;
    asm volatile("" : "+r"(zero));
    std::uint64_t sum = 0;
    std::uint64_t offsets = 0;
    AccessTally tally = repeat_for(seconds, [&] {
      const std::size_t offset = walk.next();
      offsets += offset;
      sum += sum_of_words(base + offset + (kGoal == Goal::kLatency ? sum & zero : 0), length);
    });
    const std::uint64_t words = length / 8;
    const std::uint64_t at_offset_zero =
        words * *read_seed_ + 4 * words * (words - 1) * kWordFactor;
    tally.intact = sum == tally.accesses * at_offset_zero + offsets * words * kWordFactor;
    return tally;
  }

  [[nodiscard]] AccessTally write(Walk walk, double seconds, const PoolWriter& writer,
                                  const std::byte* source) const {
    AccessTally tally;
    writer.with_routine([&, length = layout_.length, serial = goal_ == Goal::kLatency](auto put) {
      tally = repeat_for(seconds, [&] {
        const std::size_t offset = walk.next();
        put(offset, {source + window_for(offset), length});
        // A store fence orders the writes, but lets the next one's loads begin.
        if (serial) pmem::fence_all();
      });
    });
    return tally;
  }

  Outcome time_accesses(TimedWindow window, std::vector<Walk>& walks,
                        const std::optional<PoolWriter>& writer, std::uint64_t seed) const {
    const Pages source(layout_.length + kSourceSlack);
    std::vector<AccessTally> tallies(walks.size());
    window.prepare = [&](const Pass& /*pass*/) {
      fill_pattern(source.bytes(), fresh_source_seed(seed));
      for (std::size_t lane = 0; lane < walks.size(); ++lane)
        walks[lane].skip(tallies[lane].accesses);
    };
    window.on_each_thread([&](Pass& pass) {
      const Walk& walk = walks[pass.thread];
      AccessTally& tally = tallies[pass.thread];
      tally = writer                    ? write(walk, pass.seconds, *writer, source.data())
              : goal_ == Goal::kLatency ? read<Goal::kLatency>(walk, pass.seconds)
                                        : read<Goal::kBandwidth>(walk, pass.seconds);
      pass.finished = tally.finished_at;
    });
    if (writer) {
      rank_.on_each_thread([&](std::size_t lane) {
        tallies[lane].intact =
            holds_writes(memory_->bytes(), walks[lane], tallies[lane].accesses, source.bytes());
      });
    }

    Outcome outcome{
        .checks = {{"data_intact", std::ranges::all_of(tallies, &AccessTally::intact)}}};
    double accesses = 0;
    Ticks busy = 0;
    for (const AccessTally& tally : tallies) {
      accesses += static_cast<double>(tally.accesses);
      busy += tally.finished_at - tally.started_at;
    }
    if (goal_ == Goal::kLatency) {
      outcome.metrics["latency"] = Clock::get().seconds(busy) / accesses;
    } else {
      window.report_rate(outcome, "throughput", accesses);
      window.report_rate(outcome, "bandwidth", accesses * static_cast<double>(layout_.length));
    }
    return outcome;
  }

  Rank& rank_;
  Goal goal_;
  std::unique_ptr<pmem::Memory> memory_;
  Layout layout_;
  std::optional<std::uint64_t> read_seed_;  ///< It is set while the pool is filled for reads.
};

std::optional<std::string> reconcile_local(Params& params) {
  validate_pmem_parameters(params);
  require_slots(local_layout(params), params[kAccessedModules]);
  const bool named_flush = params[kLineFlush] != "auto";
  const Store store = params[kLocalStore];
  if (params[kAccessKind] == "read") {
    if (params[kAccessSize] % 8 != 0) throw InputError("a read's size must be a multiple of 8");
    params.set(kLocalStore.name, "auto");
    params.set(kLineFlush.name, "auto");
    if (named_flush || store != Store::kAuto) return "store and flush do not bear on reads";
  } else if (named_flush && store == Store::kAuto) {
    params.set(kLocalStore.name, "cached");
    return "a named flush follows ordinary stores, so it implies store=cached";
  } else if (named_flush && store != Store::kCached) {
    params.set(kLineFlush.name, "auto");
    return fmt::format("store={} has no choice of flush", params.text(kLocalStore.name));
  }
  return std::nullopt;
}

Demand local_demand(const Params& params) {
  const std::uint64_t size = params[kAccessSize];
  // The extra time allows for reserving, filling and checking a pool that is as slow as a disk.
  return {.ranks = {{"accessor", params[param::kThreads], true, pool_memory(params) + size}},
          .extra_seconds =
              static_cast<double>(params[kPoolFootprint]) / 2e9 + static_cast<double>(size) / 1e8};
}

/// Compares the default write with the plain library, over the cases that were measured both ways.
std::vector<std::string> compare_with_libpmem2(std::span<const Point> points) {
  std::map<Params, double> plain;
  for (const Point& point : points) {
    if (point.params[kLocalStore] != Store::kLibpmem2) continue;
    Params ours = point.params;
    ours.set(kLocalStore.name, "auto");
    plain[ours] = point.metrics.at("bandwidth");
  }
  std::vector<double> ratios;
  for (const Point& point : points) {
    const auto baseline = plain.find(point.params);
    if (baseline != plain.end()) ratios.push_back(point.metrics.at("bandwidth") / baseline->second);
  }
  if (ratios.empty()) return {};
  const auto [least, most] = std::ranges::minmax(ratios);
  return {
      fmt::format("The default write has {:.2f}{} times the bandwidth of a plain libpmem2 loop.",
                  least, ratios.size() > 1 ? fmt::format(" to {:.2f}", most) : "")};
}

Benchmark local_benchmark(Goal goal, const Parameter& size, const Parameter& pattern) {
  return {.needs = {kNeedsPmem},
          .parameters = with_media_parameters({kAccessKind, size, pattern, kLocalStore, kLineFlush,
                                               kAccessedModules, param::kThreads}),
          .checks = {{"data_intact",
                      "Every write is found in the pool, and all that was read has the right sum"}},
          .reconcile = reconcile_local,
          .demand = local_demand,
          .set_up = [goal](Rank& rank, const Params& params) {
            return local_fixture(rank, goal, open_media(rank, params));
          }};
}

}  // namespace

std::unique_ptr<Fixture> local_fixture(Rank& rank, Goal goal,
                                       std::unique_ptr<pmem::Memory> memory) {
  return std::make_unique<LocalFixture>(rank, goal, std::move(memory));
}

Benchmark pmem_latency() {
  Benchmark benchmark = local_benchmark(Goal::kLatency, kAccessSize, kAccessPattern);
  benchmark.name = "pmem/latency";
  benchmark.summary = "The CPU's reads and durable writes of persistent memory, one at a time.";
  benchmark.metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                        "Mean time of an access that waits for the one before"},
                       durable_metric()};
  benchmark.headline = {"latency", "durable"};
  benchmark.figures = {{"size", "Access time by size", FigureKind::kLine, "latency", "size", true}};
  return with_auto_pool(std::move(benchmark));
}

Benchmark pmem_bandwidth() {
  Parameter pattern = kAccessPattern.with_default("sequential");
  std::ranges::reverse(pattern.words);  // The default is listed first.
  Benchmark benchmark =
      local_benchmark(Goal::kBandwidth, kAccessSize.with_default("4KiB"), pattern);
  benchmark.name = "pmem/bandwidth";
  benchmark.summary = "The rate of the CPU's reads and durable writes of persistent memory.";
  benchmark.metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                        "Bytes read or written, over all threads"},
                       {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                        "Accesses, over all threads"},
                       durable_metric()};
  benchmark.headline = {"bandwidth", "throughput", "durable"};
  benchmark.figures = {
      {"size", "Bandwidth by access size", FigureKind::kLine, "bandwidth", "size"},
      {"threads", "Bandwidth by threads", FigureKind::kLine, "bandwidth", "threads"}};
  benchmark.findings = compare_with_libpmem2;
  return with_auto_pool(std::move(benchmark));
}

}  // namespace hetbench::microbench
