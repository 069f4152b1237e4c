#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace hetbench {

inline constexpr std::int64_t kKiB = 1024;
inline constexpr std::int64_t kMiB = 1024 * kKiB;
inline constexpr std::int64_t kGiB = 1024 * kMiB;
inline constexpr std::size_t kCacheLine = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// What a value is counted in. Times, sizes and rates are stored in the base units named here, and
/// are shown with a prefix. Any other unit, such as Unit("W"), is stored and shown as it is.
class Unit {
 public:
  static const Unit kOne;  ///< Counts and ratios.
  static const Unit kSeconds;
  static const Unit kBytes;
  static const Unit kBytesPerSecond;
  static const Unit kOpsPerSecond;
  static const Unit kFlopsPerSecond;

  static constexpr std::size_t kLongestSymbol = 31;

  constexpr Unit() : Unit("1") {}
  /// For a symbol in a program's source. What users write goes through parse_unit().
  constexpr explicit Unit(std::string_view symbol) {
    if (symbol.size() > kLongestSymbol) throw std::length_error("a unit's symbol is too long");
    for (const char c : symbol) symbol_[length_++] = c;
  }

  [[nodiscard]] constexpr std::string_view symbol() const { return {symbol_.data(), length_}; }

  constexpr bool operator==(const Unit& other) const { return symbol() == other.symbol(); }
  constexpr std::strong_ordering operator<=>(const Unit& other) const {
    return symbol() <=> other.symbol();
  }

 private:
  std::array<char, kLongestSymbol> symbol_{};
  std::uint8_t length_ = 0;
};

inline constexpr Unit Unit::kOne{"1"};
inline constexpr Unit Unit::kSeconds{"s"};
inline constexpr Unit Unit::kBytes{"B"};
inline constexpr Unit Unit::kBytesPerSecond{"B/s"};
inline constexpr Unit Unit::kOpsPerSecond{"op/s"};
inline constexpr Unit Unit::kFlopsPerSecond{"FLOP/s"};

/// The result lives as long as `unit`.
constexpr std::string_view to_string(const Unit& unit) { return unit.symbol(); }
/// The unit of a stored value. Throws InputError for a multiple of a base unit, such as "us".
Unit unit_from(std::string_view symbol);

/// A unit as it was written: a number in it, times `factor`, is a number in `unit`.
struct ScaledUnit {
  Unit unit;
  long double factor = 1;
};

/// Reads the usual spellings of the base units and their multiples ("usec", "GB/sec", "Mpps",
/// "%"), and keeps any other unit as it is. Throws InputError if `symbol` is ambiguous, as "mb/s".
ScaledUnit parse_unit(std::string_view symbol);

/// Reads "4KiB", "10M", "200 ms", "100Gb/s", "350W" or whatever else we print, into `unit`. Throws
/// InputError. The result is a long double because that holds every 64-bit count.
long double parse_quantity(std::string_view text, Unit unit);

/// Three significant digits, for measurements: "41.2 ns", "12.5 GB/s".
std::string format_measured(double value, Unit unit);
/// Also in bits, in which links are sold: "12.5 GB/s (100 Gb/s)".
std::string format_network_rate(double bytes_per_second);
/// What parse_quantity() reads back unchanged, for parameters: "4KiB", "200ms".
std::string format_exact(long double value, Unit unit);
/// "42 s", "3 min 20 s", "2 h 5 min".
std::string format_wait(double seconds);

/// What a number was measured on. Later is weaker, so std::max gives that of a combination.
enum class Fidelity { kHardware, kSoftware, kModelled };

inline constexpr std::array<std::string_view, 3> kFidelityNames = {"hardware", "software",
                                                                   "modelled"};

inline std::string_view to_string(Fidelity fidelity) {
  return kFidelityNames.at(static_cast<std::size_t>(fidelity));
}

}  // namespace hetbench
