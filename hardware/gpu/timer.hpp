#pragma once

#include <functional>
#include <span>
#include <vector>

#include <hetbench/gpu.hpp>

namespace hetbench::gpu {

/// Times work on a stream of its own, by the device's clock.
class Timer {
 public:
  Timer(Device& device, Deadline deadline);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Stream& stream() const { return *stream_; }
  [[nodiscard]] Deadline deadline() const { return deadline_; }

  /// Returns the rate of the clock that kernels read.
  [[nodiscard]] double ticks_per_second() const { return ticks_per_second_; }

  /// Allocates device memory, and waits until it is zeroed.
  [[nodiscard]] Buffer cleared(std::size_t bytes) const {
    Buffer buffer = device_.allocate(bytes);
    stream_->clear(buffer.data(), bytes);
    stream_->wait(deadline_);
    return buffer;
  }

  /// Allocates device memory, and waits until it holds the values.
  template <class T>
  [[nodiscard]] Buffer uploaded(const std::vector<T>& values) const {
    Buffer buffer = device_.allocate(values.size() * sizeof(T));
    stream_->upload<T>(buffer.data<T>(), values, deadline_);
    return buffer;
  }

  /// Calls `queue` again and again for about `seconds`, and at least once. Returns the mean
  /// seconds of the work that one call queues.
  double mean_of(const std::function<void()>& queue, double seconds);

  /// Runs the launches in order, and returns the seconds of each. They wait behind a spinning
  /// kernel until they are queued, so the CPU's time to launch them is not counted.
  std::vector<double> each_of(std::span<const Launch> launches);

 private:
  double batch_of(const std::function<void()>& queue, std::size_t calls);
  void spin(std::uint64_t ticks);

  Device& device_;
  Deadline deadline_;
  Buffer passed_;
  std::vector<std::unique_ptr<Event>> events_;
  std::unique_ptr<Stream> stream_;
  double ticks_per_second_ = 0;
};

}  // namespace hetbench::gpu
