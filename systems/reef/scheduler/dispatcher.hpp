#pragma once

#include <deque>
#include <map>

#include <hetbench/histogram.hpp>

#include "systems/reef/scheduler/lane.hpp"
#include "systems/reef/scheduler/tracer.hpp"

namespace hetbench::reef {

/// What happens to best-effort work when a real-time request comes. docs/systems/reef.md describes
/// each.
enum class Policy { kReef, kResetOnly, kEvict, kWait, kStreams, kSequential, kRtOnly };
inline constexpr std::array<std::string_view, 7> kPolicyNames = {
    "reef", "reset_only", "evict", "wait", "streams", "sequential", "rt_only"};

struct Statistics {
  /// From noticing a real-time request until the best-effort streams are idle, where they had work.
  Histogram preemption;
  /// Its parts: until nothing more is launched, until the running kernels have left, and the rest.
  Histogram host_queue;
  Histogram running_kernels;
  Histogram device_queue;
  Histogram choosing;            ///< The padding of one launch.
  double real_time_seconds = 0;  ///< From the end of each preemption to the return to normal mode.
  std::uint64_t padded_launches = 0;
  std::uint64_t padded_blocks = 0;
  std::uint64_t repeated_kernels = 0;  ///< Launched in vain.
};

/// The scheduler without its thread: step() does what can be done now, and never waits.
class Dispatcher {
 public:
  struct Options {
    Policy policy = Policy::kReef;
    Tracer* tracer = nullptr;
    std::function<double()> clock = monotonic_seconds;
  };

  Dispatcher(gpu::Device& device, Options options);

  /// Takes a request that its lane has admitted.
  void accept(Request& request);
  /// Returns whether anything happened. In normal mode it launches at most one best-effort kernel,
  /// so that a real-time request is noticed soon.
  bool step();
  [[nodiscard]] bool has_work() const { return pending_ > 0; }

  /// Evicts what can be evicted.
  void raise_flag() { flag_->set(++epoch_); }
  /// Ends every request. Only destroying their lanes waits for the device.
  void abandon(Request::Status status, const std::string& cause);

  [[nodiscard]] const Statistics& statistics() const { return statistics_; }

 private:
  enum class Mode { kNormal, kPreempting, kRealTime };

  struct Client {
    Lane* lane;
    bool is_stopping = false;  ///< The kernel that ran at the preemption has not left yet.
    std::map<std::size_t, std::size_t> traced;  ///< For a kernel, its last launch.
  };

  bool conclude_requests();
  bool step_unpreemptive();
  bool step_normal();
  bool step_preempting();
  bool step_real_time();

  void begin_preemption();
  void end_preemption();
  bool start_next(Lane& lane) const;
  void start_real_time();
  void run_whole(Lane& lane);
  void launch_evictable(Client& client, std::uint32_t epoch);
  bool pad_next_kernel(Lane& carrier);
  void launch_plain(Lane& lane) const;
  bool launch_stretch(Lane& lane) const;
  static void record(Histogram& histogram, double seconds);

  Options options_;
  DeviceFacts device_;
  std::unique_ptr<gpu::Flag> flag_;
  std::uint32_t epoch_ = 0;
  Mode mode_ = Mode::kNormal;

  std::deque<Request*> real_time_;
  Lane* serving_ = nullptr;  ///< The lane of the real-time request that has started.
  std::vector<Client> clients_;
  std::size_t turn_ = 0;           ///< The best-effort client that is asked first.
  std::size_t launches_next_ = 0;  ///< The same within a spell of normal mode.
  std::size_t gaps_ = 0;           ///< Such spells so far.
  std::size_t pending_ = 0;

  std::vector<Candidate> candidates_;
  std::vector<std::size_t> offering_;  ///< The client of each.

  bool had_work_ = false;
  double noticed_at_ = 0;
  double launched_until_ = 0;
  double stopped_at_ = 0;
  double idle_at_ = 0;
  Statistics statistics_;
};

}  // namespace hetbench::reef
