#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// This is the one step ahead of all readers, which gives them a tool's output as the tool wrote
/// it.
namespace hetbench::harness::import {

/// Holds what one rank, host or container printed.
struct Stream {
  std::string text;
  /// This has each line's number in the file, and is empty if the numbers are the same.
  std::vector<std::uint32_t> lines;
  std::string host;     ///< pdsh or clush labels each line with this host.
  std::string heading;  ///< dshbak or `clush -b` prints this name above a section.
  std::string task;     ///< This is what the other labels say, such as the rank.

  [[nodiscard]] std::size_t line_in_file(std::size_t line) const;
};

/// Drops a terminal's escape sequences, and makes spaces and line ends plain.
std::string plain_text(std::string_view bytes);

/// Takes timestamps and labels off the lines, and gathers the lines of each label.
///
/// Launchers are too many to list, so a label is whatever stands before the lines by which a tool
/// is known, such as "# OSU ". Lines with other labels, or none, stay as they are in one stream.
std::vector<Stream> split_streams(std::string text);

}  // namespace hetbench::harness::import
