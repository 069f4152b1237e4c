#include "microbench/htm/search.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::microbench {
namespace {

class CapacitySearch {
 public:
  CapacitySearch(const RegionAttempt& attempt, const SearchOptions& options)
      : attempt_(attempt),
        options_(options),
        needed_(static_cast<std::size_t>(
            std::ceil(options.threshold * static_cast<double>(options.trials)))) {}

  Capacity run() {
    // A burst of interrupts can fail a footprint that fits, and bisection would never look there
    // again. So the bound that it ends on must fail a second time.
    constexpr int kRounds = 4;
    for (int round = 1;; ++round) {
      const std::size_t too_many = bisect(double_until_too_many());
      found_.at_limit = too_many > options_.max_lines;
      if (found_.at_limit || round == kRounds || !fits(too_many)) return found_;
    }
  }

 private:
  /// Stops as soon as the remaining trials could not change the answer.
  bool fits(std::size_t lines) {
    htm::AbortCounts counts;
    while (counts.commits() < needed_ && counts.aborts() <= options_.trials - needed_) {
      counts.record(attempt_(lines));
    }
    found_.attempts += counts.attempts;
    if (counts.commits() < needed_) {
      found_.beyond = counts;
      return false;
    }
    found_.lines = lines;
    return true;
  }

  std::size_t double_until_too_many() {
    while (found_.lines < options_.max_lines) {
      const std::size_t next = std::clamp<std::size_t>(2 * found_.lines, 1, options_.max_lines);
      if (!fits(next)) return next;
    }
    return options_.max_lines + 1;
  }

  std::size_t bisect(std::size_t too_many) {
    while (too_many - found_.lines > std::max<std::size_t>(1, found_.lines / 1024)) {
      const std::size_t middle = found_.lines + (too_many - found_.lines) / 2;
      if (!fits(middle)) too_many = middle;
    }
    return too_many;
  }

  const RegionAttempt& attempt_;
  SearchOptions options_;
  std::size_t needed_;
  Capacity found_;
};

}  // namespace

Capacity find_capacity(const RegionAttempt& attempt, const SearchOptions& options) {
  return CapacitySearch(attempt, options).run();
}

}  // namespace hetbench::microbench
