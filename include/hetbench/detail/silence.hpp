#pragma once

#include <algorithm>

namespace hetbench::detail {

/// Times how long a peer has owed an answer. One gap between two looks counts for at most a quarter
/// of the limit, so that a process which was itself stopped does not blame its peers.
class Silence {
 public:
  /// Call it when the peer has answered, or owes nothing.
  void end() { *this = {}; }
  /// Call it after a poll that brought nothing. `now` is monotonic_seconds().
  bool exceeds(double limit, double now) {
    if (looked_at_ > 0) seconds_ += std::min(now - looked_at_, limit / 4);
    looked_at_ = now;
    return seconds_ > limit;
  }

 private:
  double looked_at_ = 0;
  double seconds_ = 0;
};

}  // namespace hetbench::detail
