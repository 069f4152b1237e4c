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

/// What a benchmark sees of its process, and how it is timed. Link hetbench::rank. Unless a
/// function says otherwise, call it from the thread that runs the fixture. A function that is
/// called collective must be called by every rank, in the same order.
namespace hetbench {

/// What a rank's numbers were measured on. It holds for every case of one set-up.
struct Conditions {
  std::map<std::string, std::string> backends;  ///< The back end of each kind that is in use.
  Fidelity fidelity = Fidelity::kHardware;      ///< The weakest fidelity of them all.
  std::string adapter;                          ///< The adapters that it has opened.
  std::set<std::string> notes;  ///< What a reader of these cases' figures must know.
  std::string gpu;              ///< The GPU that it has opened.
};

/// The devices that the launcher has chosen for a rank, together with its CPUs. open_device() and
/// open_fabrics() take them wherever the case leaves a choice.
struct Rail {
  std::optional<int> gpu;  ///< The index of its GPU, if the case uses one.
  /// Its hardware adapters, each as NAME:PORT or a libfabric domain.
  std::vector<std::string> adapters;
  /// A CPU near them that no rank of the host runs on, and that is this rank's alone.
  std::optional<int> spare_cpu;
};

/// A benchmark's view of the process that it runs in. The launcher makes it and fills in its
/// fields. Any thread may read them while a case runs.
class Rank {
 public:
  /// `ranks` must outlive it.
  explicit Rank(Group& ranks) : group(ranks) {}

  /// This rank's number, from 0.
  [[nodiscard]] std::size_t index() const { return group.rank(); }
  /// Names a rank for a message: "rank 1", with its host if that is another.
  [[nodiscard]] std::string name_of(std::size_t rank) const;
  /// Whether that rank runs on this one's host.
  [[nodiscard]] bool shares_host_with(std::size_t rank) const;

  /// Names a back end in the record, which takes the weakest fidelity of all that are named. Every
  /// fixture must name one, or open a fabric or device that does.
  void use_backend(const std::string& kind, const std::string& name, Fidelity fidelity);

  /// Runs `work(thread)` on each of this rank's CPUs at once, thread 0 on the caller's. When all
  /// have ended, it throws the first exception that any threw.
  void on_each_thread(const std::function<void(std::size_t)>& work) const;
  /// Collective. The same, for threads that other ranks send requests to: when a thread has done
  /// its work, it keeps calling `serve(thread)` until all threads of all ranks have done theirs.
  /// None of them is the caller's thread, so `work` may not use `group`.
  void on_each_thread(const std::function<void(std::size_t)>& work,
                      const std::function<void(std::size_t)>& serve) const;

  Group& group;                    ///< All the ranks of the case, for barriers and exchanges.
  std::vector<std::string> hosts;  ///< The host of every rank.
  std::size_t role = 0;            ///< 0 for the role of rank 0, 1 for the next role, and so on.
  std::vector<int> cpus;           ///< The CPU of each of this rank's threads.
  Rail rail;                       ///< The devices that those CPUs are near.
  /// When the current case runs out of time. Pass it to every wait.
  Deadline deadline = Deadline::after(0);
  Conditions conditions;  ///< What the record will say that the numbers were measured on.
  /// The GPU whose memory the rank's fabrics will register. Set it before opening them.
  std::optional<fabric::Gpu> gpu_to_reach;
  /// When the timed part began, on the monotonic clock. Counters are sampled from then.
  double timed_from = 0;
  double timed_until = 0;              ///< When the timed part ended.
  std::optional<CoreLoss> timed_loss;  ///< What kept the threads from running during it.
  /// The operations of fabric::Identity::emulated that were issued during it.
  std::set<fabric::Opcode> timed_emulations;
  /// For how many of its seconds a fabric's progress thread had to spin on a core that was busy.
  double timed_crowding = 0;

  /// It is told at once when a thread throws, since the others may be waiting for that one. Call it
  /// from any thread that the benchmark starts by itself.
  std::function<void(const std::exception_ptr&)> on_thread_error;
  /// The launcher may set this, in all ranks or in none, to count or profile. It is called with
  /// true just before a timed part and with false just after, and does not throw.
  std::function<void(bool)> on_timed_part;
};

/// Marks the timed part of a case by its lifetime, which is when `--counters` samples and when a
/// lost core counts. TimedWindow makes one, so only a benchmark that does its own timing needs to,
/// and then in every rank, passive ones too.
class TimedPart {
 public:
  /// Begins the timed part.
  explicit TimedPart(Rank& rank);
  TimedPart(const TimedPart&) = delete;
  TimedPart& operator=(const TimedPart&) = delete;
  ~TimedPart();

 private:
  Rank& rank_;
  CoreWatch watch_;
};

/// Converts two readings of Clock to a value for Outcome::window.
Window window_between(Ticks start, Ticks end);

/// One thread's view of one pass through a benchmark's body: the warm-up, or the timed part.
struct Pass {
  /// Whether the time is up. It reads the clock, so call it for each batch if operations are short.
  [[nodiscard]] bool is_over() const { return clock.now() >= end; }

  /// A copy of the clock, for the body to read.
  Clock clock = Clock::get();
  bool timed = false;      ///< False in the warm-up.
  double seconds = 0;      ///< How long the pass is to last: `warmup` or `duration`.
  std::size_t thread = 0;  ///< This thread's number in its rank.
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
  /// Reads `warmup` and `duration` from the case's parameters.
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
