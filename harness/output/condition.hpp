#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/store/manifest.hpp"

namespace hetbench::harness::output {

/// Holds one KEY=VALUES of a filter. A record meets it if it has any of the values. The words are
/// those of `where` in a figure file, which plots/paper reads.
class Condition {
 public:
  /// The manifest must outlive this.
  Condition(const store::Manifest& manifest, std::string key, const std::string& values);

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool holds(const store::Record& record) const;

  /// Does the same, and remembers what the record has and which values it matched. Throws
  /// InputError for a host list that cannot be read.
  bool examine(const store::Record& record);
  /// Throws InputError if a value has matched no record that was examined. `among` says which
  /// records those were.
  void require_matches(const std::string& among) const;

 private:
  /// Holds one of the values, as the parameter of one benchmark reads it.
  struct Wanted {
    std::set<Value> values;
    std::optional<std::pair<double, double>> range;
  };
  struct Reading {
    Parameter parameter;
    Params implied;
    std::vector<Wanted> wanted;  ///< There is one for each of `texts_`.
  };

  [[nodiscard]] Wanted read(const Parameter& parameter, const std::string& text) const;
  [[nodiscard]] const Reading& reading_for(const std::string& benchmark) const;
  [[nodiscard]] std::vector<Value> values_in(const store::Record& record) const;
  [[nodiscard]] bool matches(const Reading& reading, std::size_t index, const Value& value) const;

  const store::Manifest* manifest_;
  std::string key_;
  std::string whole_;
  std::vector<std::string> texts_;
  mutable std::map<std::string, Reading> readings_;  ///< This is a cache, by benchmark.

  std::vector<bool> matched_;
  std::map<Value, std::string> seen_;  ///< Maps each value of the key to how it is written.
  std::set<std::string> other_keys_;
};

}  // namespace hetbench::harness::output
