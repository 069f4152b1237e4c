#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/ycsb.hpp>

namespace hetbench::ycsb {

struct Fault {
  std::vector<std::string_view> keys;  ///< These properties are involved, and give the line.
  std::string text;
};

std::optional<Fault> first_fault(const Workload& workload);

}  // namespace hetbench::ycsb
