#pragma once

#include <optional>
#include <string>

#include "runtime/log/format.hpp"

namespace hetbench::wal {

/// The configurations of one log in Failover::configuration_directory, each in a numbered file. A
/// writer takes the next number by link(), which succeeds for only one, even on NFS, and which
/// holds no lock that a stopped process could keep.
class ConfigurationFiles {
 public:
  /// Reads the latest. Throws InputError if the directory cannot be used, or that file is damaged.
  ConfigurationFiles(std::string directory, std::uint64_t log_id);

  /// It is absent if the directory has never seen this log.
  [[nodiscard]] const std::optional<Configuration>& latest() const { return latest_; }
  /// Durably adds the superblock's configuration. Throws Fenced if another writer has added one
  /// since this object last read or wrote.
  void add(Superblock block);

 private:
  [[nodiscard]] std::string path_of(std::uint64_t number) const;

  std::string directory_;
  std::string prefix_;
  std::uint64_t number_ = 0;
  std::optional<Configuration> latest_;
};

}  // namespace hetbench::wal
