#include "harness/compare/comparison.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/compare/matching.hpp"

namespace hetbench::harness::compare {
namespace {

/// Another program's output may not say which back end it took.
bool same_origin(const Matching::Pair& pair, const Sample& base, const Sample& fresh) {
  return base.fidelity == fresh.fidelity &&
         (base.backends == fresh.backends ||
          (pair.base->second.imported && std::ranges::includes(fresh.backends, base.backends)) ||
          (pair.fresh->second.imported && std::ranges::includes(base.backends, fresh.backends)));
}

/// Such a metric is never better or worse, so it takes no share of the risk, and fails nothing.
bool is_only_informative(const store::Series& series) {
  return series.better == Better::kNeither && counters::is_counter_metric(series.name);
}

/// Says why two samples of one case read different data. The text is empty if they did not, or if a
/// run does not say.
std::string input_difference(const Sample& base, const Sample& fresh) {
  if (base.inputs.empty() || fresh.inputs.empty()) return {};
  // Files are compared by content, since the same files may lie elsewhere.
  const auto only_in = [](const store::Fingerprints& one, const store::Fingerprints& other) {
    return std::ranges::find_if(one, [&](const auto& input) {
      return std::ranges::count(other, input.second, &store::Fingerprints::value_type::second) == 0;
    });
  };
  for (const auto& [one, other] :
       {std::pair{&fresh.inputs, &base.inputs}, {&base.inputs, &fresh.inputs}}) {
    const auto differing = only_in(*one, *other);
    if (differing != one->end()) return fmt::format("the input {} differs", differing->first);
  }
  return {};
}

void add_count(std::vector<std::string>& phrases, std::size_t number, std::string_view noun,
               std::string_view what) {
  if (number == 0) return;
  phrases.push_back(fmt::format("{} {}{} {}", number, noun, number == 1 ? "" : "s", what));
}

class Comparer {
 public:
  Comparer(const RunSamples& base, const RunSamples& fresh, double margin)
      : base_(base), fresh_(fresh), result_{.margin = margin, .has_base = true} {}

  Comparison compare() {
    const Matching matching = match_cases(base_, fresh_);
    for (const Matching::Pair& pair : matching.pairs) add_pair(pair);
    for (const RunSamples::Entry* entry : matching.only_base) {
      if (!entry->second.samples.empty()) result_.only_base.push_back({entry->first});
    }
    for (const RunSamples::Entry* entry : matching.only_fresh) {
      result_.only_fresh.push_back(
          {entry->first, entry->second.trouble(), entry->second.status == store::Status::kFailed});
    }
    result_.environment = environment_differences(base_, fresh_);
    std::ranges::move(context_differences(matching), std::back_inserter(result_.environment));
    if (crowded_[0] != crowded_[1]) {
      result_.environment.push_back(
          {"oversubscribed cases", std::to_string(crowded_[0]), std::to_string(crowded_[1])});
    }
    result_.drift = drift_.summary();
    // On its own hardware, a machine that got slower is the very thing to report.
    result_.allows_for_drift = ran_on_guests(base_) || ran_on_guests(fresh_);
    judge_rows();
    result_.notes = explain_mismatch(base_, fresh_, matching);
    add_notes();
    return std::move(result_);
  }

 private:
  void add_pair(const Matching::Pair& pair) {
    const CaseSamples& before = pair.base->second;
    const CaseSamples& after = pair.fresh->second;
    if (before.samples.empty()) {
      if (after.samples.empty() && after.status != store::Status::kFailed) return;
      const std::string now = after.trouble().empty() ? "" : after.trouble() + "; ";
      result_.only_fresh.push_back({pair.key(), now + "in BASE " + before.trouble(),
                                    after.status == store::Status::kFailed});
      return;
    }
    if (after.status != store::Status::kOk) {
      result_.lost.push_back({pair.key(), after.trouble()});
    } else if (after.samples.empty()) {
      result_.only_base.push_back({pair.key(), "planned in NEW, but not run"});
    }
    for (const Sample& old_sample : before.samples) {
      const auto like_old = [&](const Sample& s) { return same_origin(pair, old_sample, s); };
      for (const Sample& new_sample : after.samples) {
        const auto like_new = [&](const Sample& s) { return same_origin(pair, s, new_sample); };
        // Unlike samples meet only if one of them has no better partner.
        if (like_old(new_sample) || std::ranges::none_of(after.samples, like_old) ||
            std::ranges::none_of(before.samples, like_new)) {
          add_samples(pair, old_sample, new_sample);
        }
      }
    }
  }

