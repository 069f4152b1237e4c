#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "hardware/counters/host_counts.hpp"
#include "harness/output/output.hpp"
#include "harness/store/json_field.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::output {
namespace {

Json gbench_context(const store::Manifest& manifest) {
  const store::Invocation& first = manifest.invocations.front();
  Json context = {
      {"date", first.started},
      {"executable", first.command.empty() ? "hetbench" : first.command.front()},
      {"library_build_type", first.build.type == "Debug" ? "debug" : "release"},
      {"hetbench_commit",
       first.build.library_commit.empty() ? first.build.commit : first.build.library_commit}};
  if (first.hosts->empty()) return context;
  const store::JsonField host(first.hosts->front(), "in run.json, hosts[0]");
  context["host_name"] = host["host"].json();
  context["num_cpus"] = host["cpu"]["threads"].json();
  context["cpu_scaling_enabled"] =
      host.value("governor", std::string("performance")) != "performance";
  return context;
}

/// The format's tools compare one time, where lower is better. A rate gives its inverse: the time
/// for one operation or byte.
std::optional<double> gbench_nanoseconds(const Benchmark& declaration,
                                         const store::Record& record) {
  std::vector<std::string> names = declaration.headline;
  for (const store::Measurement& metric : record.metrics) {
    if (!counters::is_counter_metric(metric.name)) names.push_back(metric.name);
  }
  for (const std::string& name : names) {
    const auto metric = std::ranges::find(record.metrics, name, &store::Measurement::name);
    // The mean follows a percentile that is only a few steps of the clock.
    if (metric == record.metrics.end() || metric->value <= 0 || metric->step > 0) continue;
    if (metric->unit == Unit::kSeconds) return metric->value * 1e9;
    if (to_string(metric->unit).ends_with("/s")) return 1e9 / metric->value;
  }
  return std::nullopt;
}

std::string gbench_name(const Benchmark& declaration, const store::Record& record) {
  std::string name = record.benchmark;
  for (const auto& [key, value] : declaration.notable(record.params)) {
    name += fmt::format("/{}:{}", key, Parameter{.type = ParameterType::kText}.format(value));
  }
  return name;
}

}  // namespace

void export_gbench(const std::filesystem::path& run, const Selection& selection) {
  const store::Manifest manifest = store::read_manifest(run);
  print("{\n\"context\": " + store::dump(gbench_context(manifest)) + ",\n\"benchmarks\": [");
  // Benchmarks, and the cases of each, are numbered as they first appear.
  using Numbers = std::map<std::string, std::size_t>;
  Numbers families;
  std::map<std::string, Numbers> cases_of_family;
  std::map<plan::CaseKey, std::size_t> stopped_after;
  for (const plan::Case& planned : manifest.plan.cases) {
    if (planned.stop) stopped_after.emplace(planned, planned.stop->repetitions);
  }
  const char* separator = "\n";
  store::for_each_record(run, [&](store::Record& record) {
    if (!selection.keeps(record)) return;
    const Benchmark& declaration = manifest.declaration(record.benchmark);
    const std::string name = gbench_name(declaration, record);
    Numbers& instances = cases_of_family[record.benchmark];
    Json entry = Json::object();
    entry.get_ref<Json::object_t&>().reserve(record.metrics.size() + 16);
    entry["name"] = name;
    entry["family_index"] = families.try_emplace(record.benchmark, families.size()).first->second;
    entry["per_family_instance_index"] =
        instances.try_emplace(name, instances.size()).first->second;
    entry["run_name"] = name;
    entry["run_type"] = "iteration";
    entry["repetitions"] =
        stopped_after.contains(record) ? stopped_after.at(record) : manifest.plan.repetitions;
    entry["repetition_index"] = record.repetition;
    entry["threads"] = 1;
    entry["iterations"] = 1;
    if (record.status != store::Status::kOk) {
      entry["error_occurred"] = true;
      entry["error_message"] = fmt::format("{}: {}", to_string(record.status), record.reason);
    } else if (const auto time = gbench_nanoseconds(declaration, record)) {
      entry["real_time"] = *time;
      entry["cpu_time"] = *time;
      entry["time_unit"] = "ns";
    }
    for (const store::Measurement& metric : record.metrics) {
      entry[metric.name] = metric.value;
      if (metric.name == "bandwidth") entry["bytes_per_second"] = metric.value;
      if (metric.name == "throughput") entry["items_per_second"] = metric.value;
    }
    entry["label"] =
        fmt::format("fidelity={} {}", to_string(record.fidelity), store::describe(record.backends));
    print(std::exchange(separator, ",\n") + store::dump(entry));
  });
  print("\n]\n}\n");
}

}  // namespace hetbench::harness::output
