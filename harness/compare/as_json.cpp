#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "harness/compare/comparison.hpp"

namespace hetbench::harness::compare {
namespace {

Json case_json(const plan::CaseKey& key) {
  return {{"benchmark", key.benchmark}, {"params", store::params_to_json(key.params)}};
}

Json number_or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json side_json(const Sample& sample, const store::Series& series) {
  return {{"median", median(series.values)},
          {"unit", to_string(series.unit)},
          {"repetitions", series.values.size()},
          {"backends", sample.backends},
          {"fidelity", to_string(sample.fidelity)}};
}

Json row_json(const MetricRow& row) {
  Json json = case_json(*row.key);
  json["metric"] = row.base->name;
  json["ratio"] = number_or_null(row.ratio);
  json["interval"] = row.interval ? Json::array({row.interval->low, row.interval->high}) : Json();
  json["verdict"] = to_string(row.verdict);
  json["open"] = row.is_open();
  json["unit"] = to_string(row.fresh->unit);
  json["better"] = to_string(row.fresh->better);
  json["base"] = side_json(*row.base_sample, *row.base);
  json["new"] = side_json(*row.fresh_sample, *row.fresh);
  if (row.pooled) json["pooled"] = row.pooled->cases;
  if (!row.remark.empty()) json["remark"] = row.remark;
  return json;
}

Json gap_json(const UnmatchedCase& gap) {
  Json json = case_json(gap.key);
  if (!gap.reason.empty()) json["reason"] = gap.reason;
  return json;
}

Json difference_json(const Difference& difference) {
  return {{"subject", difference.subject},
          {"base", difference.base},
          {"new", difference.fresh},
          {"hosts", compress_hosts(difference.hosts)}};
}

Json drift_json(const LoadDrift& drift) {
  const auto spread = [](const LoadDrift::Spread& of) -> Json {
    return {{"median", of.median}, {"p5", of.middle.low}, {"p95", of.middle.high}};
  };
  return {{"load", drift.load},
          {"ratio", drift.fresh.median / drift.base.median},
          {"base", spread(drift.base)},
          {"new", spread(drift.fresh)}};
}

Json limit_json(const LimitCheck& check) {
  Json json = case_json(check.key);
  json["metric"] = check.metric;
  json["value"] = number_or_null(check.value);
  if (check.value) {
    json["unit"] = to_string(check.unit);
    json["measured"] = check.measured();
  }
  if (check.fidelity) json["fidelity"] = to_string(*check.fidelity);
  json["limit"] = check.bounds;
  json["origin"] = check.origin;
  json["met"] = check.fault.empty();
  if (!check.fault.empty()) json["reason"] = check.fault;
  return json;
}

/// Writes one element at a time, each on a line, since a large cluster's rows would take gigabytes
/// as a tree.
template <class Item, class Convert>
void append_list(std::string& text, const char* name, const std::vector<Item>& items,
                 const Convert& convert) {
  text += fmt::format(" \"{}\": [", name);
  for (const Item& item : items) {
    text.append(&item == items.data() ? "\n  " : ",\n  ").append(store::dump(convert(item)));
  }
  text += "],\n";
}

}  // namespace

std::string comparison_to_json(const Comparison& comparison, Strictness strictness) {
  const auto as_is = [](const std::string& sentence) { return Json(sentence); };
  std::string text = "{\n";
  append_list(text, "rows", comparison.rows, row_json);
  append_list(text, "lost", comparison.lost, gap_json);
  append_list(text, "only_base", comparison.only_base, gap_json);
  append_list(text, "only_new", comparison.only_fresh, gap_json);
  append_list(text, "environment", comparison.environment, difference_json);
  append_list(text, "drift", comparison.drift, drift_json);
  append_list(text, "limits", comparison.limits, limit_json);
  append_list(text, "notes", comparison.notes, as_is);
  append_list(text, "failures", comparison.failures(strictness), as_is);
  append_list(text, "unjudged", comparison.unjudged(), as_is);
  text += fmt::format(" \"outcome\": \"{}\",\n", comparison.outcome(strictness));
  return text + fmt::format(" \"margin\": {}, \"confidence\": {}, \"tests\": {}\n}}\n",
                            comparison.margin, kConfidence, comparison.tests);
}

}  // namespace hetbench::harness::compare