  void add_samples(const Matching::Pair& pair, const Sample& before, const Sample& after) {
    const std::size_t rows_before = result_.rows.size();
    const bool imported = pair.base->second.imported || pair.fresh->second.imported;
    const std::string other_input = input_difference(before, after);
    for (const store::Series& old_series : before.metrics) {
      const store::Series* new_series = after.find(old_series.name);
      if (new_series == nullptr) {
        if (!imported && is_only_informative(old_series)) {
          lacks_counters_ = true;
        } else if (!imported) {
          ++vanished_[pair.key().benchmark + " " + old_series.name];
          ++result_.vanished_metrics;
        }
        continue;
      }
      MetricRow row{{}, &pair.key(), &before, &after, &old_series, new_series};
      if (!same_origin(pair, before, after)) {
        row.remark = before.origin() + " in BASE, " + after.origin() + " in NEW";
      } else if (!other_input.empty()) {
        row.remark = other_input;
      } else if (old_series.unit != new_series->unit || old_series.better != new_series->better) {
        row.remark = "the metric has another unit or direction";
      }
      if (!row.remark.empty()) row.verdict = Verdict::kIncomparable;
      result_.rows.push_back(std::move(row));
    }
    if (result_.rows.size() == rows_before) {
      result_.lost.push_back({pair.key(), "the runs have no metric in common"});
    }
    drift_.add(before, after);
    crowded_[0] += before.oversubscribed ? 1 : 0;
    crowded_[1] += after.oversubscribed ? 1 : 0;
  }

  void judge_rows() {
    std::vector<MetricRow*> tested;
    for (MetricRow& row : result_.rows) {
      if (row.verdict == Verdict::kIncomparable || is_only_informative(*row.base)) continue;
      tested.push_back(&row);
    }
    // A single repetition can get an interval only from other places.
    result_.tests = std::ranges::count_if(tested, [](const MetricRow* row) {
      return has_spread(*row->base, *row->fresh) || row->key->params.find("host") != nullptr;
    });
    const Criteria criteria{result_.margin, std::max<std::size_t>(result_.tests, 1)};
    pool_noise(tested, criteria);
    for (MetricRow& row : result_.rows) {
      Judgement& judgement = row;
      if (row.verdict == Verdict::kIncomparable) {
        judgement.ratio = ratio_of_medians(*row.base, *row.fresh);
        continue;
      }
      judgement = judge(*row.base, *row.fresh, criteria,
                        result_.allows_for_drift
                            ? drift_allowance(*row.base_sample, *row.fresh_sample, row.base->name)
                            : DriftAllowance{},
                        row.pooled);
      if (!row.withheld_by.empty()) {
        row.remark = fmt::format("{} could explain it", row.withheld_by);
      } else if (!has_spread(*row.base, *row.fresh)) {
        row.remark = "one repetition";
      } else if (row.verdict == Verdict::kUndecided && is_coarse(*row.base, *row.fresh)) {
        row.remark = "a few steps of the clock; see the mean";
      } else if (row.verdict != Verdict::kEquivalent &&
                 row.base_sample->oversubscribed != row.fresh_sample->oversubscribed) {
        row.remark =
            fmt::format("{} was oversubscribed", row.base_sample->oversubscribed ? "BASE" : "NEW");
      } else if (row.uncorrected) {
        row.remark = fmt::format("by its own {:g}% interval", 100 * (1 - 2 * kTailOfEquivalence));
      }
    }
  }

