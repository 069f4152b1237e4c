#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "harness/compare/comparison.hpp"
#include "harness/health/statistics.hpp"

namespace hetbench::harness::compare {
namespace {

/// Fewer rows than this say too little about each other.
constexpr std::size_t kSmallestPool = 8;
/// Different cases do not show what changes from one run to the next, as like places do. Pooling
/// them therefore never narrows an interval to fewer than this many of its own standard errors.
constexpr double kLeastErrorsAcrossCases = 7;
/// The runs must be this factor apart, at least, for their separation alone to decide.
constexpr double kLeastSeparation = 1.25;
/// This many places may be erratic without setting the standard for the others.
constexpr std::size_t kErraticPlaces = 2;

struct Member {
  MetricRow* row = nullptr;
  Change change;
};
using Pool = std::vector<Member>;

/// Returns the value that `larger` others exceed, or zero if there are not so many.
double largest_but(std::size_t larger, std::vector<double> values) {
  if (larger >= values.size()) return 0;
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(larger);
  std::ranges::nth_element(values, nth, std::greater<>{});
  return *nth;
}

/// Returns the logarithm of the largest value over the smallest.
double log_range(const store::Series& series) {
  const auto [least, most] = std::ranges::minmax(series.values);
  return least > 0 ? std::log(most / least) : HUGE_VAL;
}

/// Welch's degrees of freedom depend on how the variance is shared between the runs. A row's own
/// share is mostly chance, so they are taken from the share that is usual in the pool.
std::vector<StandardError> errors_in(const Pool& pool) {
  std::vector<double> of_base, of_fresh;
  for (const Member& member : pool) {
    of_base.push_back(member.change.base.variance);
    of_fresh.push_back(member.change.fresh.variance);
  }
  const double usual_base = median(std::move(of_base)), usual_fresh = median(std::move(of_fresh));
  std::vector<StandardError> errors;
  errors.reserve(pool.size());
  for (const Member& member : pool) {
    Change usual = member.change;
    usual.base.variance = usual_base;
    usual.fresh.variance = usual_fresh;
    errors.push_back({member.change.error().value, usual.error().degrees_of_freedom});
  }
  return errors;
}

/// Returns how far the noise of its repetitions may have moved each member's change.
std::vector<double> half_widths_of(const Pool& pool, const std::vector<StandardError>& errors,
                                   double tail) {
  std::vector<StandardError> noisy = errors;
  std::erase_if(noisy, [](const StandardError& error) { return error.value == 0; });
  if (noisy.empty()) return std::vector<double>(errors.size());
  NoiseLevels levels(noisy);
  std::vector<double> half_widths;
  half_widths.reserve(errors.size());
  for (std::size_t index = 0; index < pool.size(); ++index) {
    const double own_tail = tail * pool[index].change.share_of_risk;
    half_widths.push_back(errors[index].value > 0 ? levels.half_width(errors[index], own_tail) : 0);
  }
  return half_widths;
}

/// Holds the standard deviation of the changes of healthy places, and how many places that is from.
struct Scatter {
  double deviation = 0;
  std::size_t places = 0;
};

/// It starts from the shortest span that holds half of the changes, so that a fault in as many as
/// half of the places is not taken for noise.
Scatter scatter_of(std::vector<double> changes) {
  std::ranges::sort(changes);
  const std::size_t half = (changes.size() + 1) / 2;
  const auto span_from = [&](std::size_t from) { return changes[from + half - 1] - changes[from]; };
  std::size_t first = 0;
  for (std::size_t from = 1; from + half <= changes.size(); ++from) {
    if (span_from(from) < span_from(first)) first = from;
  }
  // The shortest half of a few values is often far too short, so the window is generous.
  const double centre = changes[first + half / 2];
  const double window = (4 + 40 / static_cast<double>(changes.size())) *
                        health::deviation_from_mad(span_from(first) / 2);
  std::vector<double> healthy = changes;
  std::erase_if(healthy, [&](double change) { return std::abs(change - centre) > window; });
  double mean = 0, squares = 0;
  for (const double change : healthy) mean += change / static_cast<double>(healthy.size());
  for (const double change : healthy) squares += (change - mean) * (change - mean);
  return {std::sqrt(squares / static_cast<double>(healthy.size() - 1)), healthy.size()};
}

/// Each place may also differ from one run to the next in a way that its repetitions do not show.
/// That appears as changes that scatter more widely than their standard errors explain.
double half_width_between_runs(const std::vector<double>& changes, double usual_error,
                               double tail) {
  auto [deviation, places] = scatter_of(changes);
  if (usual_error > 0) {
    // Noise goes both ways. If hardly any place moved one way, then the scatter is that of a real
    // change of uneven size. A tenth of normal noise lies beyond 1.28 deviations on each side, so
    // this bound is about twice the deviation of true noise.
    constexpr double kGenerosity = 1.5;
    const std::size_t tenth = changes.size() / 10;
    const double rise = largest_but(tenth, changes);
    const double fall = -largest_but(changes.size() - 1 - tenth, changes);
    deviation = std::clamp(kGenerosity * std::min(rise, fall), 0.0, deviation);
  }
  const double unexplained = std::max(deviation * deviation - usual_error * usual_error, 0.0);
  return student_quantile(static_cast<double>(places - 1), tail) * std::sqrt(unexplained);
}

/// A disturbance that hits a share q of all repetitions hits all n of a place with the chance q^n,
/// and then looks like a steady change. This is the size of the disturbances that are common enough
/// for that. A place that is unsteady in both runs is merely noisy, and does not count.
double size_of_strays(const Pool& pool, double tail) {
  constexpr double kTimesTheOtherRun = 4;
  std::vector<double> sizes, fewest;
  double repetitions = 0;
  for (const auto& [row, change] : pool) {
    const double before = log_range(*row->base), after = log_range(*row->fresh);
    const auto [steadier, wilder] = std::minmax(before, after);
    if (std::isfinite(wilder) && wilder > kTimesTheOtherRun * steadier) sizes.push_back(wilder);
    fewest.push_back(std::min(change.base.count, change.fresh.count));
    repetitions += change.base.count + change.fresh.count;
  }
  const double harmless_share = std::pow(tail, 1 / median(std::move(fewest))) / 2;
  const auto harmless = static_cast<std::size_t>(harmless_share * repetitions);
  return largest_but(std::max(harmless, kErraticPlaces), std::move(sizes));
}

/// A broken place is often erratic as well as slow, which makes its standard error huge. It is
/// still found if all its repetitions are further from BASE than other places ever range.
void allow_separation(const Pool& pool) {
  constexpr double kFewestRepetitions = 3;
  constexpr double kTimesTheSteadierRun = 3;
  std::vector<double> ranges;
  ranges.reserve(pool.size());
  for (const Member& member : pool) {
    ranges.push_back(std::max(log_range(*member.row->base), log_range(*member.row->fresh)));
  }
  const double least =
      std::max(std::log(kLeastSeparation), largest_but(kErraticPlaces, std::move(ranges)));
  for (const auto& [row, change] : pool) {
    if (std::min(change.base.count, change.fresh.count) < kFewestRepetitions) continue;
    const double steadier = std::min(log_range(*row->base), log_range(*row->fresh));
    row->pooled->slack = std::max(least, kTimesTheSteadierRun * steadier);
  }
}

std::vector<double> changes_in(const Pool& pool) {
  std::vector<double> changes;
  changes.reserve(pool.size());
  for (const Member& member : pool) changes.push_back(member.change.size);
  return changes;
}

void pool_repeated_places(const Pool& pool, double tail) {
  std::vector<StandardError> errors = errors_in(pool);
  std::vector<double> values;
  values.reserve(errors.size());
  for (const StandardError& error : errors) values.push_back(error.value);
  const double usual_error = median(std::move(values));
  // Where most places are noisy, repetitions that agree exactly do so by rounding.
  for (StandardError& error : errors) {
    if (error.value == 0) error.value = usual_error;
  }
  const std::vector<double> changes = changes_in(pool);
  const auto whole_reaches = [&](double chance) {
    std::vector<double> half_widths = half_widths_of(pool, errors, chance);
    const double between = half_width_between_runs(changes, usual_error, chance);
    for (double& half_width : half_widths) half_width = std::hypot(half_width, between);
    return half_widths;
  };
  const std::vector<double> jointly = whole_reaches(tail),
                            alone = whole_reaches(kTailOfEquivalence);
  const double stray = size_of_strays(pool, tail);
  for (std::size_t index = 0; index < pool.size(); ++index) {
    pool[index].row->pooled = {.cases = pool.size(),
                               .half_width = jointly[index],
                               .stray_rise = stray,
                               .stray_fall = stray,
                               .equivalence_half_width = alone[index]};
  }
  allow_separation(pool);
}

/// With one value in each run, the scatter of the changes is all that is known of the noise. Its
/// tail shows in the places that moved the other way, one of which may really have been mended.
void pool_unrepeated_places(const Pool& pool, double tail) {
  constexpr double kTimesTheOtherWay = 2;
  const std::vector<double> changes = changes_in(pool);
  const double half_width = half_width_between_runs(changes, 0, tail);
  const double rise = std::max(largest_but(1, changes), 0.0);
  const double fall = std::max(-largest_but(changes.size() - 2, changes), 0.0);
  for (const Member& member : pool) {
    member.row->pooled = {pool.size(), half_width, kTimesTheOtherWay * fall,
                          kTimesTheOtherWay * rise};
  }
}

void pool_cases(const Pool& pool, double tail) {
  std::vector<double> half_widths;
  for (std::size_t index = 0; index < pool.size(); ++index) {
    const StandardError own = pool[index].change.error();
    const double own_tail = tail * pool[index].change.share_of_risk;
    if (student_quantile(own.degrees_of_freedom, own_tail) <= kLeastErrorsAcrossCases) continue;
    if (half_widths.empty()) half_widths = half_widths_of(pool, errors_in(pool), tail);
    pool[index].row->pooled = {pool.size(),
                               std::max(half_widths[index], kLeastErrorsAcrossCases * own.value)};
  }
}

}  // namespace

void pool_noise(std::span<MetricRow* const> rows, Criteria criteria) {
  // A metric is known by its benchmark and its name.
  using Metric = std::pair<std::string_view, std::string_view>;
  using Path = std::pair<Fidelity, store::Backends>;
  std::map<std::tuple<Metric, Params, Path, bool, bool>, Pool> by_case;
  std::map<Metric, Pool> by_metric;
  const auto pool_by_metric = [&](const Member& member) {
    if (!has_spread(*member.row->base, *member.row->fresh)) return;
    by_metric[{member.row->key->benchmark, member.row->base->name}].push_back(member);
  };
  for (MetricRow* row : rows) {
    const Member member{row, change_between(*row->base, *row->fresh)};
    const bool is_finite = std::isfinite(member.change.size + member.change.error().value);
    if (member.change.scale == Change::Scale::kAbsolute || !is_finite) continue;
    Params shared = row->key->params;
    const bool is_pair = shared.find("peer") != nullptr;
    if (shared.find("host") == nullptr) {
      pool_by_metric(member);
      continue;
    }
    for (const char* name : {"host", "peer", "adapter", "gpu"}) shared.erase(name);
    const bool repeated = member.change.error().degrees_of_freedom > 0;
    by_case[{Metric{row->key->benchmark, row->base->name}, std::move(shared),
             Path{row->fresh_sample->fidelity, row->fresh_sample->backends}, is_pair, repeated}]
        .push_back(member);
  }
  for (const auto& [key, pool] : by_case) {
    if (pool.size() < kSmallestPool) {
      std::ranges::for_each(pool, pool_by_metric);
    } else if (std::get<4>(key)) {
      pool_repeated_places(pool, criteria.tail());
    } else {
      pool_unrepeated_places(pool, criteria.tail());
    }
  }
  Pool rest;
  for (const auto& [metric, pool] : by_metric) {
    if (pool.size() >= kSmallestPool) {
      pool_cases(pool, criteria.tail());
    } else {
      rest.insert(rest.end(), pool.begin(), pool.end());
    }
  }
  if (rest.size() > 1) pool_cases(rest, criteria.tail());
}

}  // namespace hetbench::harness::compare
