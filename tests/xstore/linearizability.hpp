#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace hetbench::test {

/// One operation on one key. Values are numbers that are written once each; 0 is absence.
struct Observed {
  enum class Kind { kRead, kInsert, kUpdate, kErase };

  /// Whether it can take effect on this state, which it then changes.
  bool apply(std::uint64_t& state) const {
    if (kind == Kind::kRead) return state == value;
    const bool would_succeed = (state == 0) == (kind == Kind::kInsert);
    if (is_answered && succeeded != would_succeed) return false;
    if (would_succeed) state = kind == Kind::kErase ? 0 : value;
    return true;
  }

  Kind kind = Kind::kRead;
  std::uint64_t value = 0;
  bool succeeded = true;
  std::uint64_t start = 0;  ///< On one clock that never gives the same time twice.
  std::uint64_t end = 0;
  /// A write without an answer may have had any outcome. Let it end after all else.
  bool is_answered = true;
};

/// Follows every state that the key can be in, with the running steps that have taken effect.
inline bool is_linearizable(const std::vector<Observed>& steps, std::uint64_t initial) {
  std::vector<std::pair<std::uint64_t, std::size_t>> events;
  for (std::size_t i = 0; i < steps.size(); ++i)
    events.insert(events.end(), {{steps[i].start, i}, {steps[i].end, i}});
  std::ranges::sort(events);
  using World = std::pair<std::uint64_t, std::set<std::size_t>>;
  std::set<World> worlds = {{initial, {}}};
  std::set<std::size_t> running;
  for (const auto& [time, index] : events) {
    if (running.insert(index).second) continue;
    std::vector<World> open(worlds.begin(), worlds.end());
    std::set<World> seen = std::exchange(worlds, {});
    while (!open.empty()) {
      World world = std::move(open.back());
      open.pop_back();
      if (world.second.erase(index) > 0) {
        worlds.insert(world);
        continue;
      }
      for (const std::size_t next : running) {
        World after = world;
        if (after.second.insert(next).second && steps[next].apply(after.first) &&
            seen.insert(after).second)
          open.push_back(after);
      }
    }
    running.erase(index);
  }
  return !worlds.empty();
}

}  // namespace hetbench::test
