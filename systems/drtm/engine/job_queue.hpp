#pragma once

#include <vector>

#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm {

/// Jobs in the order of their arrival. A std::deque would allocate memory for each of them.
class JobQueue {
 public:
  [[nodiscard]] bool empty() const { return first_ == jobs_.size(); }
  [[nodiscard]] const Job& front() const { return jobs_[first_]; }
  void push_back(const Job& job) { jobs_.push_back(job); }
  void pop_front() {
    if (2 * ++first_ < jobs_.size()) return;
    jobs_.erase(jobs_.begin(), jobs_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
  }

 private:
  std::vector<Job> jobs_;
  std::size_t first_ = 0;
};

}  // namespace hetbench::drtm
