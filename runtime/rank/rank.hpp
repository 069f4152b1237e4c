#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/benchmark.hpp"
#include "core/deadline.hpp"
#include "core/fidelity.hpp"
#include "hardware/fabric/open.hpp"
#include "hardware/topology/core_watch.hpp"
#include "runtime/group/group.hpp"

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

/// Lines up the threads of one rank. Reusable.
class ThreadBarrier {
 public:
  explicit ThreadBarrier(std::size_t threads) : threads_(threads) {}

  void wait(Deadline deadline) {
    const std::size_t all_here = (arrivals_.fetch_add(1) / threads_ + 1) * threads_;
    Waiter(deadline, "the other threads of", "this rank").until([&] {
      return arrivals_.load() >= all_here;
    });
  }

 private:
  std::size_t threads_;
  std::atomic<std::size_t> arrivals_{0};
};

}  // namespace hetbench
