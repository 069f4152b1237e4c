#pragma once

#include <bit>
#include <cstdint>

namespace hetbench::keys {

__extension__ using Wide = unsigned __int128;

/// Returns `count` times `fraction` / 2^64, so that random bits become a number below `count`.
constexpr std::uint64_t scale(std::uint64_t fraction, std::uint64_t count) {
  return static_cast<std::uint64_t>((Wide{fraction} * count) >> 64);
}

/// Computes remainders without a division, which takes up to 90 cycles on processors still in use.
class Modulus {
 public:
  explicit constexpr Modulus(std::uint64_t divisor = 1)
      : divisor_(divisor), reciprocal_(~std::uint64_t{0} / divisor) {}

  [[nodiscard]] constexpr std::uint64_t of(std::uint64_t value) const {
    // The estimate of the quotient is exact or one too small.
    const std::uint64_t rest = value - scale(value, reciprocal_) * divisor_;
    return rest >= divisor_ ? rest - divisor_ : rest;
  }

 private:
  std::uint64_t divisor_;
  std::uint64_t reciprocal_;
};

/// Permutes the numbers of `bits` bits, 1 to 63, in a way that looks random. Each step can be
/// undone.
constexpr std::uint64_t shuffle_bits(std::uint64_t value, int bits) {
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  const int half = (bits + 1) / 2;
  value = ((value + 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15) & mask;
  value = ((value ^ (value >> half)) * 0xbf58476d1ce4e5b9) & mask;
  value = ((value ^ (value >> half)) * 0x94d049bb133111eb) & mask;
  return value ^ (value >> half);
}

/// Permutes the numbers below `count` likewise. It follows the cycle of `value` back into that
/// range.
constexpr std::uint64_t shuffle_below(std::uint64_t value, std::uint64_t count) {
  const int bits = 64 - std::countl_zero(count);
  do {
    value = shuffle_bits(value, bits);
  } while (value >= count);
  return value;
}

inline constexpr int kPositionBits = 40;

/// Maps positions of 40 bits to keys in a strictly increasing way, so that uniform positions give
/// skewed keys in the same order.
///
/// The first hexadecimal digit of the position picks one of the 16 highest powers of two, which
/// makes the tail heavy. Each of the next four is followed by three bits that depend only on the
/// digits so far, which squeezes a run of positions into a random eighth of its room. So sets of
/// very different sizes all have clumps of tens to hundreds of keys.
constexpr std::uint64_t skewed_key(std::uint64_t position) {
  const auto digit_and_eighth = [position](int shift) {
    const std::uint64_t run = position >> shift;
    return ((run & 15) << 3) | ((run * run * 0x9e3779b97f4a7c15) >> 61);
  };
  const std::uint64_t mantissa = (std::uint64_t{1} << 48) | (digit_and_eighth(32) << 41) |
                                 (digit_and_eighth(28) << 34) | (digit_and_eighth(24) << 27) |
                                 (digit_and_eighth(20) << 20) | (position & 0xfffff);
  return mantissa << (position >> 36);
}

}  // namespace hetbench::keys
