#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

/// These are the nine hints of "Characterizing and Optimizing Remote Persistent Memory with RDMA
/// and NVM" (ATC'21). Each is an experiment with two settings of the knobs of pmem/remote_write.
namespace hetbench::microbench {

struct Hint {
  std::string name;
  std::string alias;
  std::string change;  ///< This says what to do, in the imperative.
  std::string needs;   ///< This is the hardware that it needs besides the memory and an adapter.
  Params load;         ///< These values fill the knobs that the user left at auto.
  Params ignored;      ///< These are the knobs with follow=false. They override the user's.
  Params followed;     ///< These are the same knobs with follow=true.
};

/// Returns the hints in the order of their numbers, H1 to H9.
const std::vector<Hint>& hints();

/// Call this in Benchmark::reconcile. It replaces an alias by the hint's name, resets the knobs
/// that the hint sets itself, and fills in `side`, `size` and `threads`. The others stay at auto,
/// so that the two cases of an experiment differ in `follow` alone, which is what pairs them in
/// tables, figures and advice.
std::optional<std::string> reconcile_hint(Params& params);

/// Returns the parameters with a value for every knob that a hint can set.
Params with_knobs_resolved(Params params);

/// Serves as Benchmark::findings. If any hint was measured, it returns a line for each of the nine.
std::vector<std::string> advise(std::span<const Point> points);

}  // namespace hetbench::microbench
