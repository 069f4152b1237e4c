#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

/// In a workload of DISB, each client has at most one inference request outstanding.
namespace hetbench::disb {

inline constexpr std::size_t kMostTasks = 256;

enum class Load { kContinuous, kPeriodic, kPoisson, kTrace, kDependent };

struct Task {
  std::string id;
  std::string model;       ///< This is a built-in's name, or the path of an ONNX file.
  std::string dimensions;  ///< These size a file's symbolic dimensions, and may be empty.
  bool real_time = false;
  Load load = Load::kContinuous;
  double frequency = 0;
  bool staggered = false;     ///< It starts after the earlier periodic tasks of its frequency.
  std::vector<double> trace;  ///< The arrivals are in seconds, in ascending order.
  std::vector<std::size_t> predecessors;
};

struct Workload {
  double time = 0;
  /// If true, a client that has fallen behind sends only its newest overdue arrival.
  bool drops_late = true;
  std::vector<Task> tasks;  ///< The tasks are in order of id.
};

/// Reads a file in any of DISB's layouts. Throws InputError.
Workload read_workload(const std::filesystem::path& file);

/// Loads one of "a" to "e", or else reads the file of that name. Throws InputError.
Workload load_workload(const std::string& name);

/// Returns what one of DISB's five models took in REEF's release on an MI50, by its built-in's
/// name.
std::optional<double> reference_seconds(const std::string& model);

/// Returns the built-in that stands for a model in a short run.
std::string small_model_for(const std::string& model);

}  // namespace hetbench::disb
