#include "harness/health/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/plan/until.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::health {
namespace {

/// Healthy machines of one kind differ by some percent, however steady each is.
constexpr double kLeastFactor = 1.1;
/// A handful of values cannot show how noisy they are.
constexpr std::size_t kFewObservations = 6;
constexpr double kNextToNothing = 1e-30;

}  // namespace

std::optional<Score> score_of(const std::vector<double>& values, Better better) {
  std::vector<double> scores;
  scores.reserve(values.size());
  for (const double value : values) {
    if (value < 0 || (value == 0 && better == Better::kLower)) return std::nullopt;
    scores.push_back(std::log(std::max(value, kNextToNothing)) *
                     (better == Better::kLower ? 1 : -1));
  }
  std::ranges::sort(scores);
  Score score{median(scores), scores[(scores.size() - 1) / 4], 0, scores.size()};
  if (scores.size() < 2) return score;
  const auto count = static_cast<double>(scores.size());
  const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / count;
  double squares = 0;
  for (const double one : scores) squares += (one - mean) * (one - mean);
  score.error = kErrorOfMedian * std::sqrt(squares / (count - 1) / count);
  return score;
}

double value_of(double score, Better better) {
  const double value = std::exp(better == Better::kLower ? score : -score);
  return value < 2 * kNextToNothing ? 0 : value;
}

double usual_error(const std::vector<Score>& scores) {
  // Under --until, a place stops early if its first values happen to agree, even on a wrong level.
  // It is as noisy as the others, so their noise is taken at its number of repetitions.
  std::size_t fewest = SIZE_MAX;
  for (const Score& score : scores) {
    if (score.is_sequential && score.repetitions >= plan::kFewestSequentialRepetitions)
      fewest = std::min(fewest, score.repetitions);
  }
  std::vector<double> errors;
  errors.reserve(scores.size());
  for (const Score& score : scores) {
    const double excess = static_cast<double>(score.repetitions) / static_cast<double>(fewest);
    errors.push_back(score.error * std::sqrt(std::max(excess, 1.0)));
  }
  return median(std::move(errors));
}

double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

double deviation_of(std::vector<double> scores, double centre) {
  if (scores.size() < 3) return 0;
  for (double& score : scores) score = std::abs(score - centre);
  return deviation_from_mad(median(std::move(scores)));
}

double outlier_margin(double deviation, std::size_t observations, std::size_t judged) {
  // The worst of n normal values lies near sqrt(2 ln n), so this leaves room for 100 such runs.
  const double deviations = std::sqrt(2 * std::log(100 * static_cast<double>(judged)));
  // A deviation estimated from few values is often too small.
  const auto count = static_cast<double>(observations);
  const double caution = 1 + 12 / count;
  const double least = observations < kFewObservations ? 1 + 1.6 / count : kLeastFactor;
  return std::max(std::log(least), deviations * caution * deviation);
}

std::optional<double> find_gap(std::vector<double> scores, double least_share,
                               NoiseEstimate noise_estimate) {
  std::ranges::sort(scores);
  const auto fewest =
      static_cast<std::size_t>(std::ceil(least_share * static_cast<double>(scores.size())));
  for (std::size_t good = std::max<std::size_t>(fewest, 2); 4 * good <= 3 * scores.size(); ++good) {
    // Few gaps can be this wide, so the work below is seldom done.
    const double gap = scores[good] - scores[good - 1];
    if (gap <= std::log(kLeastFactor)) continue;
    const std::vector better(scores.begin(), scores.begin() + static_cast<std::ptrdiff_t>(good));
    const double deviation = std::max(deviation_of(better, median(better)), noise_estimate.error);
    if (gap >
        outlier_margin(deviation, good + noise_estimate.extra_repetitions, noise_estimate.judged)) {
      return scores[good - 1];
    }
  }
  return std::nullopt;
}

bool stands_out(const Score& score, double typical, double margin) {
  return score.middle > typical + margin && score.good > typical + std::log(kLeastFactor) / 2;
}

}  // namespace hetbench::harness::health
