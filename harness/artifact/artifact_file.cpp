#include "harness/artifact/artifact_file.hpp"

#include <sstream>

#include "core/names.hpp"
#include "core/text_file.hpp"
#include "harness/claims/claim_table.hpp"
#include "harness/plan/suite_table.hpp"

namespace hetbench::harness::artifact {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, std::string_view>& builtin_papers() {
  static const std::map<std::string, std::string_view> texts = {
#include "builtin_papers.inc"
  };
  return texts;
}

ArtifactFile find_artifact_file(const std::string& target) {
  if (builtin_papers().contains(target))
    return {.name = target + ".toml", .text = std::string(builtin_papers().at(target))};
  std::error_code absent;
  if (!fs::is_regular_file(target, absent)) {
    std::vector<std::string> names;
    for (const auto& paper : builtin_papers()) names.push_back(paper.first);
    throw InputError("{} is no file; name a TOML file, or one of {}", target, join(names, ", "));
  }
  const fs::path path = fs::absolute(target);
  return {.name = path.filename(),
          .text = plan::blaming(target, [&] { return read_text(target, kMiB).bytes; }),
          .folder = fs::canonical(path.parent_path())};
}

void keep_experiment(plan::Suite& suite, const std::string& experiment) {
  std::vector<std::string> known;
  for (const plan::SuiteEntry& entry : suite.entries) {
    if (!entry.experiment.empty() && std::ranges::count(known, entry.experiment) == 0)
      known.push_back(entry.experiment);
  }
  std::erase_if(suite.entries, [&](const auto& entry) { return entry.experiment != experiment; });
  if (suite.entries.empty()) throw InputError("{}", unknown_name("experiment", experiment, known));
}

class ArtifactReader {
 public:
  ArtifactReader(const Catalog& catalog, const std::string& target)
      : catalog_(catalog),
        file_(find_artifact_file(target)),
        table_(plan::parse_toml(without_byte_order_mark(file_.text), target)) {}

  ArtifactFile read() && {
    if (table_.contains("command") || table_["benchmark"].is_array_of_tables()) {
      throw InputError(
          "{}: a suite's tables go under its name here, as in [[suites.NAME.benchmark]]; a plain "
          "suite is for `hetbench run`",
          *table_.source().path);
    }
    if (const toml::node* suites = table_.get("suites")) read_suites(*suites);
    read_for_suites("each", &NamedSuite::each);
    read_for_suites("counters", &NamedSuite::counters);
    if (const toml::node* quick = table_.get("quick")) read_quick(*quick);
    if (const toml::node* lists = table_.get("claims")) read_claim_lists(*lists);
    if (const toml::node* own = table_.get("claim")) {
      const toml::node* system = table_.get("system");
      add_claims(claims::claims_in(*own, system != nullptr ? plan::as_setting(*system)
                                                           : fs::path(file_.name).stem().string()));
    } else if (const toml::node* system = table_.get("system")) {
      throw InputError("{}: system names the subject of [[claim]]s, and there is none; remove it",
                       plan::origin_of(system->source()));
    }
    return std::move(file_);
  }

 private:
  void read_suites(const toml::node& node) {
    if (!node.is_table()) {
      throw InputError("{}: write [suites], with lines such as NAME = \"suite.toml\" below it",
                       plan::origin_of(node.source()));
    }
    // The library sorts the keys, and figures show runs in the order of the file.
    std::map<toml::source_position, NamedSuite> in_order;
    for (const auto& [key, value] : *node.as_table()) {
      const std::string name(key.str());
      const std::string origin = plan::origin_of(key.source());
      static const plan::Regex plain(R"(\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\z)");
      if (!plain.occurs_in(name)) {
        throw InputError(
            "{}: a suite's name becomes a directory; use up to 64 letters, digits, - "
            "and _",
            origin);
      }
      in_order[key.source().begin] = {
          name, value.is_table() ? inline_suite(name, *value.as_table())
                                 : plan::blaming(origin, [&] { return named_suite(value); })};
    }
    for (auto& entry : in_order) file_.suites.push_back(std::move(entry.second));
  }

