#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include <hetbench/error.hpp>
#include <hetbench/parameter.hpp>

#include "core/names.hpp"

namespace hetbench {
namespace {

bool is_whole(const Parameter& parameter) {
  return parameter.type == ParameterType::kCount || parameter.type == ParameterType::kSize;
}

/// Rounds to the 15 digits that tables show, so that a value copied from one names the same case.
double as_printed(double number) {
  const std::string digits = fmt::format("{:.15g}", number);
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

Value checked_number(const Parameter& parameter, long double number, std::string_view text) {
  const auto rounded = static_cast<double>(number);
  if (rounded < parameter.min || rounded > parameter.max) {
    throw InputError("'{}' is out of range: use {}", text, parameter.allowed());
  }
  if (!is_whole(parameter)) return canonical(as_printed(rounded));
  if (std::abs(number - std::round(number)) > 1e-6L) {
    throw InputError("'{}' is not a whole number", text);
  }
  return static_cast<std::int64_t>(std::round(number));
}

/// Says whether the parameter picks one of several numbered things, where doubling makes no sense.
/// It goes by the name, so that a suite's command and a stored run's declaration agree with ours.
bool is_index(const Parameter& parameter) {
  constexpr std::array<std::string_view, 9> kIndices = {
      "gpu",         "peer_gpu",   "row",           "column",       "numa",
      "memory_numa", "pkey_index", "service_level", "traffic_class"};
  return parameter.type == ParameterType::kCount &&
         std::ranges::count(kIndices, parameter.name) > 0;
}

std::vector<Value> every_index(const Parameter& parameter, long double first, long double last,
                               std::string_view text) {
  constexpr std::int64_t kMostIndices = 65536;
  const auto from = std::get<std::int64_t>(checked_number(parameter, first, text));
  const auto to = std::get<std::int64_t>(checked_number(parameter, last, text));
  if (to < from || to - from >= kMostIndices) {
    throw InputError("the range '{}' must rise, and have at most {} values", text, kMostIndices);
  }
  std::vector<Value> values;
  for (std::int64_t index = from; index <= to; ++index) values.emplace_back(index);
  return values;
}

std::vector<Value> parse_numbers(const Parameter& parameter, std::string_view text) {
  const Unit unit = *parameter.unit();
  const std::size_t dots = text.find("..");
  const long double first = parse_quantity(text.substr(0, dots), unit);
  if (dots == std::string_view::npos) return {checked_number(parameter, first, text)};

  // "1...8" would otherwise be read as 1 to 0.8.
  if (text.substr(dots).starts_with("...")) throw InputError("write '{}' with two dots", text);
  const long double last = parse_quantity(text.substr(dots + 2), unit);
  if (is_index(parameter)) return every_index(parameter, first, last, text);
  if (first < 1e-12L || last < first) {
    throw InputError(
        "the range '{}' doubles, so it must start above 0 and rise; list other values with "
        "commas, as in 0,1..8",
        text);
  }
  checked_number(parameter, last, text);
  std::vector<Value> values;
  for (int doublings = 0; std::ldexp(first, doublings) <= last * (1 + 1e-15L); ++doublings) {
    values.push_back(checked_number(parameter, std::ldexp(first, doublings), text));
  }
  return values;
}

std::vector<Value> parse_piece(const Parameter& parameter, const std::string& text) {
  if (text.empty()) throw InputError("a value is missing: use {}", parameter.allowed());
  if (parameter.type == ParameterType::kText) return {text};
  const std::string word = lower_case(text);
  if (parameter.type == ParameterType::kFlag) {
    if (word == "true" || word == "on" || word == "yes" || word == "1") return {true};
    if (word == "false" || word == "off" || word == "no" || word == "0") return {false};
    throw InputError("{}",
                     unknown_name("value", text, std::array<std::string, 2>{"true", "false"}));
  }
  if (std::ranges::find(parameter.words, word) != parameter.words.end()) return {word};
  if (parameter.type == ParameterType::kPath) return {text};
  const bool meant_as_word =
      !parameter.words.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0;
  if (parameter.type == ParameterType::kChoice || meant_as_word) {
    throw InputError("{}", unknown_name("value", text, parameter.words));
  }
  return parse_numbers(parameter, text);
}

}  // namespace

Value canonical(Value value) {
  const double* real = std::get_if<double>(&value);
  if (real == nullptr || std::abs(*real) >= 0x1p53 || *real != std::floor(*real)) return value;
  return static_cast<std::int64_t>(*real);
}

Params::Params(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

void Params::set(std::string_view name, Value value) {
  value = canonical(std::move(value));
  const auto place = std::ranges::lower_bound(entries_, name, std::less<>{}, &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Params::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Value* Params::find(std::string_view name) const {
  const auto place = std::ranges::find(entries_, name, &Entry::first);
  return place == entries_.end() ? nullptr : &place->second;
}

template <class T>
const T& Params::get(std::string_view name) const {
  const Value* value = find(name);
  if (value == nullptr) {
    throw Error(
        "the benchmark reads the parameter '{}', which it was not given; declare it, and mark it "
        "Phase::kSetup if the fixture's constructor reads it",
        name);
  }
  if (!std::holds_alternative<T>(*value)) {
    throw Error("parameter '{}' is not declared with that type", name);
  }
  return std::get<T>(*value);
}

std::size_t Params::count(std::string_view name) const { return get<std::int64_t>(name); }

double Params::number(std::string_view name) const {
  const auto* whole = std::get_if<std::int64_t>(find(name));
  return whole != nullptr ? static_cast<double>(*whole) : get<double>(name);
}

bool Params::flag(std::string_view name) const { return get<bool>(name); }

const std::string& Params::text(std::string_view name) const { return get<std::string>(name); }

std::optional<std::size_t> Params::optional_count(std::string_view name) const {
  if (std::get_if<std::string>(find(name)) != nullptr) return std::nullopt;
  return count(name);
}

std::optional<Unit> Parameter::unit() const {
  switch (type) {
    case ParameterType::kCount:
    case ParameterType::kNumber:
      return Unit::kOne;
    case ParameterType::kSize:
      return Unit::kBytes;
    case ParameterType::kTime:
      return Unit::kSeconds;
    case ParameterType::kRate:
      return Unit::kBytesPerSecond;
    default:
      return std::nullopt;
  }
}

std::vector<Value> Parameter::parse(std::string_view text) const {
  std::error_code absent;
  if (type == ParameterType::kPath && std::filesystem::exists(text, absent)) {
    return parse_piece(*this, std::string(text));
  }
  std::vector<Value> values;
  std::set<Value> seen;
  for (const std::string& piece : split(text, ',')) {
    // Read as a sweep, "1,000" would silently become 1 and 0.
    if (unit() && !values.empty() && piece.size() >= 3 && piece[0] == '0' &&
        std::isdigit(static_cast<unsigned char>(piece[1])) != 0) {
      throw InputError("in '{}' the comma separates values; write numbers without it", text);
    }
    for (Value& value : parse_piece(*this, piece)) {
      if (seen.insert(value).second) values.push_back(std::move(value));
    }
  }
  return values;
}

std::string Parameter::format(const Value& value) const {
  if (const auto* word = std::get_if<std::string>(&value)) return *word;
  if (const auto* on = std::get_if<bool>(&value)) return *on ? "true" : "false";
  const Unit scale = unit().value_or(Unit::kOne);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return format_exact(*whole, scale);
  const double real = std::get<double>(value);
  return unit() && !is_whole(*this) ? format_exact(real, scale) : fmt::format("{}", real);
}

std::string Parameter::allowed() const {
  if (type == ParameterType::kFlag) return "true, false";
  if (type == ParameterType::kText) return "text";
  std::vector<std::string> parts = words;
  if (type == ParameterType::kPath) parts.emplace_back("a path");
  if (const auto scale = unit()) {
    parts.insert(parts.begin(), format_exact(min, *scale) + " to " + format_exact(max, *scale));
  }
  return join(parts, ", ");
}

std::size_t param::Words::position_of(std::string_view word) const {
  const auto* const found = std::ranges::find(*this, word);
  if (found == end()) throw Error("'{}' is none of {}", word, fmt::join(*this, ", "));
  return static_cast<std::size_t>(found - begin());
}

std::string_view to_string(ParameterType type) {
  return kParameterTypeNames.at(static_cast<std::size_t>(type));
}

}  // namespace hetbench
