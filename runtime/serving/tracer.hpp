#pragma once

#include <atomic>

#include <hetbench/gpu.hpp>

namespace hetbench::serving {

struct TraceSpan {
  std::string track;
  std::string name;
  std::string kind;  ///< It is real_time, best_effort, padding, evicted or preemption.
  double start = 0;  ///< It counts seconds since the tracer was made.
  double length = 0;
};

/// A timeline of a scheduler's launches. It puts a timed event behind each, which slows them.
class Tracer {
 public:
  /// The device must be idle.
  Tracer(gpu::Device& device, std::size_t most_launches, Deadline deadline);

  [[nodiscard]] bool is_full() const { return full_; }

  /// Call it right after a launch, with the time just before. Returns the launch's number.
  std::size_t launched(gpu::Stream& stream, double at, TraceSpan span);
  /// Adds the padding that the latest launch held.
  void padded(TraceSpan span);
  void evicted(std::size_t launch);
  void preempted(double from, double until);

  /// Call it once the device is idle again. A launch's span starts when it was next in its stream.
  [[nodiscard]] std::vector<TraceSpan> spans() const;

 private:
  struct Launched {
    const gpu::Stream* stream;
    std::vector<TraceSpan> spans;
  };

  std::unique_ptr<gpu::Event> origin_;
  double origin_time_ = 0;
  std::vector<std::unique_ptr<gpu::Event>> ends_;
  std::vector<Launched> launches_;
  std::vector<TraceSpan> preemptions_;
  std::atomic<bool> full_ = false;
};

}  // namespace hetbench::serving
