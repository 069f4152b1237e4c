#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <hetbench/units.hpp>

#include "hardware/gpu_state/state.hpp"
#include "harness/plan/plan.hpp"

namespace hetbench::harness::store {

inline constexpr int kFormatVersion = 1;

enum class Status { kOk, kSkipped, kFailed };
inline constexpr std::array<std::string_view, 3> kStatusNames = {"ok", "skipped", "failed"};

inline std::string_view to_string(Status status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

struct Measurement {
  std::string name;
  double value = 0;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  /// If the value is a percentile of only a few steps of the clock, this is one step in seconds.
  double step = 0;
};

/// Maps the name of each input file to the fingerprint of its content.
using Fingerprints = std::map<std::string, std::string>;

using Backends = std::map<std::string, std::string>;

/// A record of --profile has a back end of this kind, so it is never pooled with one that has none.
inline constexpr const char* kProfiler = "profiler";

/// Returns text such as "fabric=shm htm=rtm".
std::string describe(const Backends& backends);

struct RankRecord {
  std::string host;
  int pid = 0;
  std::string role;
  std::vector<int> cores;
  std::string adapter;
  std::string gpu;
  std::optional<int> numa;  ///< This is the NUMA node of its first core.
  /// This is how far its farthest adapter is from its GPU, or without one from its cores.
  std::string distance;
  std::map<std::string, std::string> details;
  std::vector<Measurement> metrics;
  /// These say how much the counters of the rank's ports rose.
  std::map<std::string, std::uint64_t> counters;
  std::string log;
  std::string profile;  ///< This names its file of `perf record` within the run.
};

struct StoredTimeline : Timeline {
  Unit unit = Unit::kOne;
};

/// Holds one line of records.jsonl.
struct Record : plan::CaseKey {
  std::size_t repetition = 0;
  Status status = Status::kOk;
  std::string reason;
  Backends backends;
  Fidelity fidelity = Fidelity::kSoftware;
  std::vector<Measurement> metrics;
  std::map<std::string, bool> checks;
  std::set<std::string> notes;
  bool oversubscribed = false;
  std::string time;
  double elapsed = 0;
  std::string build;
  std::string program;  ///< This is the fingerprint of the program that measured it.
  Fingerprints inputs;
  /// For a suite's command, these are its programs and the files that its words name.
  Fingerprints programs;
  std::string source;  ///< An imported record names here the program that it comes from.
  /// These are the seconds that the fixed reference loads took.
  std::map<std::string, double> reference;
  std::vector<RankRecord> ranks;
  /// With --counters=gpu, each GPU of the hosts has one, even if a check failed.
  std::vector<gpu_state::Load> gpu_loads;
  std::map<std::string, Histogram> histograms;
  std::map<std::string, StoredTimeline> timelines;
  std::map<std::string, Table> tables;

  void skip(std::string why) {
    status = Status::kSkipped;
    reason = std::move(why);
  }
  void fail(std::string why) {
    status = Status::kFailed;
    reason = std::move(why);
  }
};

/// Returns the record as a line of records.jsonl, with its newline.
std::string to_line(const Record& record);

/// Streams a file of records to `visit`, each with its line. Histograms, timelines and tables stay
/// unread, and of a rank all but its host, adapter, counters, log and profile. Warns of a torn last
/// line; throws InputError for other damage.
void read_records(const std::filesystem::path& file,
                  const std::function<void(Record&, std::string_view line)>& visit);

/// Returns the time in the form "2026-01-31T12:00:00Z".
std::string utc_now();

}  // namespace hetbench::harness::store
