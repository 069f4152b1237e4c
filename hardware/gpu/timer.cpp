#include "hardware/gpu/timer.hpp"

#include <algorithm>

#include "hardware/gpu/kernels.hpp"

namespace hetbench::gpu {
namespace {

/// This many launches, with their events, fit the queue of any device.
constexpr std::size_t kHeldLaunches = 128;

}  // namespace

Timer::Timer(Device& device, Deadline deadline)
    : device_(device),
      deadline_(deadline),
      passed_(device.allocate(sizeof(std::uint64_t))),
      stream_(device.create_stream()) {
  for (std::size_t i = 0; i <= kHeldLaunches; ++i) events_.push_back(device.create_event());
  // The rates range from 25 MHz to some GHz. A delay can only lower an estimate.
  constexpr double kLongEnough = 1e-3;
  std::uint64_t ticks = 1 << 14;
  for (int estimates = 0; estimates < 3;) {
    const double seconds = batch_of([&] { spin(ticks); }, 1);
    const auto passed = stream_->download(passed_.data<std::uint64_t>(), 1, deadline).front();
    ticks_per_second_ = std::max(ticks_per_second_, static_cast<double>(passed) / seconds);
    if (static_cast<double>(ticks) < kLongEnough * ticks_per_second_) {
      ticks *= 4;
    } else {
      ++estimates;
    }
  }
}

void Timer::spin(std::uint64_t ticks) {
  stream_->launch(launch_of<Spin>(1, {ticks, passed_.data<std::uint64_t>()}));
}

double Timer::batch_of(const std::function<void()>& queue, std::size_t calls) {
  stream_->record(*events_[0]);
  for (std::size_t i = 0; i < calls; ++i) queue();
  stream_->record(*events_[1]);
  stream_->wait(deadline_);
  return events_[1]->seconds_since(*events_[0]);
}

double Timer::mean_of(const std::function<void()>& queue, double seconds) {
  const Deadline end = Deadline::after(seconds);
  double total = 0;
  std::size_t done = 0;
  for (std::size_t calls = 1;;) {
    total += batch_of(queue, calls);
    done += calls;
    const double mean = total / static_cast<double>(done);
    const double fitting = end.seconds_left() / std::max(mean, 1e-7);
    if (fitting < 0.5) return mean;
    calls = static_cast<std::size_t>(std::clamp(fitting, 1.0, 8.0 * static_cast<double>(done)));
  }
}

std::vector<double> Timer::each_of(std::span<const Launch> launches) {
  const double seconds_to_queue = device_.properties().is_gpu() ? 20e-6 : 1e-6;
  std::vector<double> seconds;
  for (std::size_t first = 0; first < launches.size(); first += kHeldLaunches) {
    const std::size_t count = std::min(kHeldLaunches, launches.size() - first);
    spin(static_cast<std::uint64_t>(static_cast<double>(count + 4) * seconds_to_queue *
                                    ticks_per_second_));
    stream_->record(*events_[0]);
    for (std::size_t i = 0; i < count; ++i) {
      stream_->launch(launches[first + i]);
      stream_->record(*events_[i + 1]);
    }
    stream_->wait(deadline_);
    for (std::size_t i = 0; i < count; ++i) {
      seconds.push_back(events_[i + 1]->seconds_since(*events_[i]));
    }
  }
  return seconds;
}

}  // namespace hetbench::gpu
