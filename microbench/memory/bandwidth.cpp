#include <algorithm>
#include <atomic>

#include <hetbench/rank.hpp>

#include "microbench/memory/benchmarks.hpp"
#include "microbench/memory/footprint.hpp"
#include "microbench/memory/pages.hpp"

namespace hetbench::microbench {
namespace {

/// The kernels are listed in order of the number of arrays that they use: one, two and three.
constexpr param::Choice<> kStreamKernel{
    .name = "kernel",
    .fallback = "triad",
    .words = {"read", "copy", "triad"},
    .help = "sum += b[i], a[i] = b[i], or a[i] = b[i] + s * c[i]"};
constexpr param::Size kStreamFootprint{.name = "footprint",
                                       .fallback = "auto",
                                       .min = 2 * kKiB,
                                       .max = 4096 * kGiB,
                                       .help = "Bytes in all arrays of all threads"};

std::size_t array_count(const Params& params) {
  return 1 + kStreamKernel.words.position_of(params[kStreamKernel]);
}

/// Returns the number of elements in each array of each thread.
std::size_t array_length(const Params& params) {
  const std::size_t share =
      params[kStreamFootprint] / params[param::kThreads] / array_count(params);
  return share / sizeof(double) / kStreamBlock * kStreamBlock;
}

/// These are one thread's arrays. They hold small whole numbers, so every result is exact.
class alignas(2 * kCacheLine) StreamArrays {
 public:
  StreamArrays(const Params& params, const StreamKernels& kernels)
      : kernels_(kernels),
        arrays_(array_count(params)),
        length_(array_length(params)),
        stride_(round_up(length_, 512) + kStagger),
        // A step is made long enough to hide the cost of lining up the threads.
        laps_(std::max<std::size_t>(1, 16 * kMiB / bytes_per_lap())),
        pages_(allocate_pages(arrays_ * stride_ * sizeof(double), params)) {
    const std::size_t seed = params[param::kSeed];
    for (std::size_t i = 0; i < length_; ++i) {
      b()[i] = static_cast<double>((i + seed) % 1021 + 1);
      sum_of_b_ += b()[i];
      if (arrays_ >= 2) a()[i] = 0;
      if (arrays_ >= 3) c()[i] = static_cast<double>(i % 509 + 1);
    }
  }

  void step() {
    for (std::size_t lap = 0; lap < laps_; ++lap) {
      if (arrays_ == 1) {
        sums_right_ &= kernels_.read(b(), length_) == sum_of_b_;
      } else if (arrays_ == 2) {
        kernels_.copy(a(), b(), length_);
      } else {
        kernels_.triad(a(), b(), c(), ++scale_, length_);
      }
    }
  }

  [[nodiscard]] bool result_is_right() const {
    for (std::size_t i = 0; i < length_ && arrays_ > 1; ++i) {
      if (a()[i] != b()[i] + (arrays_ == 3 ? scale_ * c()[i] : 0)) return false;
    }
    return sums_right_;
  }

  [[nodiscard]] std::size_t bytes_per_step() const { return laps_ * bytes_per_lap(); }
  [[nodiscard]] const Pages& pages() const { return pages_; }

 private:
  /// This many elements lie between two arrays, so that the CPU does not take a load to depend on a
  /// store that is a multiple of 4 KiB away (4K aliasing).
  static constexpr std::size_t kStagger = 128;

  /// Like STREAM, this counts what the program reads and writes, and not the lines that the CPU
  /// fetches in order to write them.
  [[nodiscard]] std::size_t bytes_per_lap() const { return arrays_ * length_ * sizeof(double); }
  [[nodiscard]] double* array(std::size_t index) const {
    return reinterpret_cast<double*>(pages_.data()) + index * stride_;
  }
  [[nodiscard]] double* a() const { return array(0); }
  [[nodiscard]] double* b() const { return array(arrays_ == 1 ? 0 : 1); }
  [[nodiscard]] double* c() const { return array(2); }

  StreamKernels kernels_;
  std::size_t arrays_;
  std::size_t length_;
  std::size_t stride_;
  std::size_t laps_;
  Pages pages_;
  double sum_of_b_ = 0;
  double scale_ = 0;
  bool sums_right_ = true;
};

class StreamFixture final : public Fixture {
 public:
  StreamFixture(Rank& rank, const StreamKernels& kernels) : rank_(rank), kernels_(kernels) {
    rank.use_backend("memory", "host", Fidelity::kHardware);
  }

