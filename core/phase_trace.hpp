#pragma once

#include <vector>

#include <hetbench/breakdown.hpp>
#include <hetbench/clock.hpp>

namespace hetbench::detail {

/// The time that one traced operation has spent in each phase so far.
class PhaseTrace {
 public:
  struct Stay {
    const TimedPhase* phase = nullptr;
    Ticks ticks = 0;
    std::uint64_t marks = 0;  ///< The ticks include the cost of this many marks.
  };

  /// Forgets the last operation, and starts one that has been in `phase` since `since`.
  void begin(const TimedPhase& phase, Ticks since) {
    stays_.assign(1, {&phase});
    current_ = 0;
    since_ = since;
  }
  /// Marks a phase that began at a time which the caller has read anyway.
  void enter_at(const TimedPhase& phase, Ticks now) {
    end_at(now);
    for (current_ = 0; current_ < stays_.size(); ++current_) {
      if (stays_[current_].phase == &phase) return;
    }
    stays_.push_back({&phase});
  }
  void enter(const TimedPhase& phase) {
    if (stays_[current_].phase == &phase) return;
    enter_at(phase, clock_.now());
    ++stays_[current_].marks;
  }
  void end_at(Ticks now) {
    // The last mark may have been another core's, whose clock can be a few ticks ahead.
    if (now < since_) return;
    stays_[current_].ticks += now - since_;
    since_ = now;
  }

  [[nodiscard]] const std::vector<Stay>& stays() const { return stays_; }

 private:
  Clock clock_ = Clock::get();
  Ticks since_ = 0;
  std::size_t current_ = 0;
  std::vector<Stay> stays_;
};

}  // namespace hetbench::detail
