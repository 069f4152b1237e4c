#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <hetbench/detail/key_arithmetic.hpp>

/// Each distribution is a function of 64 random bits, and holds no random state.
namespace hetbench::ycsb {

struct Lengths;
struct Workload;

inline constexpr double kZipfianConstant = 0.99;

/// YCSB's hash is FNV-1a of the eight bytes, without its sign.
constexpr std::uint64_t fnv_hash(std::uint64_t value) {
  std::uint64_t hash = 0xcbf29ce484222325;
#pragma GCC unroll 8
  for (int shift = 0; shift < 64; shift += 8) {
    hash = (hash ^ ((value >> shift) & 0xff)) * 1099511628211;
  }
  return hash >> 63 == 0 ? hash : -hash;
}

/// Turns random bits into a number that is at least 0 and below 1.
constexpr double unit_interval(std::uint64_t bits) {
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

/// Returns the sum of i^-theta for i from 1 to `items`, in constant time. `theta` is below 1.
double zeta(std::uint64_t items, double theta);

/// Draws ranks below `items`, of which 0 is the most frequent, by the approximation that YCSB uses.
class Zipfian {
 public:
  explicit Zipfian(std::uint64_t items = 1, double theta = kZipfianConstant);

  /// Adds one item.
  void grow();

  [[nodiscard]] std::uint64_t rank(std::uint64_t bits) const {
    const double u = unit_interval(bits);
    const double weight = u * zeta_;
    if (weight < zeta_of_two_) return weight < 1 ? 0 : 1;
    const double share = raise(eta_ * u - eta_ + 1);
    return std::min(static_cast<std::int64_t>(static_cast<double>(items_) * share), items_ - 1);
  }

 private:
  /// Raises `x` to the power 1 / (1 - theta). That is 100 for YCSB's constant, which is far cheaper
  /// than pow.
  [[nodiscard]] double raise(double x) const {
    if (theta_ != kZipfianConstant) return std::pow(x, 1 / (1 - theta_));
    const double x4 = (x * x) * (x * x);
    const double x16 = (x4 * x4) * (x4 * x4);
    const double x32 = x16 * x16;
    return (x32 * x32) * (x32 * x4);
  }
  void update_eta();

  std::int64_t items_;  ///< A signed number converts to and from double in one instruction.
  double theta_;
  double zeta_;
  double zeta_of_two_;
  double eta_ = 0;
};

class LengthChooser {
 public:
  explicit LengthChooser(const Lengths& lengths);

  [[nodiscard]] std::uint64_t length(std::uint64_t bits) const {
    return min_ + (zipfian_ ? ranks_.rank(bits) : keys::scale(bits, choices_));
  }
  [[nodiscard]] bool constant() const { return choices_ == 1; }

 private:
  std::uint64_t min_;
  std::uint64_t choices_;
  bool zipfian_;
  Zipfian ranks_;
};

/// Chooses the lengths of values. Each field draws its own, as in YCSB.
class ValueLengths {
 public:
  /// If `longest` is not the workload's own length, a value is one field of up to that many bytes.
  ValueLengths(const Workload& workload, std::uint64_t longest);

  /// The same seed gives the same length, so that a reader can check it.
  [[nodiscard]] std::uint64_t length(std::uint64_t seed) const;

 private:
  std::uint64_t fields_;
  LengthChooser field_;
};

}  // namespace hetbench::ycsb
