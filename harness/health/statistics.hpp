#pragma once

#include <optional>
#include <vector>

#include <hetbench/benchmark.hpp>

/// A score is the logarithm of a value, signed so that higher is worse. Differences between scores
/// are therefore ratios, whatever the unit.
namespace hetbench::harness::health {

/// A median's standard error is this many times a mean's.
inline constexpr double kErrorOfMedian = 1.25;

/// Summarizes the repetitions at one place.
struct Score {
  double middle = 0;
  double good = 0;   ///< Three quarters of the repetitions were at least this bad.
  double error = 0;  ///< This is the standard error of `middle`, or 0 with one repetition.
  std::size_t repetitions = 0;
  bool is_sequential = false;  ///< --until decided the number of repetitions.
};

/// Returns nothing for values that have no logarithm, except that a rate of zero scores very badly.
std::optional<Score> score_of(const std::vector<double>& values, Better better);
double value_of(double score, Better better);

/// Returns the standard error that the margin must allow for in any one of at least one score.
double usual_error(const std::vector<Score>& scores);

/// Returns the median of at least one value. Of two middle values it takes the lower, so that the
/// result is one of the values and a bad half does not move it.
double lower_median(std::vector<double> values);

/// Returns the standard deviation of normal noise that has this median absolute deviation.
inline double deviation_from_mad(double median_distance) { return 1.4826 * median_distance; }
/// Returns the robust standard deviation of scores about their centre. Two scores say nothing about
/// it.
double deviation_of(std::vector<double> scores, double centre);

/// Returns how far above the typical score a place must be to be named, given the standard
/// deviation of healthy places, the number of values behind that, and the number of cases judged in
/// the run.
double outlier_margin(double deviation, std::size_t observations, std::size_t judged);

/// Holds what is known of the noise in some scores, beside the scores themselves.
struct NoiseEstimate {
  double error = 0;                   ///< This is the usual standard error of one score.
  std::size_t extra_repetitions = 0;  ///< This counts all repetitions but the first of each place.
  std::size_t judged = 1;             ///< This is the number of cases in the run.
};

/// The healthy places are at least this share of all.
inline constexpr double kLeastHealthyShare = 0.25;

/// A median and its deviation break down when about half of the places are bad. This finds a gap
/// that has at least `least_share` of the scores on its better side and a quarter on its worse, and
/// is wider than the margin of the better ones. It returns the last score before the gap.
std::optional<double> find_gap(std::vector<double> scores, double least_share,
                               NoiseEstimate noise_estimate);

/// Says whether the median is past the margin and the repetitions agree.
bool stands_out(const Score& score, double typical, double margin);

}  // namespace hetbench::harness::health
