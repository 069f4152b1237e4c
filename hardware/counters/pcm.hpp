#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/counters/host_counts.hpp"

namespace hetbench::counters {

/// Returns the tool whose CSV has this line as its column names, if there is one.
std::optional<Tool> pcm_tool_of(std::string_view line);

/// Returns the version in what a PCM tool prints for `--help --version`, if there is one. Before
/// release 202211, pcm-pcie prints none, and the other tools have it in their banner.
std::optional<std::string> pcm_version_in(std::string_view output);

/// Reads the CSV of one PCM tool, a line at a time, passing over its other messages.
class PcmReader {
 public:
  /// `interval` is the length of a sample in seconds. pcm-pcie neither prints it nor divides by it.
  PcmReader(Tool tool, double interval) : tool_(tool), interval_(interval) {}

  /// Returns the sample that this trimmed line completes, if any. Throws InputError.
  std::optional<Sample> read(std::string_view line);
  /// Returns the first sample if it is the only one. Throws InputError if the last sample is cut
  /// short.
  std::optional<Sample> finish();

  /// Returns the number of samples of which at least one row has been read.
  [[nodiscard]] std::size_t begun() const { return begun_; }
  [[nodiscard]] bool has_column(std::string_view name) const;

 private:
  using Cells = std::vector<std::string>;

  void read_heading(std::string_view line);
  [[nodiscard]] bool is_row(const Cells& cells) const;
  [[nodiscard]] const std::string& cell(const Cells& cells, std::string_view column) const;
  [[nodiscard]] const char* partial_write_event() const;
  /// Returns the number in a cell. An impossible number marks the sample as spoiled.
  double amount(const std::string& text, double most);
  void add_pcie_row(Cells cells);
  void add_memory_row(const Cells& cells);
  void add_iio_row(const Cells& cells);
  Sample close_sample();

  Tool tool_;
  double interval_;
  Cells columns_;
  std::size_t begun_ = 0;
  std::size_t rows_ = 0;
  std::size_t rows_in_sample_ = 0;  // This is known once the first sample has ended.
  Counts counts_;
  Counts socket_totals_;
  std::set<std::string> spoiled_;
  std::size_t rejected_ = 0;
  bool all_spoiled_ = false;
};

}  // namespace hetbench::counters
