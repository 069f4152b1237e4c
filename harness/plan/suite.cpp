#include "harness/plan/suite.hpp"

#include <array>

#include <hetbench/parameter.hpp>

#include "core/names.hpp"
#include "harness/plan/toml_file.hpp"

namespace hetbench::harness::plan {
namespace {

std::vector<Setting> settings_in(const toml::table& table) {
  std::vector<Setting> settings;
  for (const auto& [key, node] : table) {
    settings.push_back({std::string(key.str()), as_setting(node), origin_of(key.source())});
  }
  return settings;
}

SuiteEntry entry_from(const toml::table& table) {
  const auto* name = table.get_as<std::string>("name");
  if (name == nullptr) {
    throw InputError("{}: this [[benchmark]] needs a line such as name = \"rdma/latency\"",
                     origin_of(table.source()));
  }
  SuiteEntry entry{name->get(), origin_of(name->source()), settings_in(table)};
  std::erase_if(entry.settings, [](const Setting& setting) { return setting.key == "name"; });
  return entry;
}

Suite suite_from(const toml::table& table, const std::string& name) {
  Suite suite;
  for (const auto& [key, node] : table) {
    const std::string origin = origin_of(key.source());
    if (key == "description") {
      suite.description = as_setting(node);
    } else if (key == "repetitions") {
      suite.repetitions = parse_repetitions(as_setting(node), origin + ": repetitions");
    } else if (key == "set") {
      if (!node.is_table()) throw InputError("{}: write [set], with its keys below", origin);
      suite.settings = settings_in(*node.as_table());
    } else if (key == "benchmark") {
      if (!node.is_array_of_tables()) {
        throw InputError("{}: write [[benchmark]], with two brackets, and name = \"...\" below it",
                         origin);
      }
      for (const toml::node& entry : *node.as_array()) {
        suite.entries.push_back(entry_from(*entry.as_table()));
      }
    } else {
      const std::array<std::string, 4> keys = {"description", "repetitions", "set", "benchmark"};
      throw InputError("{}: {} Parameters go under [set] or [[benchmark]].", origin,
                       unknown_name("key", key.str(), keys));
    }
  }
  if (suite.entries.empty()) throw InputError("{}:1: the suite has no [[benchmark]]", name);
  return suite;
}

}  // namespace

Setting parse_setting(const std::string& text, const std::string& flag) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw InputError("{} takes KEY=VALUE, not '{}'", flag, text);
  return {std::string(trim(text.substr(0, equals))), text.substr(equals + 1), flag};
}

std::size_t parse_repetitions(const std::string& text, const std::string& origin) {
  return blaming(origin, [&] {
    const std::vector<Value> values = Parameter{.min = 1, .max = kMaxRepetitions}.parse(text);
    if (values.size() != 1) throw InputError("give one number");
    return std::get<std::int64_t>(values.front());
  });
}

Suite read_suite(const std::string& path) { return suite_from(read_toml(path), path); }

const std::map<std::string, Suite>& builtin_suites() {
  static const std::map<std::string, Suite> suites = [] {
    const std::map<std::string, std::string_view> texts = {
#include "builtin_suites.inc"
    };
    std::map<std::string, Suite> parsed;
    for (const auto& [name, text] : texts) parsed[name] = suite_from(parse_toml(text, name), name);
    return parsed;
  }();
  return suites;
}

}  // namespace hetbench::harness::plan
