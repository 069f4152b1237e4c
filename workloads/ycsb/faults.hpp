#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hetbench/error.hpp>

namespace hetbench::ycsb {

/// This is what validate() throws.
struct Fault : InputError {
  Fault(std::vector<std::string_view> involved, const std::string& text)
      : InputError("{}", text), keys(std::move(involved)) {}

  std::vector<std::string_view> keys;  ///< These properties are involved, and give the line.
};

}  // namespace hetbench::ycsb
