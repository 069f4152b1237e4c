#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "harness/plan/suite.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness {

/// A metric of the cases that have these settings, and the default for most other parameters.
struct Quantity {
  std::string benchmark;
  std::string metric;
  std::vector<Setting> settings;  ///< Of several values any will do, and a command takes the first.
  std::vector<std::string> any;   ///< Parameters that may have any value.
  std::string output_of;          ///< The other tool that measures it, if it is imported.
  std::string origin;
};

/// A rival in the place of the claim's subject. If it meets the claim too, the claim tests nothing.
struct Control {
  std::string name;                  ///< The settings that make it: "method=evict".
  std::vector<Quantity> quantities;  ///< The claim's, with those settings.
};

struct Range {
  double low = 0;
  double high = 0;
};

/// What a record must have been measured on to decide a claim.
struct Needs {
  bool hardware = true;
  std::size_t hosts = 1;
  Backends backends;
  std::string adapter;  ///< A shell pattern for the device's name.
  std::string link_layer;
  double link_rate = 0;
  /// Other metrics of the record, and where they must lie for it to be like the published case.
  std::map<std::string, Range> metrics;
};

enum class Expectation { kAbout, kAtLeast, kAtMost };
inline constexpr std::array<std::string_view, 3> kExpectationNames = {"about", "at_least",
                                                                      "at_most"};

struct Claim {
  std::string system;
  std::string name;
  std::string statement;
  std::string source;
  std::string hardware;  ///< What the published value was measured on.
  double published = 0;
  Unit unit = Unit::kOne;
  Expectation expect = Expectation::kAbout;
  double tolerance = 0;  ///< As a share of the published value.
  Needs needs;
  std::vector<Quantity> quantities;  ///< One, or the numerator and the denominator of a ratio.
  std::vector<Control> controls;
  std::string not_comparable;  ///< If it is not empty, why no run of ours can decide the claim.

  /// The values that meet it. One end is infinite unless it expects `about`.
  [[nodiscard]] Range accepted() const;
  [[nodiscard]] bool is_met_by(double measured) const;
  /// What measures it and its controls, for a POSIX shell.
  [[nodiscard]] std::string command() const;
};

/// Those under results/claims.
const std::vector<Claim>& builtin_claims();
/// Throws InputError with file and line.
std::vector<Claim> read_claims(const std::string& path);
/// Throws InputError if the claim names a parameter, value or metric that its benchmark lacks.
void check_quantity(const Quantity& quantity, const Needs& needs, const Benchmark& declaration);

}  // namespace hetbench::harness
