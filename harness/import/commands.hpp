#pragma once

#include <map>
#include <span>
#include <string>

#include "harness/import/reading.hpp"
#include "harness/import/streams.hpp"

namespace hetbench::harness::import {

/// Holds the command lines that a job's log echoes. A tool prints few of its options, so the
/// command is often all that tells two of its tables apart.
class EchoedCommands {
 public:
  /// The streams must outlive this.
  explicit EchoedCommands(std::span<const Stream> streams);

  /// Puts the last command above the record's table into its context, as `command`. The record's
  /// `line` must be that of the file.
  void describe(const Stream& stream, Imported& record) const;

 private:
  /// The inner key is a line number. The outer key is null for the lines without a label, which the
  /// job's own shell wrote.
  std::map<const Stream*, std::map<std::size_t, std::vector<std::string>>> commands_;
};

}  // namespace hetbench::harness::import
