#include "harness/claims/claims.hpp"

#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/table.hpp"

namespace hetbench::harness::claims {
namespace {

std::string reproduction_name(const JudgedClaim& judged) {
  return std::string(kReproductionNames.at(static_cast<std::size_t>(judged.reproduction)));
}

Json controls_json(const JudgedClaim& judged) {
  Json list = Json::array();
  for (std::size_t i = 0; i < judged.controls.size(); ++i) {
    const std::optional<Estimate>& control = judged.controls[i];
    list.push_back(Json{{"name", judged.claim->controls[i].name},
                        {"measured", control ? Json(control->value) : Json()}});
  }
  return list;
}

std::string accepted_range(const Claim& claim) {
  const auto bound = [&](double sign) {
    return format_measured(claim.published * (1 + sign * claim.tolerance), claim.unit);
  };
  if (claim.expect == Expectation::kAtLeast) return "from " + bound(-1);
  if (claim.expect == Expectation::kAtMost) return "up to " + bound(1);
  return bound(-1) + " to " + bound(1);
}

/// Returns the lines under the table: the claim's source, its spread and controls, and what is
/// missing.
std::string details_of(const JudgedClaim& judged) {
  const Claim& claim = *judged.claim;
  std::vector<std::string> lines = {
      fmt::format("{}/{}: {}", claim.system, claim.name, claim.statement),
      fmt::format("  Source: {}, on {}", claim.source, claim.hardware)};
  if (judged.measured && judged.measured->repetitions > 1) {
    // These have more digits than the table, since they may differ from a bound only in the last.
    const Range& spread = judged.measured->spread;
    lines.push_back(fmt::format(
        "  Repetitions: {}, {}from {:.5g} to {:.5g}{}", judged.measured->repetitions,
        judged.measured->is_interval ? "with an interval " : "", spread.low, spread.high,
        claim.unit == Unit::kOne ? "" : fmt::format(" {}", to_string(claim.unit))));
  }
  for (std::size_t i = 0; i < judged.controls.size(); ++i) {
    const std::optional<Estimate>& control = judged.controls[i];
    lines.push_back(fmt::format(
        "  Control: {} {}", claim.controls[i].name,
        control ? "gives " + format_measured(control->value, claim.unit) : "is not measured"));
  }
  if (!judged.reason.empty()) {
    lines.push_back("  Undecided: " + judged.reason);
    if (claim.not_comparable.empty()) lines.push_back("  Run: " + claim.command());
  }
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

/// A run has a system if it has a benchmark of that family, or one that the system's claims name.
std::vector<Claim> builtin_claims_about(const std::map<std::string, Benchmark>& benchmarks) {
  std::set<std::string> systems;
  for (const auto& entry : benchmarks) systems.insert(entry.first.substr(0, entry.first.find('/')));
  for (const Claim& claim : builtin_claims()) {
    for (const Quantity& quantity : claim.quantities) {
      if (benchmarks.contains(quantity.benchmark)) systems.insert(claim.system);
    }
  }
  std::vector<Claim> claims = builtin_claims();
  std::erase_if(claims, [&](const Claim& claim) { return !systems.contains(claim.system); });
  return claims;
}

}  // namespace

std::string claims_json(const std::vector<JudgedClaim>& results) {
  Json list = Json::array();
  for (const JudgedClaim& judged : results) {
    const Claim& claim = *judged.claim;
    Json entry = {{"system", claim.system},
                  {"name", claim.name},
                  {"statement", claim.statement},
                  {"source", claim.source},
                  {"hardware", claim.hardware},
                  {"published", claim.published},
                  {"unit", to_string(claim.unit)},
                  {"expect", kExpectationNames.at(static_cast<std::size_t>(claim.expect))},
                  {"tolerance", claim.tolerance},
                  {"measured", nullptr},
                  {"verdict", reproduction_name(judged)}};
    if (judged.measured) {
      const Estimate& measured = *judged.measured;
      entry["measured"] = measured.value;
      entry["spread"] = Json::array({measured.spread.low, measured.spread.high});
      entry["repetitions"] = measured.repetitions;
      entry["records"] = measured.records;
      entry["fidelity"] = to_string(measured.fidelity);
      if (!judged.controls.empty()) entry["controls"] = controls_json(judged);
    }
    if (!judged.reason.empty()) {
      entry["reason"] = judged.reason;
      if (claim.not_comparable.empty()) entry["command"] = claim.command();
    }
    list.push_back(std::move(entry));
  }
  return store::dump({{"format", store::kFormatVersion}, {"claims", list}}, 1) + "\n";
}

std::string claims_table(const std::vector<JudgedClaim>& results) {
  output::TextTable table{.title = "Claims",
                          .columns = {{"claim"},
                                      {"published", true},
                                      {"accepted"},
                                      {"measured", true},
                                      {"records", true},
                                      {"fidelity"},
                                      {"verdict"}}};
  for (const JudgedClaim& judged : results) {
    const Claim& claim = *judged.claim;
    const std::string name = claim.system + "/" + claim.name;
    const std::optional<Estimate>& measured = judged.measured;
    const bool once = measured && measured->repetitions == 1;
    table.rows.push_back({name, format_measured(claim.published, claim.unit), accepted_range(claim),
                          measured ? format_measured(measured->value, claim.unit) : "",
                          measured ? std::to_string(measured->records) : "",
                          measured ? std::string(to_string(measured->fidelity)) : "",
                          reproduction_name(judged) + (once ? " (one repetition)" : "")});
  }
  return output::render(table, output::Markup::kText);
}

std::string claims_text(const std::vector<JudgedClaim>& results) {
  std::string text = claims_table(results);
  for (const JudgedClaim& judged : results) text += details_of(judged);
  return text;
}

void check_claims(const std::vector<Claim>& claims, const Catalog& catalog,
                  const std::map<std::string, Benchmark>& of_runs) {
  for (const Claim& claim : claims) {
    for (const Quantity& quantity : claim.all_quantities()) {
      const Benchmark* declaration = catalog.find(quantity.benchmark);
      if (declaration == nullptr && of_runs.contains(quantity.benchmark)) {
        declaration = &of_runs.at(quantity.benchmark);
      }
      if (declaration == nullptr && !quantity.output_of.empty()) continue;
      if (declaration == nullptr) {
        throw InputError("{}: {}", quantity.origin,
                         unknown_name("benchmark", quantity.benchmark, catalog.names()));
      }
      check_quantity(quantity, claim.needs, *declaration);
    }
  }
}

std::vector<JudgedClaim> judge_runs(std::span<const Claim> claims,
                                    const std::vector<std::string>& runs) {
  ClaimJudge judge(claims);
  std::set<std::filesystem::path> seen;
  for (const std::string& run : runs) {
    const store::Manifest manifest = store::read_manifest(run);
    if (seen.insert(std::filesystem::canonical(run)).second) judge.add_run(run, manifest);
  }
  return judge.results();
}

void print_claims(const Catalog& catalog, const ClaimsRequest& request) {
  std::vector<Claim> claims;
  for (const std::string& file : request.files) {
    for (Claim& claim : read_claims(file)) claims.push_back(std::move(claim));
  }
  std::map<std::string, Benchmark> declarations;
  for (const std::string& run : request.runs)
    declarations.merge(store::read_manifest(run).benchmarks);
  check_claims(claims, catalog, declarations);
  if (request.files.empty())
    claims = request.all ? builtin_claims() : builtin_claims_about(declarations);
  const std::vector<JudgedClaim> results = judge_runs(claims, request.runs);
  if (request.json) return output::print(claims_json(results));
  output::print(results.empty() ? "No built-in claim is about these benchmarks; --all lists the "
                                  "others, and --claims FILE takes your own.\n"
                                : claims_text(results));
}

void save_claims(store::RunDirectory& directory, const store::Manifest& manifest,
                 std::span<const Claim> own) {
  std::vector<Claim> claims = builtin_claims_about(manifest.benchmarks);
  for (const Claim& claim : own) {
    std::erase_if(claims, [&](const Claim& other) { return other.name == claim.name; });
    claims.push_back(claim);
  }
  ClaimJudge judge(claims);
  judge.add_run(directory.path(), manifest);
  directory.replace("claims.json", claims_json(judge.results()));
}

}  // namespace hetbench::harness::claims
