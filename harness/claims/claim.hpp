#pragma once

#include <array>
#include <string>
#include <vector>

#include "harness/plan/suite.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::claims {

/// A quantity is a metric of the cases that have these settings, and the default for most other
/// parameters.
struct Quantity {
  std::string benchmark;
  std::string metric;
  /// Where a setting has several values any will do, and a suggested command takes the first.
  std::vector<plan::Setting> settings;
  std::vector<std::string> any;  ///< These parameters may have any value.
  std::string output_of;  ///< For an imported quantity, this names the tool that measures it.
  std::string origin;
};

/// A control is a rival in the place of the claim's subject. If it meets the claim too, the claim
/// tests nothing.
struct Control {
  std::string name;  ///< The name is the settings that make the control, such as "method=evict".
  std::vector<Quantity> quantities;  ///< These are the claim's quantities with those settings.
};

struct Range {
  double low = 0;
  double high = 0;
};

/// Says what a record must have been measured on to decide a claim.
struct Needs {
  bool hardware = true;
  std::size_t hosts = 1;
  store::Backends backends;
  std::string adapter;  ///< This is a shell pattern for the device's name.
  std::string link_layer;
  double link_rate = 0;
  /// The record is like the published case only if these other metrics lie in their ranges.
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
  std::string hardware;  ///< This is what the published value was measured on.
  double published = 0;
  Unit unit = Unit::kOne;
  Expectation expect = Expectation::kAbout;
  double tolerance = 0;  ///< The tolerance is a share of the published value.
  Needs needs;
  /// There is one quantity, or the numerator and the denominator of a ratio.
  std::vector<Quantity> quantities;
  std::vector<Control> controls;
  /// If it is not empty, this says why no run of ours can decide the claim.
  std::string not_comparable;

  /// Returns the values that meet the claim. One end is infinite unless it expects `about`.
  [[nodiscard]] Range accepted() const;
  [[nodiscard]] bool is_met_by(double measured) const;
  /// Returns its own quantities, and then those of its controls.
  [[nodiscard]] std::vector<Quantity> all_quantities() const;
  /// Returns the command, for a POSIX shell, that measures the claim and its controls.
  [[nodiscard]] std::string command() const;
};

/// Returns the claims under results/claims.
const std::vector<Claim>& builtin_claims();
/// Returns the built-in claims of that system, or the one of that name. Throws InputError if there
/// is neither.
std::vector<Claim> builtin_claims_called(const std::string& name);
/// Throws InputError with file and line.
std::vector<Claim> read_claims(const std::string& path);
/// Throws InputError if the claim names a parameter, value or metric that its benchmark lacks.
void check_quantity(const Quantity& quantity, const Needs& needs, const Benchmark& declaration);

}  // namespace hetbench::harness::claims
