#include "harness/import/gbench.hpp"

#include <nlohmann/json.hpp>

#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::import {
namespace {

using GbenchEntry = nlohmann::json;

/// Google Benchmark writes NaN and Infinity bare, which JSON does not allow.
std::string with_nulls(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  for (bool quoted = false; !text.empty();) {
    std::size_t bare = 0;
    for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
      if (!quoted && text.starts_with(word)) bare = word.size();
    }
    quoted ^= text[0] == '"';
    const std::string_view next = text.substr(0, quoted && text[0] == '\\' ? 2 : 1);
    valid += bare > 0 ? "null" : next;
    text.remove_prefix(bare > 0 ? bare : next.size());
  }
  return valid;
}

/// Returns the name of the case, and which aggregate of it the entry is, if any. Where the entry
/// does not say, a suffix is an aggregate's if the rest of the name has a standard deviation or a
/// complexity.
std::pair<std::string, std::string> gbench_identity(const GbenchEntry& entry,
                                                    const std::set<std::string>& names) {
  const auto name = entry.at("name").get<std::string>();
  if (entry.contains("run_type")) {
    return {entry.value("run_name", name), entry.value("aggregate_name", "")};
  }
  const std::size_t bar = name.rfind('_');
  if (bar == std::string::npos || names.contains(name + "_stddev")) return {name, ""};
  const std::string stem = name.substr(0, bar), suffix = name.substr(bar + 1);
  const bool is_aggregate = names.contains(stem + "_stddev") || suffix == "BigO" ||
                            suffix == "RMS" ||
                            (suffix == "mean" && names.contains(stem + "_median")) ||
                            (suffix == "median" && names.contains(stem + "_mean"));
  return is_aggregate ? std::pair(stem, suffix) : std::pair(name, std::string());
}

/// "Copy/64/threads:2/repeats:5" gives gbench/Copy with arg0=64 and threads=2.
void read_gbench_name(const std::string& name, Imported& record) {
  static const std::set<std::string> controls = {"repeats", "iterations", "min_time",
                                                 "min_warmup_time"};
  const std::vector<std::string> parts = split(name, '/');
  record.benchmark = "gbench/" + parts.front();
  std::size_t position = 0;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const std::vector<std::string> sides = split(part, ':');
    if (part == "manual_time" || part == "real_time" || part == "process_time") {
      record.params.set("use_" + part, true);
    } else if (const auto number = number_in(part)) {
      record.params.set(fmt::format("arg{}", position++), *number);
    } else if (sides.size() != 2) {
      record.benchmark += "/" + part;
    } else if (!controls.contains(sides[0])) {
      record.params.set(sides[0], imported_value(nullptr, sides[0], sides[1]));
    }
  }
}

std::vector<store::Measurement> gbench_metrics(const GbenchEntry& entry) {
  static const std::set<std::string> bookkeeping = {"family_index", "per_family_instance_index",
                                                    "repetitions",  "repetition_index",
                                                    "threads",      "iterations",
                                                    "real_time",    "cpu_time"};
  const auto seconds = static_cast<double>(
      parse_quantity("1" + entry.value("time_unit", std::string("ns")), Unit::kSeconds));
  std::vector<store::Measurement> metrics;
  for (const char* time : {"real_time", "cpu_time"}) {
    if (!entry.at(time).is_number() || entry.at(time) <= 0) continue;
    metrics.push_back(
        imported_metric(time, entry.at(time).get<double>() * seconds, Unit::kSeconds));
  }
  for (const auto& [key, value] : entry.items()) {
    if (!value.is_number() || bookkeeping.contains(key)) continue;
    const auto number = value.get<double>();
    if (key == "bytes_per_second") {
      metrics.push_back(imported_metric("bandwidth", number, Unit::kBytesPerSecond));
    } else if (key == "items_per_second") {
      metrics.push_back(imported_metric("throughput", number, Unit::kOpsPerSecond));
    } else {
      const bool taken = key == "bandwidth" || key == "throughput";
      metrics.push_back(imported_metric(taken ? key + "_counter" : key, number, Unit::kOne));
    }
  }
  return metrics;
}

