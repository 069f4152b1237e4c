#include "harness/claims/claim.hpp"

#include <algorithm>
#include <limits>

#include "core/words.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/claims/claim_table.hpp"

namespace hetbench::harness::claims {
namespace {

/// Reads a table whose every key is known, and whose errors name their line.
class ClaimTable {
 public:
  ClaimTable(const toml::node& node, const std::vector<std::string>& keys)
      : table_(node.as_table()), origin_(plan::origin_of(node.source())) {
    if (table_ == nullptr)
      throw InputError("{}: expected a table of {}", origin_, join(keys, ", "));
    for (const auto& [key, value] : *table_) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      throw InputError("{}: {}", plan::origin_of(key.source()),
                       unknown_name("key", key.str(), keys));
    }
  }

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const toml::node* find(std::string_view key) const { return table_->get(key); }
  [[nodiscard]] const toml::node& at(std::string_view key) const {
    if (find(key) == nullptr) throw InputError("{}: '{}' is missing here", origin_, key);
    return *find(key);
  }
  [[nodiscard]] std::string text(std::string_view key) const { return plan::as_setting(at(key)); }
  [[nodiscard]] std::string text_if_any(std::string_view key) const {
    return find(key) != nullptr ? text(key) : "";
  }

  template <class Reader>
  [[nodiscard]] auto read(std::string_view key, const Reader& reader) const {
    const std::string written = text(key);
    return plan::blaming(fmt::format("{}: {}", plan::origin_of(at(key).source()), key),
                         [&] { return reader(written); });
  }

  [[nodiscard]] double quantity(std::string_view key, Unit unit) const {
    return read(key, [&](const std::string& written) {
      const auto value = static_cast<double>(parse_quantity(written, unit));
      if (value < 0) throw InputError("it cannot be negative");
      return value;
    });
  }

  [[nodiscard]] std::size_t position(std::string_view key,
                                     std::span<const std::string_view> names) const {
    return read(key, [&](const std::string& word) { return position_of(names, word); });
  }

  [[nodiscard]] std::vector<plan::Setting> settings(std::string_view key) const {
    std::vector<plan::Setting> found;
    if (find(key) == nullptr) return found;
    if (!at(key).is_table()) {
      throw InputError("{}: write {} = {{ KEY = VALUE }}", plan::origin_of(at(key).source()), key);
    }
    for (const auto& [name, value] : *at(key).as_table()) {
      found.push_back(
          {std::string(name.str()), plan::as_setting(value), plan::origin_of(name.source())});
    }
    return found;
  }

