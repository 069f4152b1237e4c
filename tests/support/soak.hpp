#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

#include "core/pattern.hpp"
#include "tests/support/other_process.hpp"
#include "tests/support/sanitized.hpp"

/// What the soak tests have in common. The test's own process has no threads and no fabric, so that
/// it can start an OtherProcess at any time. It deals out faults, and checks what the others
/// report.
namespace hetbench::test::soak {

/// An object that the processes which are forked later share. It is never destroyed.
template <class T>
class Shared {
 public:
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  Pages pages_{sizeof(T), {.huge = false, .shareable = true}};
  T* object_ = new (pages_.data()) T();
};

/// A queue from one thread to another, for a Shared object. Either may be killed at any time, and
/// replaced.
template <class T, std::size_t Capacity>
class Queue {
 public:
  [[nodiscard]] std::size_t room() const { return Capacity - (tail_ - head_); }
  /// There must be room.
  void push(const T& item) {
    items_[tail_ % Capacity] = item;
    ++tail_;
  }
  std::optional<T> pop() {
    if (head_ == tail_) return std::nullopt;
    const T item = items_[head_ % Capacity];
    ++head_;
    return item;
  }

 private:
  std::atomic<std::size_t> head_ = 0;
  std::atomic<std::size_t> tail_ = 0;
  std::array<T, Capacity> items_{};
};

enum class Fault : std::uint8_t { kKill, kStop, kLoseLogCopy, kStepClock };

/// Deals out faults in rounds, each of which has every kind once. HETBENCH_SOAK_SECONDS says for
/// how long it starts further rounds after the least number, and HETBENCH_SOAK_SEED chooses them.
class FaultSchedule {
 public:
  FaultSchedule(std::vector<Fault> kinds, std::size_t least_rounds)
      : kinds_(std::move(kinds)), least_rounds_(least_rounds) {}

  /// Returns the next round's faults, or none if the soak is over.
  std::vector<Fault> next_round() {
    if (rounds_ >= least_rounds_ && end_.expired()) return {};
    ++rounds_;
    for (std::size_t left = kinds_.size(); left > 1; --left)
      std::swap(kinds_[left - 1], kinds_[below(left)]);
    return kinds_;
  }
  /// These two draw the details of a fault, such as its victim and its length.
  std::uint64_t below(std::uint64_t bound) { return mix(seed_, ++draws_) % bound; }
  double between(double least, double most) {
    return least + (most - least) * static_cast<double>(below(1000)) / 1000;
  }

  [[nodiscard]] std::uint64_t seed() const { return seed_; }
  [[nodiscard]] std::size_t rounds() const { return rounds_; }

 private:
  static std::string setting(const char* name, const char* fallback) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : fallback;
  }

  std::vector<Fault> kinds_;
  std::size_t least_rounds_;
  std::uint64_t seed_ = std::stoull(setting("HETBENCH_SOAK_SEED", "1"));
  Deadline end_ = Deadline::after(std::stod(setting("HETBENCH_SOAK_SECONDS", "0")));
  std::uint64_t draws_ = 0;
  std::size_t rounds_ = 0;
};

/// Returns whether a child has ended of itself.
inline bool has_ended(const OtherProcess& process) {
  siginfo_t info{};
  waitid(P_PID, process.pid(), &info, WEXITED | WNOHANG | WNOWAIT);
  return info.si_pid != 0;
}

/// Watches a process that is never killed. Sample it after each round, when all is whole again.
class MemoryWatch {
 public:
  void sample(pid_t pid) {
    const std::string folder = fmt::format("/proc/{}/", pid);
    const std::string pages = read_setting(folder + "statm");
    samples_.push_back({std::stol(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE),
                        std::ranges::count(read_setting(folder + "maps"), '\n'),
                        std::distance(std::filesystem::directory_iterator(folder + "fd"), {})});
  }

  /// Says what has grown, from the most in the first half of the samples to the least in the last
  /// quarter. The resident bytes may grow by `slack`, for pages that are touched late.
  [[nodiscard]] std::optional<std::string> growth(std::size_t slack) const {
    if (samples_.size() < 2) return "there are too few samples to tell";
    const std::array<const char*, 3> names = {"resident bytes", "mappings", "descriptors"};
    const Sample allowed = {static_cast<std::int64_t>(slack), 16, 0};
    const std::span early = std::span(samples_).first(samples_.size() / 2);
    const std::span late = std::span(samples_).last((samples_.size() + 3) / 4);
    // The sanitizers map memory of their own, and hold on to what is freed.
    for (std::size_t kind = kSanitized ? 2 : 0; kind < names.size(); ++kind) {
      const auto of_kind = [kind](const Sample& sample) { return sample[kind]; };
      const std::int64_t before = of_kind(std::ranges::max(early, {}, of_kind));
      const std::int64_t after = of_kind(std::ranges::min(late, {}, of_kind));
      if (after > before + allowed[kind])
        return fmt::format("its {} have grown from {} to {}", names[kind], before, after);
    }
    return std::nullopt;
  }
  [[nodiscard]] std::string summary() const {
    return fmt::format("resident {} to {} KiB", samples_.at(0)[0] / 1024,
                       samples_.back()[0] / 1024);
  }

 private:
  using Sample = std::array<std::int64_t, 3>;

  std::vector<Sample> samples_;
};

}  // namespace hetbench::test::soak
