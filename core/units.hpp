#pragma once

#include <cstdint>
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

/// The base units in which everything is stored.
enum class Unit { kOne, kSeconds, kBytes, kBytesPerSecond, kOpsPerSecond, kFlopsPerSecond };

std::string_view to_string(Unit unit);
/// Throws InputError if `symbol` is not one that to_string() gives.
Unit unit_from(std::string_view symbol);

/// Reads "4KiB", "10M", "200ms" or "100Gb/s" into base units. Throws InputError. The result is a
/// long double because that holds every 64-bit count.
long double parse_quantity(std::string_view text, Unit unit);

/// Three significant digits, for measurements: "41.2 ns", "12.5 GB/s".
std::string format_measured(double value, Unit unit);
/// What parse_quantity() reads back unchanged, for parameters: "4KiB", "200ms".
std::string format_exact(long double value, Unit unit);
/// "42 s", "3 min 20 s", "2 h 5 min".
std::string format_wait(double seconds);

}  // namespace hetbench
