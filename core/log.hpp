#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "core/names.hpp"

namespace hetbench {

/// Writes one line to standard error. A failure is ignored, since there is nowhere left to report
/// it.
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  const std::string line =
      "hetbench: " + printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace hetbench
