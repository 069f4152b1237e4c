#pragma once

#include "hardware/gpu/kernels.hpp"
#include "hardware/gpu/timer.hpp"

/// Loads that each reach one of a device's ceilings, and can prove their work.
namespace hetbench::gpu {

/// Returns the size of the largest cache that the device may have. Some of AMD's GPUs have an
/// Infinity Cache of up to 256 MiB behind the L2, which HIP does not report.
std::uint64_t largest_cache(const Properties& device);

/// Returns four times the largest cache, and on a GPU enough that a kernel's start does not count.
std::size_t bytes_beyond_caches(const Properties& device);

/// A sweep over arrays that together take about `footprint`.
class SweepLoad {
 public:
  SweepLoad(Timer& timer, Sweep sweep, std::size_t footprint, std::uint32_t seed);

  void queue() const { timer_.stream().launch(launch_); }
  /// Queues the runtime's own copy in place of the kernel. It is for Sweep::kCopy only.
  void queue_runtime_copy() const;
  /// Returns the bytes that one sweep reads and writes.
  [[nodiscard]] std::size_t bytes() const { return arrays_ * array_bytes_; }
  [[nodiscard]] bool is_right() const;

 private:
  [[nodiscard]] float expected(std::size_t position) const;

  Timer& timer_;
  Sweep sweep_;
  std::uint32_t seed_;
  std::size_t arrays_;
  std::size_t array_bytes_;
  Buffer to_;
  Buffer first_;
  Buffer second_;
  Launch launch_;
};

/// Multiply-adds on streamed data, `intensity` operations for each byte read or written.
template <class T>
class ArithmeticLoad {
 public:
  ArithmeticLoad(Timer& timer, std::size_t intensity, std::size_t footprint, std::uint32_t seed);

  void queue() const { timer_.stream().launch(launch_); }
  [[nodiscard]] double bytes() const { return 2.0 * static_cast<double>(to_.size()); }
  [[nodiscard]] bool is_right() const;

 private:
  Timer& timer_;
  std::uint32_t seed_;
  Buffer to_;
  Buffer from_;
  typename MultiplyAdd<T>::Arguments arguments_;
  Launch launch_;
};

/// One random cycle of pointers through every 128-byte line of `footprint`. A load hits a cache
/// only where the chase itself has brought the line there, and never because the upload left it
/// there.
class ChaseLoad {
 public:
  static constexpr std::size_t kLine = 128;

  ChaseLoad(Timer& timer, std::size_t footprint, Memory memory, std::uint32_t seed);

  /// Returns the mean seconds of one load, over a chase of about `seconds`.
  double measure(double seconds);
  [[nodiscard]] bool is_right() const;

 private:
  [[nodiscard]] std::uintptr_t address_at(std::uint64_t step) const;
  void evict_uploaded_lines(Memory memory);
  double chase(std::uint32_t loads);

  Timer& timer_;
  Buffer lines_;
  Buffer position_;
  std::vector<std::uint32_t> order_;
  std::uint64_t loads_ = 0;
};

struct Ceilings {
  double compute = 0;  ///< This is in fp32 operations per second.
  /// This counts the bytes read and written per second, beyond the caches.
  double bandwidth = 0;
  double latency = 0;  ///< A dependent load from that memory takes this many seconds.
  double launch = 0;   ///< Timer::each_of() gives this time for a kernel that does nothing.
};

/// Returns the rate of a triad over arrays beyond the caches. Throws Error if its result is wrong.
double measure_bandwidth_ceiling(Timer& timer);

/// Measures all four, in about a quarter of a second. Throws Error if a load's result is wrong.
Ceilings measure_ceilings(Timer& timer);

}  // namespace hetbench::gpu
