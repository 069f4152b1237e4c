#include "core/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "core/error.hpp"
#include "core/names.hpp"

namespace hetbench {
namespace {

struct Scale {
  std::string_view suffix;
  long double factor;
};

constexpr std::array<std::string_view, 6> kUnitSymbols = {"1", "s", "B", "B/s", "op/s", "FLOP/s"};

// In rising order, which the formatters rely on.
constexpr std::array<Scale, 5> kDecimal = {
    {{"", 1}, {"k", 1e3L}, {"M", 1e6L}, {"G", 1e9L}, {"T", 1e12L}}};
constexpr std::array<Scale, 5> kBinary = {
    {{"", 1}, {"Ki", 0x1p10L}, {"Mi", 0x1p20L}, {"Gi", 0x1p30L}, {"Ti", 0x1p40L}}};
constexpr std::array<Scale, 4> kFractions = {{{"n", 1e-9L}, {"u", 1e-6L}, {"m", 1e-3L}, {"", 1}}};

constexpr std::array<Scale, 10> kTimeSuffixes = {{{"", 1},
                                                  {"s", 1},
                                                  {"sec", 1},
                                                  {"ms", 1e-3L},
                                                  {"us", 1e-6L},
                                                  {"\u00b5s", 1e-6L},
                                                  {"\u03bcs", 1e-6L},
                                                  {"ns", 1e-9L},
                                                  {"min", 60},
                                                  {"h", 3600}}};

std::optional<long double> find_scale(std::span<const Scale> scales, std::string_view suffix) {
  for (const Scale& scale : scales) {
    if (lower_case(scale.suffix) == lower_case(suffix)) return scale.factor;
  }
  return std::nullopt;
}

std::optional<long double> prefix_factor(std::string_view prefix) {
  if (const auto factor = find_scale(kDecimal, prefix)) return factor;
  return find_scale(kBinary, prefix);
}

std::optional<long double> suffix_factor(std::string_view suffix, Unit unit) {
  const auto strip = [&suffix](std::string_view ending) {
    if (!suffix.ends_with(ending)) return false;
    suffix.remove_suffix(ending.size());
    return true;
  };
  if (unit == Unit::kSeconds) return find_scale(kTimeSuffixes, suffix);
  if (unit == Unit::kOne && suffix == "%") return 0.01L;
  if (unit == Unit::kBytes && !strip("B")) strip("b");
  if (unit == Unit::kOpsPerSecond && !strip("op/s")) strip("/s");
  if (unit == Unit::kBytesPerSecond) {
    if (strip("bit/s") || strip("b/s") || strip("bps")) {
      const auto bits = prefix_factor(suffix);
      return bits ? std::optional(*bits / 8) : std::nullopt;
    }
    // A bare "100G" means bits to a network engineer, and bytes to everybody else.
    if (!strip("B/s") && !suffix.empty()) return std::nullopt;
  }
  return prefix_factor(suffix);
}

std::string_view example_of(Unit unit) {
  switch (unit) {
    case Unit::kSeconds:
      return "a time such as 2us, 200ms or 1.5s";
    case Unit::kBytes:
      return "a size such as 64, 4KiB or 1GB";
    case Unit::kBytesPerSecond:
      return "a rate such as 12.5GB/s or 100Gb/s";
    default:
      return "a number such as 16 or 10M";
  }
}

std::span<const Scale> scales_of(Unit unit) {
  if (unit == Unit::kSeconds) return kFractions;
  return unit == Unit::kBytes ? kBinary : kDecimal;
}

/// The largest scale that leaves at least one digit before the point, after rounding.
const Scale& scale_for(long double value, Unit unit) {
  const std::span<const Scale> scales = scales_of(unit);
  if (value == 0) return unit == Unit::kSeconds ? scales.back() : scales.front();
  const auto fits = std::find_if(scales.rbegin(), scales.rend(), [&](const Scale& scale) {
    return std::abs(value) >= scale.factor * 0.9995L;
  });
  return fits == scales.rend() ? scales.front() : *fits;
}

std::string_view displayed_symbol(Unit unit) { return unit == Unit::kOne ? "" : to_string(unit); }

}  // namespace

std::string_view to_string(Unit unit) { return kUnitSymbols.at(static_cast<std::size_t>(unit)); }

Unit unit_from(std::string_view symbol) { return enum_named<Unit>(kUnitSymbols, symbol); }

long double parse_quantity(std::string_view text, Unit unit) {
  std::string digits(trim(text));
  std::erase(digits, '_');
  long double number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  const auto factor =
      suffix_factor(trim(std::string_view(digits).substr(rest - digits.data())), unit);
  if (error != std::errc{} || !factor || !std::isfinite(number * *factor)) {
    throw InputError("'{}' is not {}", text.substr(0, 80), example_of(unit));
  }
  return number * *factor;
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