  void add_notes() {
    std::vector<std::string>& notes = result_.notes;
    for (const auto& [metric, cases] : vanished_) {
      notes.push_back(
          fmt::format("NEW lacks {} in {} of the cases where BASE has it.", metric, cases));
    }
    if (lacks_counters_) notes.emplace_back("NEW lacks metrics of --counters that BASE has.");
    for (const auto& [side, run] : {std::pair{"BASE", &base_}, {"NEW", &fresh_}}) {
      if (run->records >= run->planned_records || !run->sources.empty()) continue;
      notes.push_back(
          fmt::format("{} has {} of {} planned records; `hetbench run --resume --out {}` "
                      "completes it.",
                      side, run->records, run->planned_records, shell_quoted(run->path.string())));
    }
    if (base_.manifest.plan.until || fresh_.manifest.plan.until) {
      notes.emplace_back(
          "The intervals allow for the stopping of --until, so they are wider than those of as "
          "many fixed repetitions.");
    }
    bool has_single_alone = false;
    bool has_single_pooled = false;
    for (const MetricRow& row : result_.rows) {
      if (has_spread(*row.base, *row.fresh)) continue;
      (row.pooled ? has_single_pooled : has_single_alone) = true;
    }
    if (has_single_alone) {
      notes.emplace_back(
          "A single repetition has no spread, so its ratio is shown and nothing is claimed.");
    }
    if (has_single_pooled) {
      notes.emplace_back(
          "A single repetition is judged by the noise at other places. A passing disturbance then "
          "looks like a change, so measure a place again before you act on it.");
    }
    if (std::error_code absent; std::filesystem::equivalent(base_.path, fresh_.path, absent)) {
      notes.emplace_back("BASE and NEW are the same run; measure twice to see the noise floor.");
    }
  }

  const RunSamples& base_;
  const RunSamples& fresh_;
  Comparison result_;
  DriftMeter drift_;
  std::array<std::size_t, 2> crowded_{};
  std::map<std::string, std::size_t> vanished_;
  bool lacks_counters_ = false;
};

}  // namespace

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(rows, verdict, &MetricRow::verdict);
}

bool MetricRow::is_open() const {
  return verdict == Verdict::kUndecided && !is_only_informative(*base) && !is_coarse(*base, *fresh);
}

std::vector<std::string> Comparison::unjudged() const {
  std::vector<std::string> phrases;
  add_count(phrases, std::ranges::count_if(rows, &MetricRow::is_open), "metric", "undecided");
  add_count(phrases, only_base.size(), "case", "of BASE missing from NEW");
  add_count(phrases, vanished_metrics, "metric", "of BASE missing from NEW");
  add_count(phrases, std::ranges::count_if(only_fresh, &UnmatchedCase::failed), "case",
            "failed in NEW and not measured in BASE");
  return phrases;
}

std::vector<std::string> Comparison::failures(Strictness strictness) const {
  std::vector<std::string> reasons;
  if (has_base && rows.empty()) reasons.emplace_back("no case was measured in both runs");
  add_count(reasons, count(Verdict::kWorse), "metric", "worse");
  add_count(reasons, count(Verdict::kIncomparable), "metric", "incomparable");
  add_count(reasons, lost.size(), "case", "of BASE failed or skipped in NEW");
  const auto is_unmet = [](const LimitCheck& check) { return !check.fault.empty(); };
  add_count(reasons, std::ranges::count_if(limits, is_unmet), "limit check", "not met");
  if (strictness == Strictness::kStrict) std::ranges::move(unjudged(), std::back_inserter(reasons));
  return reasons;
}

std::string_view Comparison::outcome(Strictness strictness) const {
  if (!failures(strictness).empty()) return "fail";
  return unjudged().empty() ? "pass" : "inconclusive";
}

Comparison compare_runs(const RunSamples& base, const RunSamples& fresh, double margin) {
  return Comparer(base, fresh, margin).compare();
}

}  // namespace hetbench::harness::compare
