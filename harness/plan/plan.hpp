#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

#include "harness/plan/until.hpp"

namespace hetbench::harness::plan {

inline constexpr std::size_t kMaxCases = 20000;
inline constexpr std::size_t kDefaultRepetitions = 6;

/// Two records with equal keys are measurements of the same thing.
struct CaseKey {
  std::string benchmark;
  Params params;

  bool operator==(const CaseKey&) const = default;
  bool operator<(const CaseKey& other) const {
    return benchmark != other.benchmark ? benchmark < other.benchmark : params < other.params;
  }
};

struct Case : CaseKey {
  double timeout = 0;        ///< The timeout is no part of the key, so that a retry may raise it.
  std::optional<Stop> stop;  ///< With --until, a case gets this once it needs no more repetitions.
};

/// Holds a suite's [[command]] as a run stores it, and as the ranks are sent it.
struct CommandSource {
  std::string file;    ///< This is the suite's absolute path. It is empty for a built-in suite.
  std::string folder;  ///< Relative paths start here.
  std::string text;    ///< This is its table, in TOML.
};

struct Plan {
  std::size_t repetitions = kDefaultRepetitions;  ///< With `until`, this is the limit.
  std::optional<Until> until;
  std::vector<Case> cases;
  std::string each;  ///< This names what --each has fanned the cases out over, if anything.
  std::set<std::string> remarks;      ///< These tell of cases that were corrected or left out.
  std::vector<std::string> counters;  ///< These tools are sampled for --counters.
  bool profile = false;               ///< Every record is measured under `perf record`.
  std::map<std::string, CommandSource> commands;  ///< The key is the benchmark's name.
  std::map<std::string, std::string> suites;      ///< This is each suite's text, by file name.

  /// Returns how many records a case is to have. Until it has stopped, that is the most it may get.
  [[nodiscard]] std::size_t repetitions_of(const std::optional<Stop>& stop) const {
    return stop ? stop->repetitions : repetitions;
  }
  [[nodiscard]] std::size_t records() const;
};

struct PlanRequest {
  std::vector<std::string> targets;
  std::vector<std::string> settings;  ///< Each has the form KEY=VALUES.
  std::optional<std::size_t> repetitions;
  UntilRequest until;
};

/// Expands and validates everything, before any work. Throws InputError.
Plan make_plan(const Catalog& catalog, const PlanRequest& request);

/// Returns the benchmarks that `hetbench run` would take the target for. Throws InputError.
std::vector<Benchmark> benchmarks_of(const Catalog& catalog, const std::string& target);

/// Throws InputError if the ranks, on these hosts, need more bytes than one of them has available.
void require_memory(const Benchmark& benchmark, const Params& params,
                    const std::vector<std::string>& hosts,
                    const std::map<std::string, std::uint64_t>& available);

/// Returns the case's `duration`, or 0 for a command that takes none.
double timed_seconds(const Params& params);

/// Estimates the time of a case that runs alone, set-up included.
double estimate_seconds(const Benchmark& benchmark, const Params& params);

/// Takes `timeout` out of the parameters, and returns it in seconds. Throws InputError.
double resolve_timeout(const Benchmark& benchmark, Params& params);

/// Returns how long ranks wait for each other. It is short of the timeout, so that a rank which can
/// name the peer that it waited for does so before the harness gives up.
double rank_timeout(double timeout);

}  // namespace hetbench::harness::plan
