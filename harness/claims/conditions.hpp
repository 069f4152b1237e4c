#pragma once

#include <map>
#include <string>

#include "harness/claims/claim.hpp"
#include "harness/store/manifest.hpp"

/// These functions decide which records bear on a claim, and which of those may decide it.
namespace hetbench::harness::claims {

bool is_case_of(const Quantity& quantity, const Benchmark& declaration, const Params& params);

/// Holds the ports that a run's probes saw. What a probe lacks is unknown, and so meets no
/// condition.
class ProbedLinks {
 public:
  struct Link {
    std::string layer;  ///< The layer is empty if it is unknown.
    double rate = 0;    ///< The rate is 0 if it is unknown.
  };

  explicit ProbedLinks(const store::Manifest& manifest);
  /// `adapter` has the form NAME:PORT:GID. Returns null if no probe has it.
  [[nodiscard]] const Link* find(const std::string& host, const std::string& adapter) const;

 private:
  std::map<std::pair<std::string, std::string>, Link> links_;
};

/// Says why this record's metric, in `unit`, cannot decide a claim with these needs. The text is
/// empty if it can.
std::string objection_to(const store::Record& record, Unit unit, const Needs& needs,
                         const ProbedLinks& links);

/// Says how the record's other metrics differ from the published case. The text is empty if they do
/// not.
std::string mismatch_with_paper(const store::Record& record, const Needs& needs);

}  // namespace hetbench::harness::claims
