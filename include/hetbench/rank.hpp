#pragma once

#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include <hetbench/benchmark.hpp>
#include <hetbench/clock.hpp>
#include <hetbench/detail/core_watch.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/group.hpp>
#include <hetbench/units.hpp>

namespace hetbench {

namespace gpu {
struct HostOptions;
}

/// What a rank's numbers were measured on. It holds for every case of one set-up.
struct Conditions {
  std::map<std::string, std::string> backends;
  Fidelity fidelity = Fidelity::kHardware;
  std::string adapter;
  std::set<std::string> notes;
  std::string gpu;
};

/// A benchmark's view of the process that it runs in. The launcher fills in the public fields.
class Rank {
 public:
  explicit Rank(Group& ranks) : group(ranks) {}

  [[nodiscard]] std::size_t index() const { return group.rank(); }
  /// For messages: "rank 1", with its host if that is another.
  [[nodiscard]] std::string name_of(std::size_t rank) const;
  [[nodiscard]] bool shares_host_with(std::size_t rank) const;

  /// Names a back end in the record, which takes the weakest fidelity of all.
  void use_backend(const std::string& kind, const std::string& name, Fidelity fidelity);

  /// Runs `work(thread)` on each of this rank's CPUs at once, thread 0 on the caller's.
  void on_each_thread(const std::function<void(std::size_t)>& work) const;
  /// Collective. The same, for threads that other ranks send requests to: when a thread has done
  /// its work, it keeps calling `serve(thread)` until all threads of all ranks have done theirs.
  /// None of them is the caller's thread, so `work` may not use `group`.
  void on_each_thread(const std::function<void(std::size_t)>& work,
                      const std::function<void(std::size_t)>& serve) const;

  Group& group;
  std::vector<std::string> hosts;  ///< Of every rank.
  std::size_t role = 0;            ///< 0 for the role of rank 0, 1 for the next role, and so on.
  std::vector<int> cpus;
  Deadline deadline = Deadline::after(0);  ///< Of the current case; pass it to every wait.
  Conditions conditions;
  std::optional<fabric::Gpu> gpu_to_reach;  ///< For the fabrics that it opens.
  /// On the monotonic clock, as TimedPart marks them. Counters are sampled between the two.
  double timed_from = 0;
  double timed_until = 0;
  std::optional<CoreLoss> timed_loss;  ///< What kept the threads from running between the two.

  /// Told at once when a thread throws, since the others may be waiting for it.
  std::function<void(const std::exception_ptr&)> on_thread_error;
  /// These let a test put the benchmark on a faulty fabric or device.
  std::function<void(gpu::HostOptions&)> alter_device;
  std::function<void(fabric::Options&)> alter_fabric;
};

/// Marks the timed part of a case by its lifetime. Make one in every rank, passive ones too.
class TimedPart {
 public:
  explicit TimedPart(Rank& rank);
  TimedPart(const TimedPart&) = delete;
  TimedPart& operator=(const TimedPart&) = delete;
  ~TimedPart();

 private:
  Rank& rank_;
  CoreWatch watch_;
};

/// For Outcome::window, from two readings of Clock.
Window window_between(Ticks start, Ticks end);

/// One thread's view of one pass through a benchmark's body: the warm-up, or the timed part.
struct Pass {
  /// Whether the time is up. It reads the clock, so call it for each batch if operations are short.
  [[nodiscard]] bool is_over() const { return clock.now() >= end; }

  Clock clock = Clock::get();
  bool timed = false;  ///< False in the warm-up.
  double seconds = 0;  ///< How long the pass is to last: `warmup` or `duration`.
  std::size_t thread = 0;
  Ticks start = 0;  ///< When all ranks and threads had lined up. It is the same in every thread.
  Ticks end = 0;    ///< When the body is to stop starting operations.
  /// When the thread's last operation ended. Set it if the body does other work after that; left at
  /// 0, it is the moment that the body returns.
  Ticks finished = 0;
};

/// Times a benchmark's body. It runs the body twice, for `warmup` and then for `duration`. Each
/// pass starts when all threads of all ranks have lined up, and is over when all have finished. The
/// second is the TimedPart, and only its results are kept.
///
/// Every rank must make one and call one of on_each_thread(), on_this_thread() and attend(), from
/// the thread that runs Fixture::measure(). They throw whatever the body throws, and Timeout.
class TimedWindow {
 public:
  TimedWindow(Rank& rank, const Params& params);

  /// Runs `body(Pass&)` on each of the rank's CPUs, and returns the threads' results as one. A
  /// result is void, or has `merge()` or `+=`.
  template <class Body>
  auto on_each_thread(Body&& body) {
    using Result = std::invoke_result_t<Body&, Pass&>;
    if constexpr (std::is_void_v<Result>) {
      run(rank_.cpus.size(), std::ref(body));
    } else {
      std::vector<std::optional<Result>> results(rank_.cpus.size());
      run(results.size(), [&](Pass& pass) { results[pass.thread].emplace(body(pass)); });
      Result total = std::move(*results.front());
      for (std::size_t thread = 1; thread < results.size(); ++thread) {
        if constexpr (requires { total.merge(total); }) {
          total.merge(*results[thread]);
        } else {
          total += *results[thread];
        }
      }
      return total;
    }
  }

  /// Runs `body(Pass&)` on the calling thread alone, and returns its result.
  template <class Body>
  auto on_this_thread(Body&& body) {
    using Result = std::invoke_result_t<Body&, Pass&>;
    if constexpr (std::is_void_v<Result>) {
      run(1, std::ref(body));
    } else {
      std::optional<Result> result;
      run(1, [&](Pass& pass) { result.emplace(body(pass)); });
      return std::move(*result);
    }
  }

  /// For a rank that is only a target: it sleeps through both passes.
  void attend();

  /// From the common start of the latest pass to the end of this rank's last operation in it.
  [[nodiscard]] Window span() const { return span_; }
  /// Stores `count` over span() as a metric, and sets Outcome::window, so that the rates of several
  /// ranks are summed over one window.
  void report_rate(Outcome& outcome, const std::string& metric, double count) const;

  /// Optional. It is called before each pass, untimed, on the calling thread. Of the Pass, `timed`
  /// and `seconds` are set.
  std::function<void(const Pass&)> prepare;
  /// Optional, for threads that other ranks send requests to: see Rank::on_each_thread().
  std::function<void(std::size_t)> serve;

 private:
  void run(std::size_t threads, const std::function<void(Pass&)>& body);
  void run_pass(std::size_t threads, const std::function<void(Pass&)>& body, Pass common);

  Rank& rank_;
  double warmup_;
  double duration_;
  Window span_;
};

}  // namespace hetbench
