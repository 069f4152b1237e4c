#include "harness/cli/process_state.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace hetbench::harness::cli {
namespace {

/// A file opened later would otherwise take the number, and get the messages meant for it.
void fill_standard_descriptors() {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // The lowest free number is this one.
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

/// Any user may raise the soft limits to the hard ones.
void raise_resource_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace

void prepare_process() {
  fill_standard_descriptors();
  raise_resource_limits();
  // A file-size limit is then an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // If the caller left it ignored, no rank's exit status could be read.
  std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace hetbench::harness::cli
