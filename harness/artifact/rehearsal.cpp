#include "harness/artifact/rehearsal.hpp"

#include <nlohmann/json.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "core/process.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/claims/claims.hpp"
#include "harness/claims/conditions.hpp"
#include "harness/run/invocation.hpp"

namespace hetbench::harness::artifact {
namespace {

namespace fs = std::filesystem;

class ScratchDirectory {
 public:
  ScratchDirectory() {
    std::string pattern = fs::temp_directory_path() / "hetbench-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw Error("cannot create {}: {}; set TMPDIR to another place", pattern, last_error());
    path_ = pattern;
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// The record has every metric that its benchmark declares, and with `counted` every counter. Each
/// has the value 1.
store::Record placeholder_record(const Benchmark& benchmark, bool counted) {
  store::Record record;
  record.benchmark = benchmark.name;
  Histogram samples;
  for (int sample = 0; sample < 3000; ++sample) samples.record(1);  // These give every percentile.
  for (const Metric& metric : benchmark.metrics) {
    if (metric.combine == Combine::kTimeline) {
      record.timelines[metric.name] = {{1, {1, 1}}, metric.unit};
    } else if (metric.combine == Combine::kDistribution) {
      record.histograms[metric.name] = samples;
      for (const auto& [name, value] : summarize_distribution(metric.name, samples))
        record.metrics.push_back({name, 1, metric.unit, metric.better});
    } else {
      record.metrics.push_back({metric.name, 1, metric.unit, metric.better});
    }
  }
  for (const counters::CounterMetric& metric : counters::counter_metrics()) {
    if (counted && benchmark.find_metric(metric.name) == nullptr)
      record.metrics.push_back({metric.name, 1, metric.unit, Better::kNeither});
  }
  return record;
}

/// Line N of its records belongs to case N of the plan.
void write_placeholder_run(const Experiment& experiment, std::span<const claims::Claim> own,
                           const fs::path& path) {
  store::Manifest manifest{.invocations = {run::this_invocation({}, {})}, .plan = experiment.plan};
  manifest.plan.repetitions = 1;
  manifest.plan.until.reset();
  std::map<std::string, store::Record> models;
  std::vector<store::Record> records;
  for (const plan::Case& planned : experiment.plan.cases) {
    const Benchmark& benchmark = *experiment.catalog.find(planned.benchmark);
    if (manifest.benchmarks.try_emplace(benchmark.name, benchmark).second)
      models[benchmark.name] = placeholder_record(benchmark, !experiment.plan.counters.empty());
    records.emplace_back(models[benchmark.name]).params = planned.params;
  }
  store::RunDirectory directory(path);
  directory.start(manifest);
  directory.append(records);
  // This also checks the claims' units, and figures look their references up in it.
  claims::save_claims(directory, manifest, own);
}

Item item_of_claim(const claims::Claim& claim, const std::vector<Experiment>& experiments) {
  Item item{claim.name, "claim"};
  const std::vector<claims::Quantity> quantities = claim.all_quantities();
  for (const Experiment& experiment : experiments) {
    CaseSet& cases = item.cases.emplace_back();
    for (std::size_t index = 0; index < experiment.plan.cases.size(); ++index) {
      const plan::Case& planned = experiment.plan.cases[index];
      const auto bears = [&](const claims::Quantity& quantity) {
        return quantity.benchmark == planned.benchmark &&
               (experiment.is_open(planned) ||
                claims::is_case_of(quantity, *experiment.catalog.find(planned.benchmark),
                                   planned.params));
      };
      if (std::ranges::any_of(quantities, bears)) cases.insert(index);
    }
  }
  return item;
}

}  // namespace

int call_plots(const std::vector<std::string>& arguments) {
  constexpr double kLongestDrawing = 3600;
  std::vector<std::string> words = {"hetbench", kPlotsCommand};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::fflush(stdout);
  ChildProcess python(
      {own_program(), words, {{STDOUT_FILENO, STDOUT_FILENO}, {STDERR_FILENO, STDERR_FILENO}}});
  const std::optional<int> status = python.wait(kLongestDrawing);
  if (!status) throw Error("drawing did not end within an hour; try fewer figures with --figure");
  if (!WIFEXITED(*status)) throw Error("Python {}", describe_exit(*status));
  return WEXITSTATUS(*status);
}

std::optional<Rehearsal> rehearse(const ArtifactFile& file, const std::string& shown,
                                  const std::vector<Experiment>& experiments) {
  const ScratchDirectory scratch;
  store::RunDirectory stage(scratch.path());
  Json order = {{"runs", Json::array()}, {"open", Json::array()}};
  for (const Experiment& experiment : experiments) {
    write_placeholder_run(experiment, file.claims, scratch.path() / "runs" / experiment.name);
    order["runs"].push_back(experiment.name);
    for (const plan::Case& planned : experiment.plan.cases) {
      if (experiment.is_open(planned)) order["open"].push_back(planned.benchmark);
    }
  }
  stage.replace("order.json", store::dump(order));
  if (file.folder.empty()) stage.replace(file.name, file.text);
  const std::string path = file.folder.empty() ? (scratch.path() / file.name).string() : shown;
  const int status = call_plots({"rehearse", "--", path, scratch.path()});
  if (status == 2) return std::nullopt;
  if (status != 0) throw Error("the figures of {} could not be checked", shown);

  const Json answer = Json::parse(read_file(scratch.path() / "answer.json").value());
  Rehearsal rehearsal{.stored_runs = answer["stored_runs"], .companions = answer["companions"]};
  for (const Json& entry : answer["items"])
    rehearsal.items.push_back({entry["name"], entry["kind"], entry["cases"]});
  for (const claims::Claim& claim : file.claims)
    rehearsal.items.push_back(item_of_claim(claim, experiments));
  return rehearsal;
}

}  // namespace hetbench::harness::artifact