 private:
  const toml::table* table_;
  std::string origin_;
};

ClaimTable quantity_table(const toml::node& node) {
  return {node, {"benchmark", "metric", "set", "any", "output_of", "control"}};
}

Quantity quantity_from(const ClaimTable& table) {
  return {table.text("benchmark"),        table.text("metric"),
          table.settings("set"),          split(table.text_if_any("any"), ','),
          table.text_if_any("output_of"), table.origin()};
}

/// Each value of each setting under `control` makes one control, on that side of the claim.
void add_controls(Claim& claim, std::size_t side, const ClaimTable& table) {
  for (const plan::Setting& rivals : table.settings("control")) {
    for (const std::string& value : split(rivals.values, ',')) {
      Control& control =
          claim.controls.emplace_back(Control{rivals.key + "=" + value, claim.quantities});
      std::vector<plan::Setting>& settings = control.quantities.at(side).settings;
      std::erase_if(settings, [&](const plan::Setting& own) { return own.key == rivals.key; });
      settings.push_back({rivals.key, value, rivals.origin});
    }
  }
}

Range range_from(const plan::Setting& setting) {
  const std::vector<std::string> ends = split(setting.values, ',');
  const auto low = ends.size() == 2 ? number_in(ends[0]) : std::nullopt;
  const auto high = ends.size() == 2 ? number_in(ends[1]) : std::nullopt;
  if (!low || !high || *low > *high) {
    throw InputError("{}: write {} = [LOWEST, HIGHEST], in base units", setting.origin,
                     setting.key);
  }
  return {*low, *high};
}

Needs needs_from(const toml::node& node) {
  const ClaimTable table(
      node, {"fidelity", "hosts", "backends", "adapter", "link_layer", "link_rate", "metrics"});
  constexpr std::array<std::string_view, 2> kFidelities = {"hardware", "any"};
  Needs needs{.hardware = table.position("fidelity", kFidelities) == 0,
              .adapter = table.text_if_any("adapter"),
              .link_layer = table.text_if_any("link_layer")};
  if (table.find("hosts") != nullptr) {
    needs.hosts = static_cast<std::size_t>(std::min(table.quantity("hosts", Unit::kOne), 1e9));
  }
  if (table.find("link_rate") != nullptr) {
    needs.link_rate = table.quantity("link_rate", Unit::kBytesPerSecond);
  }
  for (const plan::Setting& backend : table.settings("backends")) {
    needs.backends[backend.key] = backend.values;
  }
  for (const plan::Setting& metric : table.settings("metrics")) {
    needs.metrics[metric.key] = range_from(metric);
  }
  return needs;
}

double share_from(const std::string& percentage) {
  const auto number = number_in(trim(percentage.substr(0, percentage.size() - 1)));
  if (!percentage.ends_with('%') || !number || *number < 0 || *number >= 100) {
    throw InputError("write a percentage below 100, such as \"10%\"");
  }
  return *number / 100;
}

Claim claim_from(const toml::node& node, const std::string& system) {
  const ClaimTable table(
      node, {"name", "statement", "source", "hardware", "published", "unit", "expect", "tolerance",
             "needs", "measure", "over", "not_comparable"});
  const Unit unit = table.read("unit", unit_from);
  Claim claim{.system = system,
              .name = table.text("name"),
              .statement = table.text("statement"),
              .source = table.text("source"),
              .hardware = table.text("hardware"),
              .published = table.quantity("published", unit),
              .unit = unit,
              .expect = static_cast<Expectation>(table.position("expect", kExpectationNames)),
              .tolerance = table.read("tolerance", share_from),
              .needs = needs_from(table.at("needs")),
              .not_comparable = table.text_if_any("not_comparable")};
  std::vector<ClaimTable> sides = {quantity_table(table.at("measure"))};
  if (const toml::node* over = table.find("over")) {
    if (unit != Unit::kOne) throw InputError("{}: a ratio has unit = \"1\"", table.origin());
    sides.push_back(quantity_table(*over));
  }
  for (const ClaimTable& side : sides) claim.quantities.push_back(quantity_from(side));
  for (std::size_t side = 0; side < sides.size(); ++side) add_controls(claim, side, sides[side]);
  return claim;
}

std::vector<Claim> claims_from(const toml::table& file) {
  const ClaimTable table(file, {"system", "claim"});
  return claims_in(table.at("claim"), table.text("system"));
}

std::string command_for(const Quantity& quantity, const Needs& needs) {
  if (!quantity.output_of.empty()) {
    return fmt::format("hetbench import {} --fidelity hardware --out {}",
                       shell_quoted(quantity.output_of + ".txt"), shell_quoted(quantity.output_of));
  }
  std::string line = "hetbench run " + shell_quoted(quantity.benchmark);
  const auto set = [&](const std::string& key, const std::string& values) {
    line += " --set " + shell_quoted(key + "=" + split(values, ',').front());
  };
  for (const plan::Setting& setting : quantity.settings) set(setting.key, setting.values);
  for (const auto& [kind, backend] : needs.backends) set(kind, backend);
  if (needs.hosts > 1) line += " --cluster cluster.toml";
  return line;
}

}  // namespace

