#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/units.hpp"

namespace hetbench {

/// A parameter's value in base units.
using Value = std::variant<bool, std::int64_t, double, std::string>;

/// Holds a whole number as an integer, since JSON does not tell 1.0 from 1.
Value canonical(Value value);

/// The values of one case, sorted by name. Reading a name that is absent, or as the wrong type,
/// throws.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  Params() = default;
  Params(std::initializer_list<Entry> entries);

  void set(std::string_view name, Value value);
  void erase(std::string_view name);
  [[nodiscard]] const Value* find(std::string_view name) const;

  [[nodiscard]] std::size_t count(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const;
  /// For a numeric parameter that may hold a word such as "auto": absent if it does.
  [[nodiscard]] std::optional<std::size_t> optional_count(std::string_view name) const;

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  void reserve(std::size_t entries) { entries_.reserve(entries); }

  bool operator==(const Params&) const = default;
  bool operator<(const Params& other) const { return entries_ < other.entries_; }

 private:
  template <class T>
  const T& get(std::string_view name) const;

  std::vector<Entry> entries_;
};

enum class ParameterType { kCount, kSize, kTime, kRate, kFlag, kChoice, kText, kNumber, kPath };
inline constexpr std::array<std::string_view, 9> kParameterTypeNames = {
    "count", "size", "time", "rate", "flag", "choice", "text", "number", "path"};

/// Cases that agree on every set-up parameter share one set of processes.
enum class Phase { kSetup, kMeasurement };

struct Parameter {
  std::string name;
  ParameterType type = ParameterType::kCount;
  std::string fallback;  ///< The default, written as on the command line. It may be a sweep.
  double min = 0;
  double max = 0;
  std::vector<std::string> words;  ///< The choices, or the words allowed beside numbers or paths.
  Phase phase = Phase::kMeasurement;
  std::string help;
  bool written = false;  ///< True for a path that the benchmark writes to. Any other is an input.

  /// Absent for parameters that are not numeric.
  [[nodiscard]] std::optional<Unit> unit() const;
  /// Reads a sweep such as "8,64..1MiB", without repeats. Throws InputError.
  [[nodiscard]] std::vector<Value> parse(std::string_view text) const;
  /// The inverse of parse() for one value.
  [[nodiscard]] std::string format(const Value& value) const;
  /// "1B to 1GiB, auto"
  [[nodiscard]] std::string allowed() const;
};

std::string_view to_string(ParameterType type);

}  // namespace hetbench
