#include "harness/compare/samples.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/store/json.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::compare {
namespace {

void add_repetition(Sample& sample, const store::Record& record, store::Sampling sampling) {
  if (sample.repetitions++ == 0) {
    std::set<std::string_view> hosts;
    for (const store::RankRecord& rank : record.ranks) hosts.insert(rank.host);
    sample.hosts = hosts.size();
  }
  sample.oversubscribed |= record.oversubscribed;
  if (sample.inputs.empty()) sample.inputs = record.inputs;
  sample.metrics.reserve(record.metrics.size());
  for (const store::Measurement& metric : record.metrics)
    add_to_series(sample.metrics, metric, sampling);
  for (const auto& [load, seconds] : record.reference) {
    if (seconds > 0) sample.loads[load].push_back(seconds);
  }
}

/// Reads `import.context`, and keeps each distinct one once.
class ContextReader {
 public:
  /// Returns null if the record has no context.
  std::shared_ptr<const Params> read(std::string_view line) {
    // The key is at the end of the line, and parsing all that comes before it again would be slow.
    const std::size_t key = line.rfind("\"import\":");
    if (key == line.npos) return nullptr;
    const Json tail = Json::parse(fmt::format("{{{}", line.substr(key)), nullptr, false);
    if (!tail.is_object() || !tail.at("import").contains("context")) return nullptr;
    Params context = store::params_from_json(tail.at("import").at("context"));
    auto& shared = known_[context];
    if (!shared) shared = std::make_shared<const Params>(std::move(context));
    return shared;
  }

 private:
  std::map<Params, std::shared_ptr<const Params>> known_;
};

}  // namespace

const store::Series* Sample::find(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &store::Series::name);
  return found == metrics.end() ? nullptr : &*found;
}

std::string Sample::origin() const {
  const std::string name(to_string(fidelity));
  return backends.empty() ? name : fmt::format("{} ({})", name, store::describe(backends));
}

std::string CaseSamples::trouble() const {
  if (status != store::Status::kOk) return fmt::format("{}: {}", to_string(status), reason);
  return samples.empty() ? "not run" : "";
}

void RunSamples::add(const store::Record& record) {
  ++records;
  latest = std::max(latest, record.time);
  CaseSamples& of_case = cases[record];
  if (!record.source.empty()) {
    of_case.imported = true;
    sources.insert(record.source);
  }
  if (record.status > of_case.status) {
    of_case.status = record.status;
    of_case.reason = record.reason;
  }
  if (record.status != store::Status::kOk) return;
  of_case.programs.insert(record.programs.begin(), record.programs.end());
  const auto known = std::ranges::find_if(of_case.samples, [&](const Sample& sample) {
    return sample.backends == record.backends && sample.fidelity == record.fidelity;
  });
  add_repetition(known != of_case.samples.end()
                     ? *known
                     : of_case.samples.emplace_back(Sample{record.backends, record.fidelity}),
                 record, store::sampling_of(manifest.plan));
  for (const store::RankRecord& rank : record.ranks) {
    if (!rank.adapter.empty()) adapters[rank.host].insert(rank.adapter);
  }
}

std::string RunSamples::describe(const plan::CaseKey& key) const {
  const Benchmark& declaration = manifest.declaration(key.benchmark);
  return declaration.describe(declaration.notable(key.params));
}

void RunSamples::ignore(std::span<const std::string> names) {
  if (names.empty()) return;
  std::map<plan::CaseKey, CaseSamples> renamed;
  while (!cases.empty()) {
    auto node = cases.extract(cases.begin());
    for (const std::string& name : names) {
      node.key().params.erase(name);
      // Whoever ignores which file a case read means to compare different files.
      const Parameter* parameter = manifest.declaration(node.key().benchmark).find_parameter(name);
      if (parameter == nullptr || parameter->type != ParameterType::kPath || parameter->written)
        continue;
      for (Sample& sample : node.mapped().samples) sample.inputs.clear();
    }
    const auto result = renamed.insert(std::move(node));
    if (result.inserted) continue;
    throw InputError(
        "with --ignore {}, several cases of {} in {} would be one; ignore only what "
        "a run does not sweep",
        join(names, ","), result.position->first.benchmark, path.string());
  }
  cases = std::move(renamed);
}

RunSamples read_samples(const std::filesystem::path& run) {
  RunSamples samples{run, store::read_manifest(run)};
  plan::Plan& plan = samples.manifest.plan;
  samples.planned_records = plan.records();
  for (const plan::Case& planned : std::exchange(plan.cases, {}))
    samples.cases.try_emplace(planned);
  ContextReader contexts;
  store::read_records(store::records_file(run), [&](store::Record& record, std::string_view line) {
    samples.add(record);
    if (!record.source.empty() && record.status == store::Status::kOk) {
      if (auto context = contexts.read(line))
        samples.cases[record].contexts.insert(std::move(context));
    }
    store::lead_with_means(samples.manifest, record);
  });
  return samples;
}

}  // namespace hetbench::harness::compare
