#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

namespace hetbench::harness::plan {

/// Both throw InputError with file and line.
toml::table parse_toml(std::string_view text, const std::string& name);
toml::table read_toml(const std::string& path);

/// Returns "FILE:LINE".
std::string origin_of(const toml::source_region& region);

/// Returns a value, or an array of them, as it would be written on the command line.
std::string as_setting(const toml::node& node);

}  // namespace hetbench::harness::plan
