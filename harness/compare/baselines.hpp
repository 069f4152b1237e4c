#pragma once

#include <filesystem>
#include <string>

/// A baseline is a copy of a run under a name, in $HETBENCH_BASELINES or results/baselines. These
/// functions throw InputError.
namespace hetbench::harness::compare {

enum class IfTaken { kRefuse, kReplace };

/// The baseline appears whole or not at all, and an earlier one stays until then.
void save_baseline(const std::string& name, const std::filesystem::path& run, IfTaken if_taken);
void remove_baseline(const std::string& name);
void list_baselines();

/// Returns the directory of a run, given that directory or a baseline's name.
std::filesystem::path locate_run(const std::string& word);

}  // namespace hetbench::harness::compare