  [[nodiscard]] plan::Suite inline_suite(const std::string& name, const toml::table& table) const {
    plan::Suite suite =
        plan::suite_from(table, *table_.source().path, {file_.folder / file_.name, file_.folder});
    std::ostringstream text;
    text << table << "\n";
    suite.file = name + ".toml";
    suite.text = text.str();
    return suite;
  }

  plan::Suite named_suite(const toml::node& node) {
    if (!node.is_string()) throw InputError("give the name of one suite in quotes, or a table");
    const std::string& written = node.as_string()->get();
    const std::size_t colon = written.rfind(':');
    const std::string target = written.substr(0, colon);
    plan::Suite suite = target.ends_with(".toml") ? plan::read_suite(companion(target))
                                                  : plan::suite_of_target(catalog_, target);
    if (colon != std::string::npos) keep_experiment(suite, written.substr(colon + 1));
    return suite;
  }

  /// Reads a key that holds for all suites, or as KEY.NAME for one.
  void read_for_suites(const char* key, std::string NamedSuite::* member) {
    const toml::node* node = table_.get(key);
    if (node == nullptr) return;
    if (file_.suites.empty()) {
      throw InputError("{}: {} is for suites, and there is none; remove it",
                       plan::origin_of(node->source()), key);
    }
    if (!node->is_table()) {
      for (NamedSuite& suite : file_.suites) suite.*member = plan::as_setting(*node);
      return;
    }
    std::vector<std::string> names;
    names.reserve(file_.suites.size());
    for (const NamedSuite& suite : file_.suites) names.push_back(suite.name);
    for (const auto& [name, value] : *node->as_table()) {
      const auto suite = std::ranges::find(file_.suites, name.str(), &NamedSuite::name);
      if (suite == file_.suites.end()) {
        throw InputError("{}: {}", plan::origin_of(name.source()),
                         unknown_name("suite", std::string(name.str()), names));
      }
      (*suite).*member = plan::as_setting(value);
    }
  }

  void read_quick(const toml::node& node) {
    if (!node.is_table())
      throw InputError("{}: write [quick], with its keys below", plan::origin_of(node.source()));
    for (const auto& [key, value] : *node.as_table()) {
      const plan::Setting setting{std::string(key.str()), plan::as_setting(value),
                                  plan::origin_of(key.source())};
      if (setting.key == "repetitions") {
        file_.quick_repetitions = plan::parse_repetitions(setting.values, setting.origin);
      } else {
        file_.quick.push_back(setting);
      }
    }
  }

  void read_claim_lists(const toml::node& node) {
    const std::string origin = plan::origin_of(node.source());
    for (const std::string& name : split(plan::as_setting(node), ',')) {
      add_claims(plan::blaming(origin, [&] {
        return name.ends_with(".toml") ? claims::read_claims(companion(name))
                                       : claims::builtin_claims_called(name);
      }));
    }
  }

  void add_claims(std::vector<claims::Claim> more) {
    for (claims::Claim& claim : more) {
      if (std::ranges::count(file_.claims, claim.name, &claims::Claim::name) > 0) {
        throw InputError("{}: an earlier claim is called {} too; rename one",
                         claim.quantities.front().origin, claim.name);
      }
      file_.claims.push_back(std::move(claim));
    }
  }

  /// The results keep a copy at the same relative path, so it must lie under the file's folder.
  std::string companion(const std::string& written) {
    const fs::path path = fs::path(written).lexically_normal();
    if (path.is_absolute() || *path.begin() == "..") {
      throw InputError("{} lies outside this file's folder; move it or link it there", written);
    }
    file_.companions.insert(path);
    return file_.folder / path;
  }

  const Catalog& catalog_;
  ArtifactFile file_;
  toml::table table_;
};

}  // namespace

ArtifactFile read_artifact_file(const Catalog& catalog, const std::string& target) {
  return ArtifactReader(catalog, target).read();
}

}  // namespace hetbench::harness::artifact
