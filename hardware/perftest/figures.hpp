#pragma once

#include <optional>

#include "hardware/perftest/report.hpp"

/// What the readers of perftest's text and of its JSON share.
namespace hetbench::perftest {

inline constexpr double kMebibyte = 1 << 20;
inline constexpr double kGigabit = 1e9 / 8;

/// Returns the letters and digits of a name, in lower case. Text and JSON, and one version and the
/// next, differ in case and punctuation.
std::string key_of(std::string_view name);

/// Reads a title such as "RDMA_Write Bidirectional BW Test". Returns false for any other line.
bool read_title(std::string_view title, Report& report);

/// Sets `gpu_memory` if the heading says so, as it does for AMD's and Moore Threads' GPUs.
void read_memory_settings(Report& report);

/// Reads a number. Returns zero for "inf" and "nan", which perftest prints when no time has passed.
/// Throws InputError.
double require_figure(std::string_view word);

/// The numbers of one row, by the keys of their columns.
class Cells {
 public:
  void set(const std::string& key, double value) { values_.emplace(key, value); }
  /// Returns zero, as perftest does, for what was not measured.
  [[nodiscard]] double get(const std::string& key, const std::string& other_key = "") const {
    const auto found = values_.find(values_.contains(key) ? key : other_key);
    return found == values_.end() ? 0 : found->second;
  }
  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }

 private:
  std::map<std::string, double> values_;
};

/// `bandwidth_unit` is in bytes per second, if it is known. Throws InputError.
Row row_from(const Report& report, const Cells& cells, std::optional<double> bandwidth_unit);

}  // namespace hetbench::perftest
