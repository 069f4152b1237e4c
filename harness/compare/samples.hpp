#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/store/summary.hpp"

namespace hetbench::harness {

/// The successful repetitions of a case on one set of back ends.
struct Sample {
  Backends backends;
  Fidelity fidelity = Fidelity::kSoftware;
  bool oversubscribed = false;
  std::size_t repetitions = 0;
  std::vector<Series> metrics;
  /// The seconds of each reference load, for each repetition that timed it.
  std::map<std::string, std::vector<double>> loads;
  Fingerprints inputs;

  [[nodiscard]] const Series* find(std::string_view name) const;
  /// "software (fabric=shm)"
  [[nodiscard]] std::string origin() const;
};

struct CaseSamples {
  std::vector<Sample> samples;
  bool imported = false;
  /// What else the logs of its imported records said. The cases of one log share theirs.
  std::set<std::shared_ptr<const Params>> contexts;
  Status status = Status::kOk;  ///< The worst of its repetitions.
  std::string reason;

  /// "failed: REASON", "skipped: REASON", "not run", or empty if every record is good.
  [[nodiscard]] std::string trouble() const;
};

/// What a comparison needs of a run.
struct RunSamples {
  using Entry = std::pair<const CaseKey, CaseSamples>;

  std::filesystem::path path;
  Manifest manifest;
  std::map<CaseKey, CaseSamples> cases;
  std::map<std::string, std::set<std::string>> adapters;  ///< Those used, by host.
  std::set<std::string> sources;                          ///< Of imported records.
  std::size_t records = 0;
  std::size_t planned_records = 0;

  void add(const Record& record);
  /// "verb=read size=64B", without the parameters that are background.
  [[nodiscard]] std::string describe(const CaseKey& key) const;
  /// Takes these parameters out of every case. Throws InputError if two cases become one.
  void ignore(std::span<const std::string> names);
};

RunSamples read_samples(const std::filesystem::path& run);

}  // namespace hetbench::harness
