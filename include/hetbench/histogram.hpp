#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

/// Distributions of times. Every target brings them.
namespace hetbench {

/// The fewest samples of which Histogram::quantile() gives a median. A benchmark of slow operations
/// makes at least so many, however short its duration.
inline constexpr std::size_t kSamplesForMedian = 6;

/// A distribution of times, recorded in picoseconds and read in seconds. Its buckets are
/// log-linear, so a percentile is within 0.8% of the sample, and the mean is exact. One thread at a
/// time may use it: give each thread its own, and merge them. Only the constructor from Sparse
/// throws.
class Histogram {
 public:
  /// Each power of two is divided into 2^kSubBucketBits buckets.
  static constexpr int kSubBucketBits = 6;
  static constexpr double kResolution = 1e-12;  ///< The seconds in one unit of record().

  /// The stored form, which lists only the occupied buckets.
  struct Sparse {
    std::vector<std::uint32_t> buckets;  ///< The numbers of the occupied buckets.
    std::vector<std::uint64_t> counts;   ///< How many samples each of them holds.
    double sum = 0;                      ///< The sum of the samples.
    double min = 0;                      ///< The least sample.
    double max = 0;                      ///< The greatest sample.
  };

  /// An empty histogram.
  Histogram() : counts_(kBuckets) {}
  /// Restores a stored histogram. Throws std::out_of_range if it is damaged.
  explicit Histogram(const Sparse& sparse);

  /// Adds one sample. It allocates nothing, so it may be called in a timed loop.
  void record(std::uint64_t picoseconds) {
    ++counts_[bucket_of(picoseconds)];
    sum_ += static_cast<double>(static_cast<std::int64_t>(picoseconds));
    min_ = std::min(min_, picoseconds);
    max_ = std::max(max_, picoseconds);
  }
  /// Adds all the samples of another.
  void merge(const Histogram& other);
  /// A copy with every sample divided by two, as for the one-way time of a ping-pong.
  [[nodiscard]] Histogram halved() const;

  /// The number of samples.
  [[nodiscard]] std::uint64_t count() const;
  /// The mean in seconds, which is absent if there are no samples.
  [[nodiscard]] std::optional<double> mean() const;
  /// The time in seconds that `fraction` of the samples do not exceed. It is absent unless there
  /// are enough samples to bound it with 95% confidence.
  [[nodiscard]] std::optional<double> quantile(double fraction) const;
  /// The form in which a record stores it.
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
