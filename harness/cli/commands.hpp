#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::harness {

/// What commands are declared on. Parsing runs the one that is named, which leaves its exit status
/// here.
struct Commands {
  CLI::App& app;
  const Catalog& catalog;
  std::vector<std::string> words;  ///< The command line, for provenance.
  int status = 0;
};

void declare_measuring_commands(Commands& commands);
void declare_reading_commands(Commands& commands);
void declare_comparing_commands(Commands& commands);
void declare_importing_commands(Commands& commands);
void declare_drawing_commands(Commands& commands);

}  // namespace hetbench::harness
