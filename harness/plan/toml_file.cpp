#include "harness/plan/toml_file.hpp"

#include <vector>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#include "core/names.hpp"
#include "core/text_file.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::plan {

toml::table parse_toml(std::string_view text, const std::string& name) {
  try {
    return toml::parse(text, name);
  } catch (const toml::parse_error& error) {
    throw InputError(
        "{}: not valid TOML: {}. Save it as UTF-8, with text and units in straight "
        "quotes, as in size = \"4KiB\"",
        origin_of(error.source()), error.description());
  }
}

toml::table read_toml(const std::string& path) {
  const TextFile file = blaming(path, [&] { return read_text(path, kMiB); });
  return parse_toml(file.text(), path);
}

std::string origin_of(const toml::source_region& region) {
  return fmt::format("{}:{}", region.path ? *region.path : "", region.begin.line);
}

std::string as_setting(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* array = node.as_array()) {
    std::vector<std::string> values;
    for (const toml::node& element : *array) values.push_back(as_setting(element));
    return join(values, ",");
  }
  throw InputError("{}: expected a number, text, true, false or an array of those",
                   origin_of(node.source()));
}

}  // namespace hetbench::harness::plan
