#pragma once

#include "harness/plan/suite.hpp"
#include "harness/plan/toml_file.hpp"

namespace hetbench::harness::plan {

/// Reads a suite that is a whole file, or a table of one. Messages call it `name`, and `place` says
/// where its commands' relative paths start. Throws InputError with file and line.
Suite suite_from(const toml::table& table, const std::string& name, const CommandSource& place);

}  // namespace hetbench::harness::plan
