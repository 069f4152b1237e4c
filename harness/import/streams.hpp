#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The one step ahead of all readers, which gives them a tool's output as the tool wrote it.
namespace hetbench::harness {

/// What one rank, host or container printed.
struct Stream {
  std::string text;
  std::vector<std::uint32_t> lines;  ///< Each line's number in the file. Empty if they are equal.
  std::string host;                  ///< As pdsh or clush labels each line.
  std::string heading;               ///< The name above a section, as of dshbak or `clush -b`.
  std::string task;                  ///< What the other labels say, such as the rank.

  [[nodiscard]] std::size_t line_in_file(std::size_t line) const;
};

/// Drops a terminal's escape sequences, and makes spaces and line ends plain.
std::string plain_text(std::string_view bytes);

/// Takes timestamps and labels off the lines, and gathers the lines of each label.
///
/// Launchers are too many to list, so a label is whatever stands before the lines by which a tool
/// is known, such as "# OSU ". Lines with other labels, or none, stay as they are in one stream.
std::vector<Stream> part_streams(std::string text);

}  // namespace hetbench::harness
