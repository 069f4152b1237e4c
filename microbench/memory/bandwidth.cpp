#include <algorithm>
#include <atomic>

#include <hetbench/rank.hpp>

#include "microbench/memory/benchmarks.hpp"
#include "microbench/memory/footprint.hpp"
#include "microbench/memory/shared.hpp"

namespace hetbench::microbench {
namespace {

std::size_t array_count(const Params& params) {
  const std::string& kernel = params.text("kernel");
  return kernel == "read" ? 1 : kernel == "copy" ? 2 : 3;
}

/// Elements in each array of each thread.
std::size_t array_length(const Params& params) {
  const std::size_t share =
      params.count("footprint") / params.count("threads") / array_count(params);
  return share / sizeof(double) / kStreamBlock * kStreamBlock;
}

/// One thread's arrays. They hold small whole numbers, so every result is exact.
class StreamArrays {
 public:
  StreamArrays(const Params& params, const StreamKernels& kernels)
      : kernels_(kernels),
        arrays_(array_count(params)),
        length_(array_length(params)),
        stride_(round_up(length_, 512) + kStagger),
        // Enough in one step that lining up the threads is lost in it.
        passes_(std::max<std::size_t>(1, 16 * kMiB / bytes_per_pass())),
        pages_(allocate_pages(arrays_ * stride_ * sizeof(double), params)) {
    const std::size_t seed = params.count("seed");
    for (std::size_t i = 0; i < length_; ++i) {
      b()[i] = static_cast<double>((i + seed) % 1021 + 1);
      sum_of_b_ += b()[i];
      if (arrays_ >= 2) a()[i] = 0;
      if (arrays_ >= 3) c()[i] = static_cast<double>(i % 509 + 1);
    }
  }

  void step() {
    for (std::size_t pass = 0; pass < passes_; ++pass) {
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

  [[nodiscard]] std::size_t bytes_per_step() const { return passes_ * bytes_per_pass(); }
  [[nodiscard]] const Pages& pages() const { return pages_; }

 private:
  /// Elements between arrays, so that a load is not mistaken for a store 4 KiB away.
  static constexpr std::size_t kStagger = 128;

  /// As STREAM counts: what the program reads and writes, not the lines fetched in order to write.
  [[nodiscard]] std::size_t bytes_per_pass() const { return arrays_ * length_ * sizeof(double); }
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
  std::size_t passes_;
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

  /// Thread 0 times steps that all threads take together, as STREAM's parallel loops do.
  Outcome measure(const Params& params) override {
    const std::size_t threads = rank_.cpus.size();
    ThreadBarrier barrier(threads);
    const auto line_up = [&] { barrier.wait(rank_.deadline); };
    std::atomic<bool> over = false;
    std::atomic<bool> right = true;
    Outcome outcome;
    rank_.on_each_thread([&](std::size_t thread) {
      StreamArrays arrays(params, kernels_);
      line_up();
      if (thread == 0) {
        const double seconds = time_step(rank_, params, [&] {
          line_up();
          arrays.step();
          line_up();
        });
        over = true;
        line_up();
        outcome.metrics["bandwidth"] =
            static_cast<double>(threads * arrays.bytes_per_step()) / seconds;
        outcome.details = {{"pages", arrays.pages().page_kind()},
                           {"instructions", std::string(kernels_.instructions)}};
      } else {
        for (line_up(); !over; line_up()) {
          arrays.step();
          line_up();
        }
      }
      if (!arrays.result_is_right()) right = false;
    });
    outcome.checks["result_correct"] = right;
    return outcome;
  }

 private:
  Rank& rank_;
  StreamKernels kernels_;
};

std::vector<std::string> best_at_largest_footprint(std::span<const Point> points) {
  std::vector<std::string> findings;
  for (const std::string kernel : {"read", "copy", "triad"}) {
    const auto merit = [&](const Point& point) {
      return std::tuple(point.params.text("kernel") == kernel, point.params.count("footprint"),
                        point.metrics.at("bandwidth"));
    };
    const Point& best = *std::ranges::max_element(points, {}, merit);
    if (best.params.text("kernel") != kernel) continue;
    const std::size_t threads = best.params.count("threads");
    findings.push_back(
        fmt::format("Over {}, {} reaches {} with {} thread{}.",
                    format_exact(best.params.count("footprint"), Unit::kBytes), kernel,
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
      .parameters = with_page_parameters({
          {.name = "kernel",
           .type = ParameterType::kChoice,
           .fallback = "triad",
           .words = {"read", "copy", "triad"},
           .help = "sum += b[i], a[i] = b[i], or a[i] = b[i] + s * c[i]"},
          {.name = "footprint",
           .type = ParameterType::kSize,
           .fallback = "auto",
           .min = 2 * kKiB,
           .max = 4096 * kGiB,
           .help = "Bytes in all arrays of all threads"},
          param::kThreads,
      }),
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
                .ranks = {{"streamer", params.count("threads"), true, params.count("footprint")}},
                .extra_seconds = params.number("footprint") / 1.5e9};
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
