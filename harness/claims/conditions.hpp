#pragma once

#include <map>
#include <string>

#include "harness/claims/claim.hpp"
#include "harness/store/manifest.hpp"

/// Which records bear on a claim, and which of those may decide it.
namespace hetbench::harness {

bool is_case_of(const Quantity& quantity, const Benchmark& declaration, const Params& params);

/// The ports that a run's probes saw. What a probe lacks is unknown, and so meets no condition.
class ProbedLinks {
 public:
  struct Link {
    std::string layer;  ///< Empty if it is unknown.
    double rate = 0;    ///< 0 if it is unknown.
  };

  explicit ProbedLinks(const Manifest& manifest);
  /// `adapter` is NAME:PORT:GID. Null if no probe has it.
  [[nodiscard]] const Link* find(const std::string& host, const std::string& adapter) const;

 private:
  std::map<std::pair<std::string, std::string>, Link> links_;
};

/// Why this record's metric, in `unit`, cannot decide a claim with these needs. Empty if it can.
std::string objection_to(const Record& record, Unit unit, const Needs& needs,
                         const ProbedLinks& links);

/// How the record's other metrics show that it is not like the published case. Empty if it is.
std::string unlikeness_of(const Record& record, const Needs& needs);

}  // namespace hetbench::harness
