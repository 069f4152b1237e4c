#pragma once

#include <filesystem>
#include <string>

/// A baseline is a copy of a run under a name, in $HETBENCH_BASELINES or results/baselines. These
/// functions throw InputError.
namespace hetbench::harness {

/// The baseline appears whole or not at all, and an earlier one stays until then.
void save_baseline(const std::string& name, const std::filesystem::path& run, bool replace);
void remove_baseline(const std::string& name);
void list_baselines();

/// The directory of a run, given that or a baseline's name.
std::filesystem::path locate_run(const std::string& word);

}  // namespace hetbench::harness
