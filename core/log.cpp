#include "core/log.hpp"

#include <unistd.h>

#include "core/width.hpp"

namespace hetbench {

std::string fitted_message(const std::string& message, std::size_t width) {
  const std::string text = "hetbench: " + printable(message);
  // Half of a command or of a path might be copied and used, so neither is ever parted.
  const std::size_t command = display_width(text) > width ? text.find(": hetbench ") : text.npos;
  const std::string prose = command == text.npos ? text : text.substr(0, command + 1);
  std::vector<std::string> lines = break_lines(prose, width, 2, LongWords::kKeep);
  if (command != text.npos) lines.push_back(" " + text.substr(command + 1));
  return join(lines, "\n") + "\n";
}

void write_message(const std::string& message) {
  const std::size_t width = isatty(STDERR_FILENO) == 1 ? terminal_width(STDERR_FILENO) : SIZE_MAX;
  std::fputs(fitted_message(message, width).c_str(), stderr);
}

}  // namespace hetbench
