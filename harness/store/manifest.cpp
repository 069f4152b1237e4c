#include "harness/store/manifest.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/log.hpp"
#include "harness/store/declaration.hpp"
#include "harness/store/json_field.hpp"

namespace hetbench::harness::store {
namespace {

constexpr std::array<std::pair<const char*, std::string BuildInfo::*>, 9> kBuildFields = {{
    {"version", &BuildInfo::version},
    {"commit", &BuildInfo::commit},
    {"compiler", &BuildInfo::compiler},
    {"type", &BuildInfo::type},
    {"flags", &BuildInfo::flags},
    {"program", &BuildInfo::program},
    {"fingerprint", &BuildInfo::fingerprint},
    {"library_commit", &BuildInfo::library_commit},
    {"library_flags", &BuildInfo::library_flags},
}};
constexpr std::size_t kRequiredBuildFields = 5;

Json invocation_to_json(const Invocation& invocation) {
  Json build = Json::object();
  for (const auto& [key, member] : kBuildFields) {
    const std::string& text = invocation.build.*member;
    if (!text.empty() || build.size() < kRequiredBuildFields) build[key] = text;
  }
  Json json = {{"command", invocation.command},
               {"started", invocation.started},
               {"build", std::move(build)},
               {"launcher", invocation.launcher},
               {"cluster_file", invocation.cluster_file}};
  if (!invocation.directory.empty()) json["directory"] = invocation.directory;
  json["hosts"] = *invocation.hosts;
  return json;
}

BuildInfo build_from_json(const JsonField& json) {
  BuildInfo build;
  for (const auto& [key, member] : kBuildFields) build.*member = json.value(key, std::string());
  return build;
}

Invocation invocation_from_json(const JsonField& json) {
  for (const JsonField& probe : json["hosts"].elements()) probe.value("host", std::string());
  return {json["command"],
          json["started"],
          build_from_json(json["build"]),
          std::make_shared<const Json>(json["hosts"].json()),
          json.value("launcher", std::string("local")),
          json.value("cluster_file", std::string()),
          json.value("directory", std::string())};
}

plan::Until until_from_json(const JsonField& json) {
  plan::Until until{.width = json["width"], .spent = json["spent"]};
  if (json.json().contains("max_time")) until.max_time = json["max_time"].get<double>();
  return until;
}

Json until_to_json(const plan::Until& until) {
  Json json = {{"width", until.width}, {"spent", until.spent}};
  if (until.max_time) json["max_time"] = *until.max_time;
  return json;
}

plan::Stop stop_from_json(const JsonField& json) {
  plan::Stop stop{json["reason"].among<plan::StopReason>(plan::kStopReasonNames),
                  json["repetitions"]};
  if (json.json().contains("width")) stop.width = json["width"].get<double>();
  return stop;
}

Json stop_to_json(const plan::Stop& stop) {
  Json json = {{"reason", to_string(stop.reason)}, {"repetitions", stop.repetitions}};
  if (stop.width) json["width"] = *stop.width;
  return json;
}

Manifest manifest_from_json(const JsonField& json) {
  Manifest manifest;
  manifest.invocations.push_back(invocation_from_json(json));
  for (const JsonField& resume : json["resumes"].elements()) {
    manifest.invocations.push_back(invocation_from_json(resume));
  }
  const JsonField plan = json["plan"];
  manifest.plan.repetitions = plan["repetitions"];
  if (plan.json().contains("until")) manifest.plan.until = until_from_json(plan["until"]);
  manifest.plan.each = plan.value("each", std::string());
  manifest.plan.counters = plan.value("counters", std::vector<std::string>{});
  manifest.plan.profile = plan.value("profile", false);
  manifest.plan.suites = plan.value("suites", manifest.plan.suites);
  if (plan.json().contains("commands")) {
    const JsonField commands = plan["commands"];
    for (const auto& entry : commands.json().items()) {
      const JsonField source = commands[entry.key().c_str()];
      manifest.plan.commands[entry.key()] = {source["file"], source["folder"], source["text"]};
    }
  }
  for (const JsonField& planned : plan["cases"].elements()) {
    manifest.plan.cases.push_back(
        {{planned["benchmark"], planned["params"].read(params_from_json)}, planned["timeout"]});
    if (planned.json().contains("stop"))
      manifest.plan.cases.back().stop = stop_from_json(planned["stop"]);
  }
  const JsonField benchmarks = json["benchmarks"];
  for (const auto& [name, declaration] : benchmarks.json().items()) {
    manifest.benchmarks[name] = declaration_from_json(benchmarks[name.c_str()]);
  }
  if (json.json().contains("inputs")) manifest.inputs = json.value("inputs", Fingerprints());
  return manifest;
}

template <class Reader>
auto read_versioned(const std::string& text, const std::filesystem::path& file, Reader reader) {
  try {
    const Json document = Json::parse(text);
    const JsonField json(document);
    if (const int format = json["format"]; format != kFormatVersion) {
      throw InputError("it has format {}, which needs a newer hetbench", format);
    }
    return reader(json);
  } catch (const std::exception& error) {
    throw InputError("cannot read {}: {}", file.string(), plain_message(error));
  }
}

}  // namespace

std::string BuildInfo::label() const {
  return library_commit.empty() ? commit : commit + "+" + fingerprint.substr(0, 8);
}

std::vector<std::string> Invocation::host_names() const {
  std::vector<std::string> names;
  for (const Json& host : *hosts) names.push_back(host.value("host", ""));
  return names;
}

std::vector<HostProbe> Invocation::probes() const {
  std::vector<HostProbe> all;
  if (hosts) std::ranges::transform(*hosts, std::back_inserter(all), probe_from_json);
  return all;
}

const Benchmark& Manifest::declaration(const std::string& name) const {
  static const Benchmark bare;
  const auto found = benchmarks.find(name);
  return found == benchmarks.end() ? bare : found->second;
}

void lead_with_means(Manifest& manifest, const Record& record) {
  for (const Measurement& metric : record.metrics) {
    if (metric.step == 0) continue;
    const auto declared = manifest.benchmarks.find(record.benchmark);
    if (declared == manifest.benchmarks.end()) return;
    std::vector<std::string>& headline = declared->second.headline;
    const std::string mean = metric.name.substr(0, metric.name.rfind('_')) + "_mean";
    const auto percentile = std::ranges::find(headline, metric.name);
    if (percentile == headline.end() || std::ranges::find(headline, mean) < percentile) continue;
    const auto place = percentile - headline.begin();
    std::erase(headline, mean);
    headline.insert(headline.begin() + place, mean);
  }
}

std::string to_text(const Manifest& manifest) {
  Json json = {{"format", kFormatVersion}};
  json.update(invocation_to_json(manifest.invocations.front()));
  json["resumes"] = Json::array();
  for (const Invocation& resume : std::span(manifest.invocations).subspan(1)) {
    json["resumes"].push_back(invocation_to_json(resume));
  }
  Json cases = Json::array();
  for (const plan::Case& planned : manifest.plan.cases) {
    cases.push_back({{"benchmark", planned.benchmark},
                     {"params", params_to_json(planned.params)},
                     {"timeout", planned.timeout}});
    if (planned.stop) cases.back()["stop"] = stop_to_json(*planned.stop);
  }
  json["plan"] = {{"repetitions", manifest.plan.repetitions}, {"cases", std::move(cases)}};
  if (manifest.plan.until) json["plan"]["until"] = until_to_json(*manifest.plan.until);
  if (!manifest.plan.each.empty()) json["plan"]["each"] = manifest.plan.each;
  if (!manifest.plan.counters.empty()) json["plan"]["counters"] = manifest.plan.counters;
  if (manifest.plan.profile) json["plan"]["profile"] = true;
  if (!manifest.plan.suites.empty()) json["plan"]["suites"] = manifest.plan.suites;
  for (const auto& [name, source] : manifest.plan.commands) {
    json["plan"]["commands"][name] = {
        {"file", source.file}, {"folder", source.folder}, {"text", source.text}};
  }
  if (manifest.inputs) json["inputs"] = *manifest.inputs;
  json["benchmarks"] = Json::object();
  for (const auto& [name, benchmark] : manifest.benchmarks) {
    json["benchmarks"][name] = declaration_to_json(benchmark);
  }
  return dump(json, 1) + "\n";
}

Manifest read_manifest(const std::filesystem::path& directory) {
  const std::filesystem::path file = directory / "run.json";
  const std::optional<std::string> text = read_file(file);
  if (!text) {
    const std::string cause = last_error();
    throw InputError(
        "{} is not a run: cannot read {} ({}). Name a directory that `hetbench run` "
        "made; by default they are under results/runs",
        directory.string(), file.string(), cause);
  }
  return read_versioned(*text, file, manifest_from_json);
}

std::string to_text(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"benchmark", finding.benchmark},
                    {"fidelity", to_string(finding.fidelity)},
                    {"text", finding.text}});
  }
  return dump({{"format", kFormatVersion}, {"findings", list}}, 1) + "\n";
}

std::vector<Finding> read_findings(const std::filesystem::path& directory) try {
  const std::filesystem::path file = directory / "findings.json";
  const std::optional<std::string> text = read_file(file);
  if (!text) return {};
  return read_versioned(*text, file, [](const JsonField& json) {
    std::vector<Finding> findings;
    for (const JsonField& finding : json["findings"].elements()) {
      findings.push_back({finding["benchmark"], finding["fidelity"].among<Fidelity>(kFidelityNames),
                          finding["text"]});
    }
    return findings;
  });
} catch (const InputError& damage) {
  warn("{}. The findings are left out; `run --resume` derives them again", damage.what());
  return {};
}

}  // namespace hetbench::harness::store
