#pragma once

#include <string>

#include "harness/output/table.hpp"

/// The LaTeX of these functions needs no package. Its rules are those of booktabs if that is
/// loaded.
namespace hetbench::harness::output {

std::string escape_latex(char c);

/// A table that is too wide or too long for a page becomes several, each with the keys.
std::string render_latex(const TextTable& table);

}  // namespace hetbench::harness::output
