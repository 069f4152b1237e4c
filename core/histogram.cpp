#include <cmath>
#include <numeric>

#include <hetbench/histogram.hpp>

namespace hetbench {

Histogram::Histogram(const Sparse& sparse) : Histogram() {
  if (sparse.buckets.empty()) return;
  for (std::size_t i = 0; i < sparse.buckets.size(); ++i) {
    counts_.at(sparse.buckets[i]) = sparse.counts.at(i);
  }
  sum_ = sparse.sum / kResolution;
  min_ = std::llround(sparse.min / kResolution);
  max_ = std::llround(sparse.max / kResolution);
}

std::uint64_t Histogram::middle_of(std::uint32_t bucket) {
  if (bucket < kSubBuckets) return bucket;
  const std::uint64_t width = std::uint64_t{1} << (bucket / kSubBuckets - 1);
  return (kSubBuckets + bucket % kSubBuckets) * width + width / 2;
}

void Histogram::merge(const Histogram& other) {
  for (std::uint32_t bucket = 0; bucket < kBuckets; ++bucket) {
    counts_[bucket] += other.counts_[bucket];
  }
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

Histogram Histogram::halved() const {
  Histogram half;
  if (count() == 0) return half;
  // Halving maps each bucket into a single bucket, so no accuracy is lost.
  for (std::uint32_t bucket = 0; bucket < kBuckets; ++bucket) {
    half.counts_[bucket_of(middle_of(bucket) / 2)] += counts_[bucket];
  }
  half.sum_ = sum_ / 2;
  half.min_ = min_ / 2;
  half.max_ = max_ / 2;
  return half;
}

std::uint64_t Histogram::count() const {
  return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
}

std::optional<double> Histogram::mean() const {
  const std::uint64_t samples = count();
  if (samples == 0) return std::nullopt;
  return sum_ * kResolution / static_cast<double>(samples);
}

std::optional<double> Histogram::quantile(double fraction) const {
  const auto samples = static_cast<double>(count());
  // This sum is the chance that every sample falls on one side of the true quantile.
  if (std::pow(fraction, samples) + std::pow(1 - fraction, samples) > 0.05) return std::nullopt;
  const auto position = static_cast<std::uint64_t>(std::ceil(fraction * samples));
  std::uint32_t bucket = 0;
  for (std::uint64_t seen = counts_[0]; seen < position;) seen += counts_[++bucket];
  return static_cast<double>(std::clamp(middle_of(bucket), min_, max_)) * kResolution;
}

Histogram::Sparse Histogram::sparse() const {
  Sparse sparse;
  for (std::uint32_t bucket = 0; bucket < kBuckets; ++bucket) {
    if (counts_[bucket] == 0) continue;
    sparse.buckets.push_back(bucket);
    sparse.counts.push_back(counts_[bucket]);
  }
  if (sparse.buckets.empty()) return sparse;
  sparse.sum = sum_ * kResolution;
  sparse.min = static_cast<double>(min_) * kResolution;
  sparse.max = static_cast<double>(max_) * kResolution;
  return sparse;
}

}  // namespace hetbench
