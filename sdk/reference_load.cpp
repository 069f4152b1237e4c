#include "sdk/reference_load.hpp"

#include <algorithm>
#include <array>
#include <latch>
#include <optional>
#include <thread>

#include "hardware/topology/affinity.hpp"

namespace hetbench {
namespace {

/// A load's time is the median of these, so that an interrupt or a lost time slice does not count.
constexpr std::size_t kLoadSamples = 9;
constexpr double kRallySeconds = 1e-3;

/// Returns nothing if `load` gives up, which it says by returning false.
template <class Load>
std::optional<double> typical_seconds(const Load& load) {
  const Clock clock = Clock::get();
  std::array<Ticks, kLoadSamples> samples{};
  for (Ticks& sample : samples) {
    const Ticks start = clock.now();
    if (!load()) return std::nullopt;
    sample = clock.now() - start;
  }
  std::ranges::sort(samples);
  return clock.seconds(samples[kLoadSamples / 2]);
}

/// Independent chains fill the core, so a busy sibling thread shows as well as a slower clock.
/// The function is aligned, so that its speed does not depend on where a build happens to put it.
[[gnu::noinline, gnu::aligned(64)]] bool fill_the_core() {
  std::uint64_t a = 1, b = 2, c = 3, d = 4;
  for (std::uint64_t step = 0; step < 50000; ++step) {
    a = (a + step) ^ 0x55;
    b = (b + step) ^ 0x33;
    c = (c + step) ^ 0x0f;
    d = (d + step) ^ 0x71;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
  }
  return true;
}

/// Bounces a cache line between the calling thread and one on another CPU.
class Rally {
 public:
  /// Returns the seconds for one crossing, or nothing if the CPU is out of reach or taken.
  std::optional<double> time_crossing(int cpu) {
    const std::jthread partner([this, cpu] { return_from(cpu); });
    placed_.wait();
    const Deadline deadline = Deadline::after(kRallySeconds);
    const std::optional<double> seconds = typical_seconds([&] { return serve(deadline); });
    over_ = true;
    return seconds ? std::optional(*seconds / (2 * kExchanges)) : std::nullopt;
  }

 private:
  static constexpr int kExchanges = 50;

  bool serve(Deadline deadline) {
    for (int exchange = 0; exchange < kExchanges; ++exchange) {
      away_.store(true, std::memory_order_release);
      for (unsigned looks = 1; away_.load(std::memory_order_acquire); ++looks) {
        if (looks % 4096 == 0 && deadline.expired()) return false;
      }
    }
    return true;
  }

  void return_from(int cpu) {
    try {
      pin_this_thread(cpu);
    } catch (const Error&) {
      over_ = true;  // A launcher may confine each rank to CPUs of its own.
    }
    placed_.count_down();
    while (!over_.load(std::memory_order_relaxed)) {
      if (away_.load(std::memory_order_acquire)) away_.store(false, std::memory_order_release);
    }
  }

  // The flags lie two lines apart, since processors fetch lines in pairs.
  alignas(2 * kCacheLine) std::atomic<bool> away_{false};
  alignas(2 * kCacheLine) std::atomic<bool> over_{false};
  std::latch placed_{1};
};

/// On each host, this times a line's way from the first rank's CPU to the next one that the case
/// uses.
std::optional<double> time_line_crossing(Rank& rank) {
  const std::vector<int> cpus = rank.group.all_gather_values(rank.cpus.at(0));
  std::vector<std::size_t> neighbours;
  for (std::size_t other = 0; other < cpus.size(); ++other) {
    if (rank.shares_host_with(other)) neighbours.push_back(other);
  }
  const int home = cpus[neighbours.front()];
  const auto elsewhere =
      std::ranges::find_if(neighbours, [&](std::size_t other) { return cpus[other] != home; });
  if (rank.index() != neighbours.front()) {
    // In its next collective a rank may spin, on the CPU that the rally needs.
    std::this_thread::sleep_for(std::chrono::duration<double>(kRallySeconds));
    return std::nullopt;
  }
  const int away = elsewhere != neighbours.end() ? cpus[*elsewhere] : rank.cpus.back();
  return away != home ? Rally().time_crossing(away) : std::nullopt;
}

}  // namespace

std::map<std::string, double> time_reference_loads(Rank& rank) {
  std::map<std::string, double> loads;
  // Each role has its own key, or a slow core under an idle server would hide a fast one under its
  // client.
  loads[fmt::format("compute_role{}", rank.role)] = *typical_seconds(fill_the_core);
  // This comes last, so that no rank computes on a CPU that the rally needs.
  if (const auto seconds = time_line_crossing(rank)) loads["line_crossing"] = *seconds;
  return loads;
}

}  // namespace hetbench
