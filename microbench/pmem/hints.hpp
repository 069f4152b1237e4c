#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

/// The nine hints of "Characterizing and Optimizing Remote Persistent Memory with RDMA and NVM"
/// (ATC'21), each as two settings of the knobs of pmem/remote_write.
namespace hetbench::microbench::nvm {

struct Hint {
  std::string name;
  std::string alias;
  std::string change;  ///< What to do, as an order.
  std::string needs;   ///< Hardware, beyond persistent memory and an adapter.
  Params load;         ///< For the knobs that are left at auto.
  Params ignored;      ///< The knobs of follow=false, whatever they are set to.
  Params followed;     ///< The same knobs, for follow=true.
};

/// In the order of their numbers.
const std::vector<Hint>& hints();

/// For Benchmark::reconcile. Gives the hint its name, releases the knobs that it sets itself, and
/// fills in `side`, `size` and `threads`. The others stay at auto, so that the two cases of an
/// experiment differ in `follow` alone, which is what pairs them in tables, figures and advice.
std::optional<std::string> reconcile_hint(Params& params);

/// With a value for every knob that a hint can set.
Params with_knobs_resolved(Params params);

/// For Benchmark::findings: a line for each hint, if any was measured.
std::vector<std::string> advise(std::span<const Point> points);

}  // namespace hetbench::microbench::nvm
