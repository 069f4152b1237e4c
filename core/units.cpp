#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#include "core/multiple.hpp"
#include "core/names.hpp"
#include "core/physical_units.hpp"

namespace hetbench {
namespace {

struct Scale {
  std::string_view suffix;
  long double factor;
};

constexpr std::array<Unit, 6> kBaseUnits = {Unit::kOne,          Unit::kSeconds,
                                            Unit::kBytes,        Unit::kBytesPerSecond,
                                            Unit::kOpsPerSecond, Unit::kFlopsPerSecond};

// The scales are in rising order, which the formatters rely on.
constexpr std::array<Scale, 5> kDecimal = {
    {{"", 1}, {"k", 1e3L}, {"M", 1e6L}, {"G", 1e9L}, {"T", 1e12L}}};
constexpr std::array<Scale, 5> kBinary = {
    {{"", 1}, {"Ki", 0x1p10L}, {"Mi", 0x1p20L}, {"Gi", 0x1p30L}, {"Ti", 0x1p40L}}};
constexpr std::array<Scale, 4> kFractions = {{{"n", 1e-9L}, {"u", 1e-6L}, {"m", 1e-3L}, {"", 1}}};

constexpr std::array<Scale, 1> kUnscaled = {{{"", 1}}};

// These prefixes are accepted in input, and never printed.
constexpr std::array<Scale, 2> kPeta = {{{"P", 1e15L}, {"Pi", 0x1p50L}}};
constexpr auto kTimeSpellings = std::to_array<Scale>({{"s", 1},
                                                      {"sec", 1},
                                                      {"second", 1},
                                                      {"ms", 1e-3L},
                                                      {"msec", 1e-3L},
                                                      {"millisecond", 1e-3L},
                                                      {"us", 1e-6L},
                                                      {"usec", 1e-6L},
                                                      {"microsecond", 1e-6L},
                                                      {"\u00b5s", 1e-6L},
                                                      {"\u03bcs", 1e-6L},
                                                      {"\u00b5sec", 1e-6L},
                                                      {"\u03bcsec", 1e-6L},
                                                      {"ns", 1e-9L},
                                                      {"nsec", 1e-9L},
                                                      {"nanosecond", 1e-9L},
                                                      {"min", 60},
                                                      {"minute", 60},
                                                      {"h", 3600},
                                                      {"hour", 3600}});

bool is_base(Unit unit) { return std::ranges::count(kBaseUnits, unit) > 0; }

std::optional<long double> find_scale(std::span<const Scale> scales, std::string_view suffix) {
  for (const Scale& scale : scales) {
    if (lower_case(scale.suffix) == lower_case(suffix)) return scale.factor;
  }
  return std::nullopt;
}

/// Returns a prefix's factor. Its case does not matter, since none of these units comes in
/// thousandths.
std::optional<long double> prefix_factor(std::string_view prefix) {
  if (const auto factor = find_scale(kDecimal, prefix)) return factor;
  if (const auto factor = find_scale(kBinary, prefix)) return factor;
  return find_scale(kPeta, prefix);
}

/// Returns the text before the first of `endings` that it ends with, ignoring case.
std::optional<std::string_view> before_ending(std::string_view text,
                                              std::initializer_list<std::string_view> endings) {
  const std::string lowered = lower_case(text);
  for (const std::string_view ending : endings) {
    if (lowered.ends_with(ending)) return text.substr(0, text.size() - ending.size());
  }
  return std::nullopt;
}

std::optional<long double> prefixed(std::string_view text,
                                    std::initializer_list<std::string_view> endings) {
  const auto prefix = before_ending(text, endings);
  return prefix ? prefix_factor(trim(*prefix)) : std::nullopt;
}

std::optional<std::string_view> per_second(std::string_view symbol) {
  return before_ending(symbol, {"/s", "/sec", "/second"});
}

std::optional<long double> seconds_in(std::string_view symbol) {
  if (const auto factor = find_scale(kTimeSpellings, symbol)) return factor;
  const auto singular = before_ending(symbol, {"s"});
  return singular && singular->size() > 2 ? find_scale(kTimeSpellings, *singular) : std::nullopt;
}

std::optional<long double> bytes_in(std::string_view symbol) {
  return prefixed(symbol, {"bytes", "byte", "b"});
}

std::optional<long double> bytes_per_second_in(std::string_view symbol) {
  const auto by_slash = per_second(symbol);
  const auto amount = by_slash ? by_slash : before_ending(symbol, {"ps"});
  if (!amount) return std::nullopt;
  if (const auto bits = prefixed(*amount, {"bits", "bit"})) return *bits / 8;
  const auto factor = bytes_in(*amount);
  if (!factor || !before_ending(*amount, {"b"})) return factor;
  // Only the case of the B tells bits from bytes, and a writer who ignores case may mean either.
  const bool small_prefix = std::string_view("mgtp").find(symbol.front()) != std::string_view::npos;
  if (by_slash ? small_prefix && amount->ends_with('b') : symbol.ends_with("BPS")) {
    throw InputError(
        "'{0}' may be bits or bytes; write {1}b/s for bits, or {1}B/s for bytes", symbol,
        amount->size() > 1 ? std::string(1, static_cast<char>(std::toupper(symbol.front()))) : "");
  }
  return amount->ends_with('b') ? *factor / 8 : *factor;
}

std::optional<long double> operations_per_second_in(std::string_view symbol) {
  if (symbol == "/s" || symbol == "1/s") return 1;
  if (const auto amount = per_second(symbol)) return prefixed(*amount, {"ops", "op"});
  // Without a prefix, "ops" may as well be a count.
  return lower_case(symbol) == "ops" ? std::nullopt : prefixed(symbol, {"iops", "ops", "pps"});
}

std::optional<long double> flops_in(std::string_view symbol) {
  const auto amount = per_second(symbol);
  return amount ? prefixed(*amount, {"flops", "flop"}) : prefixed(symbol, {"flops"});
}

/// Returns the symbol's factor, or nothing unless it can only be a multiple of this base unit.
std::optional<long double> multiple_of(Unit unit, std::string_view symbol) {
  if (unit == Unit::kSeconds) return seconds_in(symbol);
  if (unit == Unit::kBytes) return bytes_in(symbol);
  if (unit == Unit::kBytesPerSecond) return bytes_per_second_in(symbol);
  if (unit == Unit::kOpsPerSecond) return operations_per_second_in(symbol);
  if (unit == Unit::kFlopsPerSecond) return flops_in(symbol);
  return symbol == "%" ? std::optional(0.01L) : std::nullopt;
}

/// Watts do come in thousandths, so here the case of a prefix matters.
std::optional<long double> multiple_of_other(Unit unit, std::string_view suffix) {
  if (suffix.ends_with(unit.symbol())) {
    suffix = trim(suffix.substr(0, suffix.size() - unit.symbol().size()));
    const auto* const fraction = std::ranges::find(kFractions, suffix, &Scale::suffix);
    if (fraction != kFractions.end()) return fraction->factor;
  } else if (suffix == "K") {
    return std::nullopt;  // The suffix may mean kelvins.
  }
  return suffix == "k" || suffix != lower_case(suffix) ? find_scale(kDecimal, suffix)
                                                       : std::nullopt;
}

/// Since the unit is known, a number may leave it out, or have only a prefix.
std::optional<long double> suffix_factor(std::string_view suffix, Unit unit) {
  if (suffix.empty()) return 1;
  if (!is_base(unit)) return multiple_of_other(unit, suffix);
  if (const auto factor = multiple_of(unit, suffix)) return factor;
  // A bare "100G" means bits to a network engineer, and bytes to everybody else.
  if (unit == Unit::kSeconds || unit == Unit::kBytesPerSecond) return std::nullopt;
  return prefix_factor(unit == Unit::kOpsPerSecond ? per_second(suffix).value_or(suffix) : suffix);
}

/// Takes a number from the front of `text`. Underscores may group its digits.
std::optional<long double> take_number(std::string_view& text) {
  const std::string_view written = text.substr(0, text.find_first_not_of("0123456789_.eE+-"));
  std::string digits(written);
  std::erase(digits, '_');
  long double number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(written.size() -
                     static_cast<std::size_t>(digits.data() + digits.size() - rest));
  return number;
}

std::optional<long double> quantity_in(std::string_view text, Unit unit) {
  const auto number = take_number(text);
  const auto factor = number ? suffix_factor(trim(text), unit) : std::nullopt;
  return number && factor ? std::optional(*number * *factor) : std::nullopt;
}

/// Reads a time such as "2 h 5 min" or "3 min 20 s", as format_wait() writes it.
std::optional<long double> two_part_time_in(std::string_view text) {
  const auto number = take_number(text);
  const std::size_t second_part = text.find_first_of("0123456789");
  if (!number || *number < 0 || second_part == std::string_view::npos) return std::nullopt;
  const auto factor = seconds_in(trim(text.substr(0, second_part)));
  const auto rest = quantity_in(text.substr(second_part), Unit::kSeconds);
  const bool rest_has_unit = std::isalpha(static_cast<unsigned char>(text.back())) != 0;
  if (!factor || !rest || !rest_has_unit || *rest >= *factor) return std::nullopt;
  return *number * *factor + *rest;
}

std::string example_of(Unit unit) {
  if (unit == Unit::kSeconds) return "a time such as 2us, 200ms or 1.5s";
  if (unit == Unit::kBytes) return "a size such as 64, 4KiB or 1GB";
  if (unit == Unit::kBytesPerSecond) return "a rate such as 12.5GB/s or 100Gb/s";
  if (unit == Unit::kOpsPerSecond) return "a rate such as 10M or 2.5Mop/s";
  if (unit == Unit::kFlopsPerSecond) return "a rate such as 600TFLOP/s";
  if (unit == Unit::kOne) return "a number such as 16 or 10M";
  return fmt::format("a number of {0}, such as 16 or 16 {0}", unit.symbol());
}

std::span<const Scale> scales_of(Unit unit) {
  if (!is_base(unit) && unit != kHertz) return kUnscaled;
  if (unit == Unit::kSeconds) return kFractions;
  return unit == Unit::kBytes ? kBinary : kDecimal;
}

/// Returns the largest scale that leaves at least one digit before the point, after rounding.
const Scale& scale_for(long double value, Unit unit) {
  const std::span<const Scale> scales = scales_of(unit);
  if (value == 0) return unit == Unit::kSeconds ? scales.back() : scales.front();
  const auto fits = std::find_if(scales.rbegin(), scales.rend(), [&](const Scale& scale) {
    return std::abs(value) >= scale.factor * 0.9995L;
  });
  return fits == scales.rend() ? scales.front() : *fits;
}

std::string_view displayed_symbol(const Unit& unit) {
  return unit == Unit::kOne ? "" : unit.symbol();
}

}  // namespace

Unit unit_from(std::string_view symbol) {
  const auto* const base = std::ranges::find(kBaseUnits, symbol, &Unit::symbol);
  if (base != kBaseUnits.end()) return *base;
  const Unit unit = parse_unit(symbol).unit;
  if (is_base(unit)) throw InputError("'{}' is not a base unit; use '{}'", symbol, unit.symbol());
  return unit;
}

ScaledUnit parse_unit(std::string_view symbol) {
  symbol = trim(symbol);
  for (const Unit& unit : kBaseUnits) {
    if (symbol == unit.symbol()) return {unit};
  }
  if (symbol.find_first_not_of("0123456789.,+-") == std::string_view::npos ||
      printable(std::string(symbol)) != symbol) {
    throw InputError(
        "'{:.40}' is no unit; write one such as us, GB/s or W, or 1 for a count or a ratio",
        printable(std::string(symbol)));
  }
  if (symbol.size() > Unit::kLongestSymbol) {
    throw InputError("the unit '{:.40}' is longer than {} bytes; shorten it", symbol,
                     Unit::kLongestSymbol);
  }
  for (const Unit& unit : kBaseUnits) {
    const auto factor = multiple_of(unit, symbol);
    if (!factor) continue;
    if (unit == Unit::kBytes && symbol.ends_with('b')) {
      throw InputError("'{}' may be bits or bytes; write bytes with a capital B", symbol);
    }
    return {unit, *factor};
  }
  return {Unit(symbol)};
}

long double parse_quantity(std::string_view text, Unit unit) {
  auto quantity = quantity_in(trim(text), unit);
  if (!quantity && unit == Unit::kSeconds) quantity = two_part_time_in(trim(text));
  if (!quantity || !std::isfinite(*quantity)) {
    throw InputError("'{}' is not {}", text.substr(0, 80), example_of(unit));
  }
  return *quantity;
}

Multiple multiple_for(double value, Unit unit) {
  const Scale& scale = scale_for(value, unit);
  return {static_cast<double>(scale.factor),
          std::string(scale.suffix).append(displayed_symbol(unit))};
}

std::string format_measured(double value, Unit unit) {
  const Scale& scale = scale_for(value, unit);
  const auto scaled = static_cast<double>(value / scale.factor);
  const double size = std::abs(scaled);
  const bool whole = scaled == std::floor(scaled) && (unit == Unit::kOne || unit == Unit::kBytes);
  std::string text =
      size < 0.9995
          ? fmt::format("{:.3g}", scaled)
          : fmt::format("{:.{}f}", scaled, whole || size >= 99.95 ? 0 : (size >= 9.995 ? 1 : 2));
  if (unit != Unit::kOne) text += ' ';
  return text.append(scale.suffix).append(displayed_symbol(unit));
}

std::string format_network_rate(double bytes_per_second) {
  std::string bits = format_measured(bytes_per_second * 8, Unit::kBytesPerSecond);
  bits[bits.rfind('B')] = 'b';
  return fmt::format("{} ({})", format_measured(bytes_per_second, Unit::kBytesPerSecond), bits);
}

std::string format_exact(long double value, Unit unit) {
  if (value == 0) return "0";
  if (unit == Unit::kOne && value != std::floor(value))
    return fmt::format("{:.15g}", static_cast<double>(value));
  if (unit == Unit::kOne || unit == Unit::kBytes) {
    const auto whole = static_cast<std::int64_t>(value);
    for (const auto& scales : {scales_of(unit), std::span<const Scale>(kDecimal)}) {
      for (auto scale = scales.rbegin(); scale->factor > 1; ++scale) {
        const auto factor = static_cast<std::int64_t>(scale->factor);
        if (whole % factor != 0 || scale->suffix == "k") continue;
        return fmt::format("{}{}{}", whole / factor, scale->suffix, displayed_symbol(unit));
      }
    }
    return fmt::format("{}{}", whole, displayed_symbol(unit));
  }
  if (!is_base(unit)) return fmt::format("{:.15g} {}", static_cast<double>(value), unit.symbol());
  const Scale& scale = scale_for(value, unit);
  return fmt::format("{:.15g}{}{}", static_cast<double>(value / scale.factor), scale.suffix,
                     displayed_symbol(unit));
}

std::string format_wait(double seconds) {
  const long long whole = std::llround(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

}  // namespace hetbench
