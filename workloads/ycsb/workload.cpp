#include <cmath>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "workloads/ycsb/faults.hpp"

namespace hetbench::ycsb {
namespace {

template <class Number>
void require(bool holds, std::string_view key, Number value, std::string_view allowed) {
  if (!holds) throw Fault({key}, fmt::format("{} is {}; it must be {}", key, value, allowed));
}

void check_proportions(const Proportions& weights) {
  std::vector<std::string_view> names;
  for (const auto& [key, weight] : kProportions) {
    require(weights.*weight >= 0, key, weights.*weight, "0 or more");
    names.emplace_back(key);
  }
  if (weights.sum() == 0) throw Fault(names, "all proportions are 0; make one positive");
  if (!std::isfinite(weights.sum())) throw Fault(names, "the proportions are too large to add up");
}

void check_distribution(const Workload& workload) {
  const auto fraction = [&](std::string_view key, double value) {
    require(value >= 0 && value <= 1, key, value, "from 0 to 1");
  };
  const auto inside = [&](std::string_view key, double value, double limit) {
    require(value > 0 && value < limit, key, value, fmt::format("above 0 and below {}", limit));
  };
  inside("zipfian_const", workload.zipfian_constant, 1);
  fraction("hotspotdatafraction", workload.hotspot_data_fraction);
  fraction("hotspotopnfraction", workload.hotspot_operation_fraction);
  inside("exponential.percentile", workload.exponential_percentile, 100);
  inside("exponential.frac", workload.exponential_fraction, 1e6);
}

void check_lengths(const Lengths& lengths, std::string_view min_key, std::string_view max_key) {
  require(lengths.max >= 1 && lengths.max <= kLongestLength, max_key, lengths.max,
          fmt::format("from 1 to {}", kLongestLength));
  if (lengths.distribution == LengthDistribution::kConstant) return;
  require(lengths.min >= 1, min_key, lengths.min, "1 or more");
  if (lengths.min > lengths.max) {
    throw Fault({min_key, max_key}, fmt::format("{} is {}, above the {} of {}; lower it", min_key,
                                                lengths.min, max_key, lengths.max));
  }
}

}  // namespace

void validate(const Workload& workload) {
  check_proportions(workload.proportions);
  check_distribution(workload);
  check_lengths(workload.scan_length, "minscanlength", "maxscanlength");
  check_lengths(workload.field_length, "minfieldlength", "fieldlength");
  const std::uint64_t fields = workload.field_count;
  require(fields >= 1, "fieldcount", fields, "1 or more");
  if (workload.field_length.max > kLongestLength / fields) {
    throw Fault({"fieldcount", "fieldlength"},
                fmt::format("fieldcount times fieldlength must be at most {}", kLongestLength));
  }
  for (const auto& [key, count] : {std::pair{"recordcount", workload.record_count},
                                   {"operationcount", workload.operation_count},
                                   {"threadcount", workload.thread_count}}) {
    if (count) require(*count > 0, key, *count, "1 or more");
  }
  for (const auto& [key, amount] :
       {std::pair{"target", workload.target}, {"maxexecutiontime", workload.max_execution_time}}) {
    if (amount) require(*amount > 0 && std::isfinite(*amount), key, *amount, "positive");
  }
}

}  // namespace hetbench::ycsb
