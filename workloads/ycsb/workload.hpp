#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "workloads/keys/insert_order.hpp"

namespace hetbench::ycsb {

using keys::InsertOrder;

inline constexpr std::array<std::string_view, 6> kStockWorkloads{"a", "b", "c", "d", "e", "f"};

enum class Distribution { kUniform, kZipfian, kLatest, kHotspot, kSequential, kExponential };
inline constexpr std::array<std::string_view, 6> kDistributions{
    "uniform", "zipfian", "latest", "hotspot", "sequential", "exponential"};

enum class LengthDistribution { kUniform, kZipfian, kConstant };
inline constexpr std::array<std::string_view, 3> kLengthDistributions{"uniform", "zipfian",
                                                                      "constant"};

inline constexpr double kZipfianConstant = 0.99;
/// Of a scan in records, and of a value in bytes.
inline constexpr std::uint64_t kLongestLength = 0x7fffffff;

/// A constant length is `max`. Zipfian lengths favour `min`.
struct Lengths {
  LengthDistribution distribution = LengthDistribution::kUniform;
  std::uint64_t min = 1;
  std::uint64_t max = 1;

  bool operator==(const Lengths&) const = default;
};

/// Weights of the operations. They need not sum to 1.
struct Proportions {
  double read = 0;
  double update = 0;
  double insert = 0;
  double scan = 0;
  double read_modify_write = 0;
  double erase = 0;  ///< The weight of deletes.

  [[nodiscard]] double sum() const {
    return read + update + insert + scan + read_modify_write + erase;
  }
  bool operator==(const Proportions&) const = default;
};

/// Each weight with the name of its property, in the order of Kind.
inline constexpr std::array<std::pair<const char*, double Proportions::*>, 6> kProportions{
    {{"readproportion", &Proportions::read},
     {"updateproportion", &Proportions::update},
     {"insertproportion", &Proportions::insert},
     {"scanproportion", &Proportions::scan},
     {"readmodifywriteproportion", &Proportions::read_modify_write},
     {"deleteproportion", &Proportions::erase}}};

/// YCSB's core workload, with YCSB's defaults.
struct Workload {
  Proportions proportions{.read = 0.95, .update = 0.05};

  Distribution distribution = Distribution::kUniform;
  double zipfian_constant = kZipfianConstant;  ///< Of `zipfian` requests alone.
  double hotspot_data_fraction = 0.2;
  double hotspot_operation_fraction = 0.8;
  double exponential_percentile = 95;
  double exponential_fraction = 0.8571428571;

  Lengths scan_length{LengthDistribution::kUniform, 1, 1000};
  InsertOrder insert_order = InsertOrder::kHashed;

  // Absent where a file says nothing, or 0.
  std::optional<std::uint64_t> record_count;
  std::optional<std::uint64_t> operation_count;
  std::optional<std::uint64_t> thread_count;
  std::optional<double> target;              ///< Operations a second, of all threads together.
  std::optional<double> max_execution_time;  ///< Seconds.

  /// `field_count` times `field_length.max`, if a file gives either.
  std::optional<std::uint64_t> value_length;
  std::uint64_t field_count = 10;
  Lengths field_length{LengthDistribution::kConstant, 1, 100};

  /// The keys of the file that were not applied: sorted, printable UTF-8.
  std::vector<std::string> unused_keys;

  bool operator==(const Workload&) const = default;
};

using PropertyNames = std::set<std::string, std::less<>>;

bool is_stock_workload(std::string_view name);

/// One of "a" to "f", which have YCSB's mixes but no counts, or a property file.
/// Throws InputError.
///
/// `overridden` names the properties that the caller is going to replace. A fault in one of them is
/// no error, and the property then counts as unused. Call validate() after replacing them.
Workload load_workload(const std::string& name_or_path, const PropertyNames& overridden = {});

/// Throws InputError, naming the property at fault.
void validate(const Workload& workload);

}  // namespace hetbench::ycsb