/// Repetitions inside one process are not independent, so they give one record: their median.
Imported gbench_record(const std::string& name, const std::vector<const GbenchEntry*>& entries) {
  Imported record;
  record.source = "google-benchmark";
  read_gbench_name(name, record);
  std::map<std::string, std::vector<double>> values;
  for (const GbenchEntry* entry : entries) {
    const std::string label = entry->value("label", "");
    for (const std::string_view fidelity : kFidelityNames) {
      if (!label.starts_with(fmt::format("fidelity={}", fidelity))) continue;
      record.shown_fidelity = std::max(record.shown_fidelity.value_or(Fidelity::kHardware),
                                       enum_named<Fidelity>(kFidelityNames, fidelity));
    }
    if (const bool failed = entry->value("error_occurred", false);
        failed || entry->value("skipped", false)) {
      record.status = failed ? store::Status::kFailed : store::Status::kSkipped;
      record.reason =
          "Google Benchmark says: " + entry->value(failed ? "error_message" : "skip_message", "");
      return record;
    }
    for (const store::Measurement& metric : gbench_metrics(*entry)) {
      if (!values.contains(metric.name)) record.metrics.push_back(metric);
      values[metric.name].push_back(metric.value);
    }
  }
  if (record.metrics.empty()) {
    record.status = store::Status::kSkipped;
    record.reason = "Google Benchmark printed no time";
  }
  for (store::Measurement& metric : record.metrics) metric.value = median(values[metric.name]);
  if (entries.size() > 1) {
    record.notes.insert(
        "Repetitions in one process are not independent, so each file gives one: their median.");
  }
  return record;
}

/// Holds the entries of one registered benchmark with one set of arguments.
struct GbenchInstance {
  std::string name;
  std::map<std::string, std::vector<const GbenchEntry*>> by_aggregate;
};

/// A program may register several benchmarks under one name.
std::vector<GbenchInstance> gbench_instances(const GbenchEntry& entries) {
  std::set<std::string> names;
  for (const GbenchEntry& entry : entries) names.insert(entry.at("name").get<std::string>());
  std::vector<GbenchInstance> instances;
  std::map<std::pair<std::string, double>, std::size_t> latest;
  for (const GbenchEntry& entry : entries) {
    const auto [name, aggregate] = gbench_identity(entry, names);
    const auto [place, is_new] =
        latest.try_emplace({name, entry.value("family_index", -1.0)}, instances.size());
    bool starts_anew = is_new;
    if (!is_new && !entry.contains("family_index")) {
      // Repetitions are followed by their aggregates, and the next benchmark starts after those.
      const auto& known = instances[place->second].by_aggregate;
      const bool is_repeated = names.contains(name + "_mean");
      starts_anew = !aggregate.empty()                   ? known.contains(aggregate)
                    : entry.contains("repetition_index") ? entry.at("repetition_index") == 0
                                                         : !is_repeated || known.contains("mean");
    }
    if (starts_anew) {
      place->second = instances.size();
      instances.push_back({name});
    }
    instances[place->second].by_aggregate[aggregate].push_back(&entry);
  }
  return instances;
}

Params gbench_context(const GbenchEntry& document) {
  Params context;
  if (!document.contains("context")) return context;
  for (const auto& [key, name] : {std::pair{"host_name", "host"}, {"executable", "program"}}) {
    const std::string value = document.at("context").value(key, "");
    if (!value.empty()) context.set(name, value.substr(value.starts_with("./") ? 2 : 0));
  }
  return context;
}

}  // namespace

void read_gbench_run(const nlohmann::json& document, Reading& reading) {
  const Params context = gbench_context(document);
  Imports records;
  std::vector<std::string> labels;
  std::map<plan::CaseKey, std::vector<std::size_t>> namesakes;
  for (const GbenchInstance& instance : gbench_instances(document.at("benchmarks"))) {
    // A file may have been written with the aggregates only.
    for (const char* aggregate : {"", "median", "mean"}) {
      const auto entries = instance.by_aggregate.find(aggregate);
      if (entries == instance.by_aggregate.end()) continue;
      Imported& record = add_import(records, gbench_record(instance.name, entries->second));
      record.context = context;
      labels.push_back(entries->second.front()->value("label", ""));
      namesakes[record].push_back(records.size() - 1);
      break;
    }
  }
  for (const auto& [key, positions] : namesakes) {
    for (std::size_t family = 0; positions.size() > 1 && family < positions.size(); ++family) {
      Imported& record = records[positions[family]];
      record.params.set("family", static_cast<std::int64_t>(family));
      record.notes.insert(
          "Several benchmarks have this name; family numbers them in the program's order.");
      const std::string& label = labels[positions[family]];
      if (!label.empty())
        record.notes.insert(fmt::format("Family {} has the label '{}'.", family, label));
    }
  }
  if (records.empty()) reading.leave_out(0, "Google Benchmark ran no benchmark");
  reading.take(std::move(records));
}

void read_gbench_json(std::string_view text, Reading& reading) {
  read_gbench_run(GbenchEntry::parse(with_nulls(text)), reading);
}

}  // namespace hetbench::harness::import
