#pragma once

#include <string>
#include <vector>

#include "harness/compare/samples.hpp"

namespace hetbench::harness {

/// It points into the two runs.
struct Matching {
  using Entries = std::vector<const RunSamples::Entry*>;
  struct Pair {
    const RunSamples::Entry* base;
    const RunSamples::Entry* fresh;

    /// Of an imported case and one of ours, ours, which has more parameters.
    [[nodiscard]] const CaseKey& key() const;
  };

  std::vector<Pair> pairs;  ///< In order of key.
  Entries only_base;
  Entries only_fresh;
};

/// Cases match on benchmark and parameters. An imported case without an equal matches every case
/// that agrees with all the parameters that it has.
Matching match_cases(const RunSamples& base, const RunSamples& fresh);

/// Sentences on the parameters that keep the leftover cases of a benchmark apart.
std::vector<std::string> explain_mismatch(const RunSamples& base, const RunSamples& fresh,
                                          const Matching& matching);

}  // namespace hetbench::harness
