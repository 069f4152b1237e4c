#include <nlohmann/json.hpp>

#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness {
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

/// The name of the case, and which aggregate of it the entry is, if any.
std::pair<std::string, std::string> gbench_identity(const GbenchEntry& entry) {
  const auto name = entry.at("name").get<std::string>();
  if (entry.contains("run_type")) {
    return {entry.value("run_name", name), entry.value("aggregate_name", "")};
  }
  for (const std::string aggregate : {"mean", "median", "stddev", "BigO", "RMS"}) {
    if (name.ends_with("_" + aggregate)) return {name.substr(0, name.rfind('_')), aggregate};
  }
  return {name, ""};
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

std::vector<Measurement> gbench_metrics(const GbenchEntry& entry) {
  static const std::set<std::string> bookkeeping = {"family_index", "per_family_instance_index",
                                                    "repetitions",  "repetition_index",
                                                    "threads",      "iterations",
                                                    "real_time",    "cpu_time"};
  const auto seconds = static_cast<double>(
      parse_quantity("1" + entry.value("time_unit", std::string("ns")), Unit::kSeconds));
  std::vector<Measurement> metrics;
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
      record.status = failed ? Status::kFailed : Status::kSkipped;
      record.reason =
          "Google Benchmark says: " + entry->value(failed ? "error_message" : "skip_message", "");
      return record;
    }
    for (const Measurement& metric : gbench_metrics(*entry)) {
      if (!values.contains(metric.name)) record.metrics.push_back(metric);
      values[metric.name].push_back(metric.value);
    }
  }
  if (record.metrics.empty()) throw InputError("{} has no time", name);
  for (Measurement& metric : record.metrics) metric.value = median(values[metric.name]);
  if (entries.size() > 1) {
    record.notes.insert(
        "Repetitions in one process are not independent, so each file gives one: their median.");
  }
  return record;
}

Imports gbench_records(const GbenchEntry& document) {
  std::vector<std::string> names;
  std::map<std::string, std::map<std::string, std::vector<const GbenchEntry*>>> by_aggregate;
  for (const GbenchEntry& entry : document.at("benchmarks")) {
    const auto [name, aggregate] = gbench_identity(entry);
    if (!by_aggregate.contains(name)) names.push_back(name);
    by_aggregate[name][aggregate].push_back(&entry);
  }
  Imports imports;
  for (const std::string& name : names) {
    // A file may have been written with the aggregates only.
    for (const char* aggregate : {"", "median", "mean"}) {
      const auto& entries = by_aggregate[name][aggregate];
      if (entries.empty()) continue;
      add_import(imports, gbench_record(name, entries));
      break;
    }
  }
  return imports;
}

}  // namespace

Imports read_gbench(std::string_view text) {
  try {
    Imports imports = gbench_records(GbenchEntry::parse(with_nulls(text)));
    if (imports.empty()) throw InputError("Google Benchmark ran no benchmark");
    return imports;
  } catch (const GbenchEntry::exception& error) {
    throw InputError("Google Benchmark's JSON is cut short or damaged; run it again ({:.200})",
                     error.what());
  }
}

}  // namespace hetbench::harness
