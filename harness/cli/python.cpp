#include "harness/cli/python.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/process.hpp"

extern "C" const char hetbench_plots_start[], hetbench_plots_end[];

namespace hetbench::harness::cli {
namespace {

// Both take the current directory off the search path, since it may hold any module.
constexpr const char* kTest =
    "import sys; sys.path[:] = filter(None, sys.path); import matplotlib; "
    "sys.exit(sys.version_info < (3, 10))";
constexpr const char* kStart =
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "from plots.cli import main; sys.exit(main(sys.argv[2:]))";

bool can_draw(const std::string& python) {
  return ChildProcess({python, {python, "-c", kTest}}).wait(120) == 0;
}

std::string find_python() {
  if (const char* named = std::getenv("HETBENCH_PYTHON"); named != nullptr && *named != '\0') {
    if (can_draw(named)) return named;
    throw InputError("HETBENCH_PYTHON={} is not Python 3.10 or later with matplotlib", named);
  }
  for (const char* name : {"python3", "/usr/bin/python3"}) {
    for (const std::string& python : find_programs(name)) {
      if (can_draw(python)) return python;
    }
  }
  throw Error(
      "no Python 3.10 or later here has matplotlib; install python3-matplotlib, or name "
      "one that has it in HETBENCH_PYTHON");
}

}  // namespace

void exec_plots_package(const std::vector<std::string>& arguments) {
  const std::string python = find_python();
  const FileDescriptor archive(memfd_create("plots.zip", 0));
  if (!archive || !write_all(archive.get(), {hetbench_plots_start, hetbench_plots_end})) {
    throw Error("cannot pass the package to Python: {}", last_error());
  }
  std::vector<std::string> words = {python, "-c", kStart,
                                    fmt::format("/proc/self/fd/{}", archive.get())};
  words.insert(words.end(), arguments.begin(), arguments.end());
  replace_process(python, words);
  throw Error("cannot start {}: {}", python, last_error());
}

}  // namespace hetbench::harness::cli
