#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <hetbench/units.hpp>

namespace hetbench {

/// A parameter's value in base units.
using Value = std::variant<bool, std::int64_t, double, std::string>;

/// Holds a whole number as an integer, since JSON does not tell 1.0 from 1.
Value canonical(Value value);

enum class ParameterType { kCount, kSize, kTime, kRate, kFlag, kChoice, kText, kNumber, kPath };

namespace param {
template <ParameterType kType, class T>
struct Handle;
}

/// The values of one case, sorted by name. Read one through the handle that declares it, as
/// `params[kDepth]`. Every read throws Error if the parameter is absent or has another type. A
/// fixture's constructor is given the set-up parameters only.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  Params() = default;
  Params(std::initializer_list<Entry> entries);

  template <ParameterType kType, class T>
  [[nodiscard]] T operator[](const param::Handle<kType, T>& handle) const;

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

/// Typed parameters. A handle is a constant that declares a parameter, with its default, range and
/// help. It goes into Benchmark::parameters, and reads the value from Params with the right type:
///
///     constexpr param::Count kDepth{.name = "depth", .fallback = "8", .min = 1, .max = 1024,
///                                   .help = "Requests in flight"};
///     const std::size_t depth = params[kDepth];
namespace param {

/// The words that a parameter accepts, from a list in braces or from an array of an enum's names.
class Words {
 public:
  constexpr Words() = default;
  constexpr Words(std::span<const std::string_view> words) : size_(words.size()) {
    if (size_ > words_.size()) throw std::length_error("a handle holds up to 24 words");
    std::copy(words.begin(), words.end(), words_.begin());
  }
  constexpr Words(std::initializer_list<std::string_view> words)
      : Words(std::span(words.begin(), words.size())) {}
  template <std::size_t kSize>
  constexpr Words(const std::array<std::string_view, kSize>& words)
      : Words(std::span<const std::string_view>(words)) {}

  [[nodiscard]] constexpr const std::string_view* begin() const { return words_.data(); }
  [[nodiscard]] constexpr const std::string_view* end() const { return words_.data() + size_; }
  /// The place of `word` in the list. Throws Error if it is not there.
  [[nodiscard]] std::size_t position_of(std::string_view word) const;

 private:
  std::array<std::string_view, 24> words_{};
  std::size_t size_ = 0;
};

/// Use it through the aliases below. Its fields mean what those of Parameter do.
template <ParameterType kType, class T>
struct Handle {
  /// True if the parameter holds either a number or a word.
  static constexpr bool kOrWord = requires(T value) { value.has_value(); };

  std::string_view name;
  std::string_view fallback;
  double min = 0;
  double max = 0;
  Words words = kOrWord ? Words{"auto"} : Words{};
  Phase phase = Phase::kMeasurement;
  std::string_view help;
  bool written = false;

  /// The same parameter, for a benchmark that wants another default.
  [[nodiscard]] constexpr Handle with_default(std::string_view text) const {
    Handle changed = *this;
    changed.fallback = text;
    return changed;
  }
  /// The same parameter, for a benchmark in which it needs other words of help.
  [[nodiscard]] constexpr Handle with_help(std::string_view text) const {
    Handle changed = *this;
    changed.help = text;
    return changed;
  }

  operator Parameter() const {
    return {std::string(name),
            kType,
            std::string(fallback),
            min,
            max,
            {words.begin(), words.end()},
            phase,
            std::string(help),
            written};
  }
};

using Count = Handle<ParameterType::kCount, std::size_t>;
using Size = Handle<ParameterType::kSize, std::size_t>;  ///< In bytes.
using Time = Handle<ParameterType::kTime, double>;       ///< In seconds.
using Rate = Handle<ParameterType::kRate, double>;       ///< In bytes per second.
using Number = Handle<ParameterType::kNumber, double>;
using Flag = Handle<ParameterType::kFlag, bool>;
using Text = Handle<ParameterType::kText, std::string>;
using Path = Handle<ParameterType::kPath, std::string>;
/// One of `words`. With an enum for T, the words are its enumerators' names, in their order.
template <class T = std::string>
using Choice = Handle<ParameterType::kChoice, T>;

/// These hold a number or one of `words`, which is "auto" unless you list others. They read as
/// empty if they hold a word, and Params::text() then says which.
using CountOrWord = Handle<ParameterType::kCount, std::optional<std::size_t>>;
using SizeOrWord = Handle<ParameterType::kSize, std::optional<std::size_t>>;
using TimeOrWord = Handle<ParameterType::kTime, std::optional<double>>;
using NumberOrWord = Handle<ParameterType::kNumber, std::optional<double>>;

}  // namespace param

template <ParameterType kType, class T>
T Params::operator[](const param::Handle<kType, T>& handle) const {
  if constexpr (std::is_same_v<T, bool>) {
    return flag(handle.name);
  } else if constexpr (std::is_same_v<T, std::size_t>) {
    return count(handle.name);
  } else if constexpr (std::is_same_v<T, double>) {
    return number(handle.name);
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(handle.words.position_of(text(handle.name)));
  } else if constexpr (std::is_same_v<T, std::optional<std::size_t>>) {
    return optional_count(handle.name);
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    if (std::get_if<std::string>(find(handle.name)) != nullptr) return std::nullopt;
    return number(handle.name);
  } else {
    return text(handle.name);
  }
}

}  // namespace hetbench
