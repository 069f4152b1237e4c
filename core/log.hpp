#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "core/names.hpp"

namespace hetbench {

/// Returns the message after the program's name, in lines of this width as far as it can be parted.
std::string fitted_message(const std::string& message, std::size_t width);

/// Writes a message to standard error. It is fitted to a terminal, and stays one line in a log,
/// which is searched by lines. A failure is ignored, since there is nowhere left to report it.
void write_message(const std::string& message);

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write_message(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace hetbench
