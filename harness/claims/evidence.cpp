#include "harness/claims/evidence.hpp"

#include <algorithm>
#include <limits>

#include <hetbench/error.hpp>

#include "harness/store/statistics.hpp"

namespace hetbench::harness::claims {

void ClaimEvidence::Readings::add(const store::Record& record, double value,
                                  store::Sampling sampling) {
  values.push_back(value);
  repetitions = std::max(repetitions, ++of_case[record]);
  is_sequential |= sampling == store::Sampling::kSequential;
}

bool ClaimEvidence::Readings::has_interval() const {
  return is_sequential && of_case.size() == 1 && repetitions >= plan::kFewestSequentialRepetitions;
}

store::Interval ClaimEvidence::Readings::spread(double risk) const {
  if (has_interval())
    return store::median_interval(values, store::Sampling::kSequential, risk).value();
  const auto [low, high] = std::ranges::minmax(values);
  return {low, high};
}

void ClaimEvidence::add(std::size_t side, const store::Record& record, const ProbedLinks& links,
                        store::Sampling sampling) {
  const Quantity& quantity = quantities_[side];
  // Another tool's output shows no hosts or adapters, so the user answers for those.
  const bool is_foreign = !quantity.output_of.empty();
  const Needs needs = is_foreign ? Needs{.hardware = claim_->needs.hardware} : claim_->needs;
  const auto metric = std::ranges::find(record.metrics, quantity.metric, &store::Measurement::name);
  MissingEvidence& objection = objections_.at(side);
  if (record.status == store::Status::kSkipped && record.source.empty()) {
    objection = {Reproduction::kNeedsHardware, "its case was skipped: " + record.reason};
  } else if (record.status != store::Status::kOk) {
    failure_ = "its case gave no result: " + record.reason;
  } else if (metric == record.metrics.end()) {
    // Some metrics exist only on hardware.
    objection = {Reproduction::kNeedsHardware, objection_to(record, claim_->unit, needs, links)};
    failure_ = "its case has no " + quantity.metric;
  } else if (!is_ratio() && metric->unit != claim_->unit) {
    throw InputError("{}: {} is in {}, so write that as the claim's unit", quantity.origin,
                     quantity.metric, to_string(metric->unit));
  } else if (std::string why = objection_to(record, metric->unit, needs, links); !why.empty()) {
    objection = {Reproduction::kNeedsHardware, std::move(why)};
  } else if (std::string how = mismatch_with_paper(record, needs); !how.empty()) {
    objection = {Reproduction::kNotComparable, std::move(how)};
  } else if (is_foreign && is_ratio()) {
    anywhere_.at(side).add(record, metric->value, sampling);
  } else {
    Place place{{}, record.fidelity};
    for (const store::RankRecord& rank : record.ranks) place.first.emplace(rank.host, rank.adapter);
    places_[place].at(side).add(record, metric->value, sampling);
  }
}

std::optional<Estimate> ClaimEvidence::estimate_at(const Sides& sides) const {
  const Readings& above = sides[0].values.empty() ? anywhere_[0] : sides[0];
  if (above.values.empty()) return std::nullopt;
  // The two sides of a ratio share the risk.
  const double risk = is_ratio() ? 0.025 : 0.05;
  const auto [low, high] = above.spread(risk);
  if (!is_ratio()) {
    return Estimate{median(above.values), {low, high}, above.repetitions,
                    above.values.size(),  {},          above.has_interval()};
  }
  const Readings& below = sides[1].values.empty() ? anywhere_[1] : sides[1];
  if (below.values.empty() || median(below.values) == 0) return std::nullopt;
  const auto [least, most] = below.spread(risk);
  return Estimate{median(above.values) / median(below.values),
                  {low / most, least > 0 ? high / least : std::numeric_limits<double>::infinity()},
                  std::min(above.repetitions, below.repetitions),
                  above.values.size() + below.values.size(),
                  {},
                  above.has_interval() || below.has_interval()};
}

std::optional<Estimate> ClaimEvidence::estimate() const {
  Estimate all{.repetitions = SIZE_MAX};
  std::vector<double> values;
  std::vector<double> lows;
  std::vector<double> highs;
  for (const auto& [place, sides] : places_) {
    const std::optional<Estimate> own = estimate_at(sides);
    if (!own) continue;
    values.push_back(own->value);
    lows.push_back(own->spread.low);
    highs.push_back(own->spread.high);
    all.repetitions = std::min(all.repetitions, own->repetitions);
    all.records += own->records;
    all.is_interval |= own->is_interval;
    all.fidelity = std::max(all.fidelity, place.second);
  }
  if (values.empty()) return std::nullopt;
  all.value = median(values);
  all.spread = {median(lows), median(highs)};
  return all;
}

MissingEvidence ClaimEvidence::lack() const {
  for (std::size_t side = 0; side < quantities_.size(); ++side) {
    const auto has_side = [&](const auto& entry) { return !entry.second.at(side).values.empty(); };
    const bool measured =
        !anywhere_.at(side).values.empty() || std::ranges::any_of(places_, has_side);
    if (!measured && !objections_.at(side).reason.empty()) return objections_.at(side);
  }
  if (!failure_.empty()) return {Reproduction::kNotRun, failure_};
  if (places_.empty()) return {Reproduction::kNotRun, "no run has its case"};
  return {Reproduction::kNotRun,
          "the ratio needs both cases on the same hosts, and a denominator above zero"};
}

}  // namespace hetbench::harness::claims
