#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "core/process.hpp"
#include "harness/ipc/connection.hpp"

namespace hetbench::harness::sampling {

/// Throws InputError unless perf is installed.
void require_perf();

/// One `perf record` of all the threads of this process, present and future. It ends with this
/// object, or with the thread that made it, even if the process is killed.
class Profiler {
 public:
  /// Returns once perf is ready, and is taking no samples. It runs on `cpus`, unless that is empty.
  /// Throws InputError if perf is absent or gives up.
  Profiler(const std::filesystem::path& file, std::span<const int> cpus);

  /// Turns the sampling on or off, and returns when perf has done so. A failure is kept for
  /// finish().
  void sample(bool is_on);
  /// Has perf complete its file. Returns whether the sampling was ever on. Throws Error if perf has
  /// failed.
  bool finish();

 private:
  /// Returns whether perf has acknowledged the command in time.
  bool order(std::string_view command);
  /// Ends perf, and quotes what it has said.
  std::string last_words();

  FileDescriptor control_;
  ipc::LogTail output_;
  std::optional<ChildProcess> perf_;
  bool has_sampled_ = false;
  bool has_failed_ = false;
};

}  // namespace hetbench::harness::sampling
