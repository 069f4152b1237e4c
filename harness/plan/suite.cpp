#include "harness/plan/suite.hpp"

#include <array>
#include <filesystem>

#include <hetbench/parameter.hpp>

#include "core/names.hpp"
#include "core/text_file.hpp"
#include "harness/plan/command_table.hpp"
#include "harness/plan/suite_table.hpp"

namespace hetbench::harness::plan {
namespace {

/// Where `declares`, a parameter may have the long form of a command's, with its type and help.
std::vector<Setting> settings_in(const toml::table& table, bool declares = false) {
  std::vector<Setting> settings;
  for (const auto& [key, node] : table) {
    const toml::node* value = declares && node.is_table() ? node.as_table()->get("value") : nullptr;
    settings.push_back({std::string(key.str()), as_setting(value != nullptr ? *value : node),
                        origin_of(key.source())});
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
  if (const toml::node* experiment = table.get("experiment"))
    entry.experiment = as_setting(*experiment);
  std::erase_if(entry.settings, [](const Setting& setting) {
    return setting.key == "name" || setting.key == "experiment";
  });
  return entry;
}

/// The command's own values count before those of the suite's [set], as a [[benchmark]]'s do.
SuiteEntry entry_from(Command command, const std::string& origin) {
  SuiteEntry entry{command.name, origin};
  for (const Parameter& own : command.parameters)
    entry.settings.push_back({own.name, own.fallback, origin});
  entry.command = std::move(command);
  return entry;
}

const std::map<std::string, std::string_view>& builtin_texts() {
  static const std::map<std::string, std::string_view> texts = {
#include "builtin_suites.inc"
  };
  return texts;
}

}  // namespace

Suite suite_from(const toml::table& table, const std::string& name, const CommandSource& place) {
  Suite suite;
  for (const auto& [key, node] : table) {
    const std::string origin = origin_of(key.source());
    if (key == "description") {
      suite.description = as_setting(node);
    } else if (key == "repetitions") {
      suite.repetitions = parse_repetitions(as_setting(node), origin + ": repetitions");
    } else if (key == "until") {
      suite.until.width = parse_width(as_setting(node), origin + ": until");
      if (table.contains("repetitions")) {
        throw InputError(
            "{}: repetitions fixes the number that until would find; to bound that number, write "
            "max_repetitions",
            origin);
      }
    } else if (key == "max_repetitions" || key == "max_time") {
      const std::string named = fmt::format("{}: {}", origin, key.str());
      if (!table.contains("until"))
        throw InputError("{} is a limit of until; add a line such as until = \"2%\"", named);
      if (key == "max_time") {
        suite.until.max_time = parse_max_time(as_setting(node), named);
      } else {
        suite.until.max_repetitions = parse_max_repetitions(as_setting(node), named);
      }
    } else if (key == "set") {
      if (!node.is_table()) throw InputError("{}: write [set], with its keys below", origin);
      suite.settings = settings_in(*node.as_table(), table.contains("command"));
    } else if (key == "benchmark" || key == "command") {
      if (!node.is_array_of_tables()) {
        throw InputError("{}: write [[{}]], with two brackets, and name = \"...\" below it", origin,
                         key.str());
      }
      for (const toml::node& entry : *node.as_array()) {
        const toml::table& keys = *entry.as_table();
        suite.entries.push_back(
            key == "benchmark"
                ? entry_from(keys)
                : entry_from(command_from(keys, table.get_as<toml::table>("set"), place),
                             origin_of(keys.source())));
      }
    } else {
      const std::array<std::string, 8> keys = {"description",     "repetitions", "until",
                                               "max_repetitions", "max_time",    "set",
                                               "benchmark",       "command"};
      throw InputError("{}: {} Parameters go under [set] or [[benchmark]].", origin,
                       unknown_name("key", key.str(), keys));
    }
  }
  if (suite.entries.empty())
    throw InputError("{}:1: the suite has no [[benchmark]] or [[command]]", name);
  return suite;
}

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

Suite read_suite(const std::string& path) {
  const TextFile content = blaming(path, [&] { return read_text(path, kMiB); });
  const std::filesystem::path file = std::filesystem::absolute(path);
  // A pipe lies in no folder.
  const bool is_pipe = !std::filesystem::is_regular_file(path) || path.starts_with("/dev/fd/") ||
                       path == "/dev/stdin";
  const std::filesystem::path folder =
      is_pipe ? std::filesystem::current_path() : std::filesystem::canonical(file.parent_path());
  Suite suite = suite_from(parse_toml(content.text(), path), path,
                           {is_pipe ? "" : folder / file.filename(), folder});
  suite.file = is_pipe ? "suite.toml" : file.filename();
  suite.text = content.bytes;
  return suite;
}

std::optional<Suite> builtin_suite(const std::string& name) {
  const auto found = builtin_texts().find(name);
  if (found == builtin_texts().end()) return std::nullopt;
  std::error_code removed;
  Suite suite = suite_from(parse_toml(found->second, name), name,
                           {.folder = std::filesystem::current_path(removed)});
  suite.file = name + ".toml";
  suite.text = found->second;
  return suite;
}

std::map<std::string, Suite> builtin_suites() {
  std::map<std::string, Suite> suites;
  for (const auto& entry : builtin_texts())
    suites[entry.first] = builtin_suite(entry.first).value();
  return suites;
}

}  // namespace hetbench::harness::plan
