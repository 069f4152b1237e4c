#pragma once

#include <optional>
#include <string>
#include <string_view>

/// These functions recognize what launchers and log collectors put before each line of a program's
/// output.
namespace hetbench::harness::import {

/// A longer prefix is not looked for, which keeps the work for each line bounded.
inline constexpr std::size_t kLongestPrefix = 300;

/// Describes one part of a prefix: a timestamp, or a label such as "3:", "node7:" or
/// "[1,0]<stdout>:".
struct Prefix {
  /// The length includes the blanks before it, and the one that belongs to it.
  std::size_t length = 0;
  std::string_view label;  ///< A timestamp has no label.
};

/// Returns what `line` starts with, if that could be a prefix. Any word could be a label, so only
/// the other lines of the file can tell.
std::optional<Prefix> leading_prefix(std::string_view line);

/// Open MPI puts its tag before each piece that a rank writes, even in the middle of a line.
bool is_open_mpi_tag(std::string_view label);

/// Returns the host in a label of pdsh or clush, or an empty name for other labels.
std::string host_in_label(std::string_view label);
/// Returns the part of a label that is the same in the next run: the rank, or the name of the
/// container.
std::string task_in_label(std::string_view label);

}  // namespace hetbench::harness::import