  /// All threads take each step together, as they do in STREAM's parallel loops.
  Outcome measure(const Params& params) override {
    std::vector<std::optional<StreamArrays>> arrays(rank_.cpus.size());
    rank_.on_each_thread([&](std::size_t thread) { arrays[thread].emplace(params, kernels_); });
    ThreadBarrier barrier(arrays.size());
    bool over = false;  // Thread 0 sets it between the two barriers of a step.
    TimedWindow window(rank_, params);
    const std::uint64_t bytes = window.on_each_thread([&](const Pass& pass) {
      StreamArrays& own = *arrays[pass.thread];
      std::uint64_t steps = 0;
      do {
        own.step();
        ++steps;
        barrier.wait(rank_.deadline);
        if (pass.thread == 0) over = pass.is_over();
        barrier.wait(rank_.deadline);
      } while (!over);
      return steps * own.bytes_per_step();
    });
    std::atomic<bool> right = true;
    rank_.on_each_thread([&](std::size_t thread) {
      if (!arrays[thread]->result_is_right()) right = false;
    });
    Outcome outcome{.checks = {{"result_correct", right.load()}},
                    .details = {{"pages", arrays[0]->pages().page_kind()},
                                {"instructions", std::string(kernels_.instructions)}}};
    window.report_rate(outcome, "bandwidth", static_cast<double>(bytes));
    return outcome;
  }

 private:
  Rank& rank_;
  StreamKernels kernels_;
};

std::vector<std::string> best_at_largest_footprint(std::span<const Point> points) {
  std::vector<std::string> findings;
  for (const std::string_view kernel : kStreamKernel.words) {
    const auto merit = [&](const Point& point) {
      return std::tuple(point.params[kStreamKernel] == kernel, point.params[kStreamFootprint],
                        point.metrics.at("bandwidth"));
    };
    const Point& best = *std::ranges::max_element(points, {}, merit);
    if (best.params[kStreamKernel] != kernel) continue;
    const std::size_t threads = best.params[param::kThreads];
    findings.push_back(
        fmt::format("Over {}, {} reaches {} with {} thread{}.",
                    format_exact(best.params[kStreamFootprint], Unit::kBytes), kernel,
                    format_measured(best.metrics.at("bandwidth"), Unit::kBytesPerSecond), threads,
                    threads == 1 ? "" : "s"));
  }
  return findings;
}

}  // namespace

Benchmark memory_bandwidth(const StreamKernels& kernels) {
  Benchmark own{
      .name = "memory/bandwidth",
      .summary = "STREAM's loops, with vectors chosen for the CPU.",
      .parameters = {kStreamKernel, kStreamFootprint, param::kThreads, kUseHugePages, kMemoryNuma},
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "8, 16 or 24 bytes for each element, as STREAM counts"}},
      .headline = {"bandwidth"},
      .checks = {{"result_correct", "Every element and sum has its exact value"}},
      .figures = {{"footprint", "Memory bandwidth by footprint", FigureKind::kLine, "bandwidth",
                   "footprint", true},
                  {"threads", "Memory bandwidth by threads", FigureKind::kLine, "bandwidth",
                   "threads"},
                  {"bars", "Memory bandwidth of each kernel", FigureKind::kBar, "bandwidth",
                   "footprint"}},
      .reconcile =
          [](Params& params) {
            if (array_length(params) > 0) return std::nullopt;
            throw InputError("the footprint leaves less than 512B for each array of each thread");
          },
      .demand =
          [](const Params& params) {
            return Demand{
                .ranks = {{"streamer", params[param::kThreads], true, params[kStreamFootprint]}},
                .extra_seconds = static_cast<double>(params[kStreamFootprint]) / 1.5e9};
          },
      .set_up =
          [kernels](Rank& rank, const Params& /*params*/) {
            return std::make_unique<StreamFixture>(rank, kernels);
          },
      .findings = best_at_largest_footprint,
  };
  return with_auto_footprint(std::move(own), kGiB, FootprintUse::kEachLevel);
}

}  // namespace hetbench::microbench