std::vector<Claim> claims_in(const toml::node& tables, const std::string& system) {
  if (!tables.is_array_of_tables())
    throw InputError("{}: write [[claim]], with two brackets", plan::origin_of(tables.source()));
  std::vector<Claim> claims;
  std::set<std::string> names;
  for (const toml::node& node : *tables.as_array()) {
    claims.push_back(claim_from(node, system));
    if (names.insert(claims.back().name).second) continue;
    throw InputError("{}: an earlier claim has this name", plan::origin_of(node.source()));
  }
  return claims;
}

Range Claim::accepted() const {
  // A count that is exactly right may still differ in its last bits, being a quotient.
  const double slack = published * (tolerance + 1e-12);
  constexpr double kNoEnd = std::numeric_limits<double>::infinity();
  return {expect == Expectation::kAtMost ? -kNoEnd : published - slack,
          expect == Expectation::kAtLeast ? kNoEnd : published + slack};
}

bool Claim::is_met_by(double measured) const {
  const auto [low, high] = accepted();
  return measured >= low && measured <= high;
}

std::vector<Quantity> Claim::all_quantities() const {
  std::vector<Quantity> all = quantities;
  for (const Control& control : controls)
    all.insert(all.end(), control.quantities.begin(), control.quantities.end());
  return all;
}

std::string Claim::command() const {
  std::vector<std::string> commands;
  for (const Quantity& quantity : all_quantities()) {
    std::string line = command_for(quantity, needs);
    if (std::ranges::count(commands, line) == 0) commands.push_back(std::move(line));
  }
  return join(commands, " && ");
}

const std::vector<Claim>& builtin_claims() {
  static const std::vector<Claim> claims = [] {
    const std::map<std::string, std::string_view> texts = {
#include "builtin_claims.inc"
    };
    std::vector<Claim> all;
    for (const auto& [name, text] : texts) {
      std::ranges::move(claims_from(plan::parse_toml(text, name + ".toml")),
                        std::back_inserter(all));
    }
    return all;
  }();
  return claims;
}

std::vector<Claim> builtin_claims_called(const std::string& name) {
  std::vector<Claim> found;
  std::set<std::string> names;
  for (const Claim& claim : builtin_claims()) {
    if (claim.system == name || claim.name == name) found.push_back(claim);
    names.insert({claim.system, claim.name});
  }
  if (!found.empty()) return found;
  throw InputError("{}",
                   unknown_name("system or claim", name, std::vector(names.begin(), names.end())));
}

std::vector<Claim> read_claims(const std::string& path) {
  return claims_from(plan::read_toml(path));
}

void check_quantity(const Quantity& quantity, const Needs& needs, const Benchmark& declaration) {
  std::vector<std::string> metrics;
  for (const Metric& metric : declaration.metrics) {
    if (metric.combine == Combine::kTimeline) continue;
    if (metric.combine != Combine::kDistribution) metrics.push_back(metric.name);
    for (const char* suffix : {"_mean", "_p50", "_p99", "_p999"}) {
      if (metric.combine == Combine::kDistribution) metrics.push_back(metric.name + suffix);
    }
  }
  const auto require_known = [&](const std::string& metric) {
    if (std::ranges::count(metrics, metric) > 0 || counters::is_counter_metric(metric)) return;
    throw InputError("{}: {}", quantity.origin, unknown_name("metric", metric, metrics));
  };
  require_known(quantity.metric);
  if (quantity.output_of.empty()) {
    for (const auto& needed : needs.metrics) require_known(needed.first);
  }
  for (const plan::Setting& setting : quantity.settings) {
    plan::blaming(setting.origin + ": " + setting.key, [&] {
      const Parameter* parameter = declaration.find_parameter(setting.key);
      if (parameter == nullptr) throw InputError("{} has no such parameter", declaration.name);
      static_cast<void>(parameter->parse(setting.values));
    });
  }
}

}  // namespace hetbench::harness::claims
