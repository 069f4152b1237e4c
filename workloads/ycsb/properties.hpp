#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace hetbench::ycsb {

struct Property {
  std::string value;
  std::size_t line = 0;  ///< Its key stands on this line.
};

using Properties = std::map<std::string, Property, std::less<>>;

/// Reads Java's properties syntax from ISO-8859-1 into UTF-8.
/// Throws InputError, naming the line.
Properties parse_properties(std::string_view text);

}  // namespace hetbench::ycsb
