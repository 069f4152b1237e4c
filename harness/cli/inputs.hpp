#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/store/manifest.hpp"

namespace hetbench::harness {

/// The files that cases read. A case holds only their names, so without their fingerprints two
/// different workloads would pass for repetitions. Its methods may be called from several threads.
class InputFiles {
 public:
  explicit InputFiles(const Catalog& catalog) : catalog_(catalog) {}

  /// The files that a case's path parameters name, and those that they name in turn. It gives the
  /// same list ever after, even if a file goes.
  std::vector<std::string> names_of(const CaseKey& key);
  std::set<std::string> names_of(const Plan& plan);

  /// Throws InputError if a file cannot be read.
  Fingerprints fingerprints_of(const Plan& plan);

  /// "w.properties has changed", for the first file that no longer has its fingerprint.
  std::optional<std::string> first_change(const Fingerprints& expected);

 private:
  struct Reading {
    std::array<std::int64_t, 5> status;  ///< What of `stat` any change to the file would alter.
    std::string fingerprint;
  };

  /// Absent, with errno set, if the file cannot be read. It is read again only after a change.
  std::optional<std::string> current_fingerprint(const std::string& name);

  const Catalog& catalog_;
  std::mutex mutex_;
  std::map<CaseKey, std::vector<std::string>> names_;  ///< By benchmark and path parameters.
  std::map<std::string, Reading> readings_;
};

}  // namespace hetbench::harness
