#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

/// Units, and the fidelity of a number. Every target brings them, and any thread may use them.
namespace hetbench {

/// The bytes in a kibibyte.
inline constexpr std::int64_t kKiB = 1024;
/// The bytes in a mebibyte.
inline constexpr std::int64_t kMiB = 1024 * kKiB;
/// The bytes in a gibibyte.
inline constexpr std::int64_t kGiB = 1024 * kMiB;
/// The bytes in a cache line.
inline constexpr std::size_t kCacheLine = 64;

/// The least multiple of `multiple` that is not below `value`.
constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// What a value is counted in. Times, sizes and rates are stored in the base units named here, and
/// are shown with a prefix. Any other unit, such as Unit("W"), is stored and shown as it is.
class Unit {
 public:
  static const Unit kOne;             ///< The unit of counts and ratios.
  static const Unit kSeconds;         ///< The unit of times.
  static const Unit kBytes;           ///< The unit of sizes.
  static const Unit kBytesPerSecond;  ///< The unit of bandwidths.
  static const Unit kOpsPerSecond;    ///< The unit of throughputs.
  static const Unit kFlopsPerSecond;  ///< The unit of arithmetic rates.

  /// The most characters that a unit's symbol may have.
  static constexpr std::size_t kLongestSymbol = 31;

  /// Makes the unit kOne.
  constexpr Unit() : Unit("1") {}
  /// Takes a symbol from a program's source; what users write goes through parse_unit(). Throws
  /// std::length_error if the symbol is too long.
  constexpr explicit Unit(std::string_view symbol) {
    if (symbol.size() > kLongestSymbol) throw std::length_error("a unit's symbol is too long");
    for (const char c : symbol) symbol_[length_++] = c;
  }

  /// The symbol, such as "B/s". The result lives as long as the unit.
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

/// The unit's symbol. The result lives as long as `unit`.
constexpr std::string_view to_string(const Unit& unit) { return unit.symbol(); }
/// The unit of a stored value. Throws InputError for a multiple of a base unit, such as "us".
Unit unit_from(std::string_view symbol);

/// A unit as it was written: a number in it, times `factor`, is a number in `unit`.
struct ScaledUnit {
  Unit unit;               ///< The base unit.
  long double factor = 1;  ///< The size of the written unit in the base unit.
};

/// Reads the usual spellings of the base units and their multiples ("usec", "GB/sec", "Mpps",
/// "%"), and keeps any other unit as it is. Throws InputError if `symbol` is ambiguous, as "mb/s".
ScaledUnit parse_unit(std::string_view symbol);

/// Reads "4KiB", "10M", "200 ms", "100Gb/s", "350W" or whatever else we print, into `unit`. Throws
/// InputError. The result is a long double because that holds every 64-bit count.
long double parse_quantity(std::string_view text, Unit unit);

/// Formats a measurement with three significant digits: "41.2 ns", "12.5 GB/s".
std::string format_measured(double value, Unit unit);
/// Formats a bandwidth in bits as well, since links are sold in those: "12.5 GB/s (100 Gb/s)".
std::string format_network_rate(double bytes_per_second);
/// Formats a parameter so that parse_quantity() reads it back unchanged: "4KiB", "200ms".
std::string format_exact(long double value, Unit unit);
/// Formats a time that a person waits: "42 s", "3 min 20 s", "2 h 5 min".
std::string format_wait(double seconds);

/// What a number was measured on: the real device, software in its place, or a model of it. A later
/// value is weaker, so std::max gives the fidelity of a combination.
enum class Fidelity { kHardware, kSoftware, kModelled };

/// The names of the fidelities, in the order of the enum.
inline constexpr std::array<std::string_view, 3> kFidelityNames = {"hardware", "software",
                                                                   "modelled"};

/// The fidelity's name in records and tables.
inline std::string_view to_string(Fidelity fidelity) {
  return kFidelityNames.at(static_cast<std::size_t>(fidelity));
}

}  // namespace hetbench
