#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace hetbench {

/// A mergeable distribution of times, recorded in picoseconds and read in seconds. Buckets are
/// log-linear, so a percentile is within 0.8% of the sample; the mean is exact.
class Histogram {
 public:
  static constexpr int kSubBucketBits = 6;
  static constexpr double kResolution = 1e-12;

  /// The stored form, which lists only the occupied buckets.
  struct Sparse {
    std::vector<std::uint32_t> buckets;
    std::vector<std::uint64_t> counts;
    double sum = 0;
    double min = 0;
    double max = 0;
  };

  Histogram() : counts_(kBuckets) {}
  explicit Histogram(const Sparse& sparse);

  void record(std::uint64_t picoseconds) {
    ++counts_[bucket_of(picoseconds)];
    sum_ += static_cast<double>(static_cast<std::int64_t>(picoseconds));
    min_ = std::min(min_, picoseconds);
    max_ = std::max(max_, picoseconds);
  }
  void merge(const Histogram& other);
  /// Every sample divided by two: the one-way time of a ping-pong.
  [[nodiscard]] Histogram halved() const;

  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::optional<double> mean() const;
  /// Absent unless there are samples enough to bound it at 95% confidence.
  [[nodiscard]] std::optional<double> quantile(double fraction) const;
  [[nodiscard]] Sparse sparse() const;

 private:
  static constexpr std::uint32_t kSubBuckets = 1U << kSubBucketBits;
  static constexpr std::uint32_t kBuckets = (65 - kSubBucketBits) * kSubBuckets;

  static std::uint32_t bucket_of(std::uint64_t value) {
    const int shift = 63 - kSubBucketBits - std::countl_zero(value | kSubBuckets);
    return static_cast<std::uint32_t>((static_cast<std::uint64_t>(shift) << kSubBucketBits) +
                                      (value >> shift));
  }
  static std::uint64_t middle_of(std::uint32_t bucket);

  std::vector<std::uint64_t> counts_;
  double sum_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_ = 0;
};

}  // namespace hetbench
