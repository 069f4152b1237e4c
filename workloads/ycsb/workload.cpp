#include <cmath>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "workloads/ycsb/faults.hpp"

namespace hetbench::ycsb {
namespace {

class Rules {
 public:
  template <class Number>
  void require(bool holds, std::string_view key, Number value, std::string_view allowed) {
    if (!holds) add({key}, fmt::format("{} is {}; it must be {}", key, value, allowed));
  }
  void add(std::vector<std::string_view> keys, std::string text) {
    if (!first_) first_ = Fault{std::move(keys), std::move(text)};
  }
  [[nodiscard]] const std::optional<Fault>& first() const { return first_; }

 private:
  std::optional<Fault> first_;
};

void check_proportions(Rules& rules, const Proportions& weights) {
  std::vector<std::string_view> names;
  for (const auto& [key, weight] : kProportions) {
    rules.require(weights.*weight >= 0, key, weights.*weight, "0 or more");
    names.emplace_back(key);
  }
  if (weights.sum() == 0) rules.add(names, "all proportions are 0; make one positive");
  if (!std::isfinite(weights.sum())) rules.add(names, "the proportions are too large to add up");
}

void check_distribution(Rules& rules, const Workload& workload) {
  const auto fraction = [&](std::string_view key, double value) {
    rules.require(value >= 0 && value <= 1, key, value, "from 0 to 1");
  };
  const auto inside = [&](std::string_view key, double value, double limit) {
    rules.require(value > 0 && value < limit, key, value,
                  fmt::format("above 0 and below {}", limit));
  };
  inside("zipfian_const", workload.zipfian_constant, 1);
  fraction("hotspotdatafraction", workload.hotspot_data_fraction);
  fraction("hotspotopnfraction", workload.hotspot_operation_fraction);
  inside("exponential.percentile", workload.exponential_percentile, 100);
  inside("exponential.frac", workload.exponential_fraction, 1e6);
}

void check_lengths(Rules& rules, const Lengths& lengths, std::string_view min_key,
                   std::string_view max_key) {
  rules.require(lengths.max >= 1 && lengths.max <= kLongestLength, max_key, lengths.max,
                fmt::format("from 1 to {}", kLongestLength));
  if (lengths.distribution == LengthDistribution::kConstant) return;
  rules.require(lengths.min >= 1, min_key, lengths.min, "1 or more");
  if (lengths.min > lengths.max) {
    rules.add({min_key, max_key}, fmt::format("{} is {}, above the {} of {}; lower it", min_key,
                                              lengths.min, max_key, lengths.max));
  }
}

}  // namespace

std::optional<Fault> first_fault(const Workload& workload) {
  Rules rules;
  check_proportions(rules, workload.proportions);
  check_distribution(rules, workload);
  check_lengths(rules, workload.scan_length, "minscanlength", "maxscanlength");
  check_lengths(rules, workload.field_length, "minfieldlength", "fieldlength");
  const std::uint64_t fields = workload.field_count;
  rules.require(fields >= 1, "fieldcount", fields, "1 or more");
  if (fields >= 1 && workload.field_length.max > kLongestLength / fields) {
    rules.add({"fieldcount", "fieldlength"},
              fmt::format("fieldcount times fieldlength must be at most {}", kLongestLength));
  }
  for (const auto& [key, count] : {std::pair{"recordcount", workload.record_count},
                                   {"operationcount", workload.operation_count},
                                   {"threadcount", workload.thread_count}}) {
    if (count) rules.require(*count > 0, key, *count, "1 or more");
  }
  for (const auto& [key, amount] :
       {std::pair{"target", workload.target}, {"maxexecutiontime", workload.max_execution_time}}) {
    if (amount) rules.require(*amount > 0 && std::isfinite(*amount), key, *amount, "positive");
  }
  return rules.first();
}

void validate(const Workload& workload) {
  if (const std::optional<Fault> fault = first_fault(workload)) throw InputError("{}", fault->text);
}

}  // namespace hetbench::ycsb
