#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::harness::cli {

/// Commands are declared on this. Parsing runs the one that is named, which leaves its exit status
/// here.
struct Commands {
  CLI::App& app;
  const Catalog& catalog;
  std::vector<std::string> words;  ///< A run stores these words of the command line.
  int status = 0;
};

/// Reads the value of an option that takes a time above 0. Throws InputError.
double seconds_of_option(std::string_view option, const std::string& text, double most);

/// Replaces this process with the plots package, under a Python that really has matplotlib.
[[noreturn]] void exec_plots_package(const std::vector<std::string>& arguments);

void declare_probe(Commands& commands);
void declare_run(Commands& commands);
void declare_accept(Commands& commands);
void declare_check(Commands& commands);
void declare_list(Commands& commands);
void declare_show(Commands& commands);
void declare_export(Commands& commands);
void declare_compare(Commands& commands);
void declare_baseline(Commands& commands);
void declare_claims(Commands& commands);
void declare_import(Commands& commands);
void declare_drawing_commands(Commands& commands);
void declare_artifact_commands(Commands& commands);

}  // namespace hetbench::harness::cli
