#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "core/names.hpp"

namespace hetbench {

/// One line on standard error. A failure to write it is ignored: there is nowhere left to say so.
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  const std::string line =
      "hetbench: " + printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace hetbench
