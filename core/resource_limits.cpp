#include "core/resource_limits.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include <hetbench/units.hpp>

namespace hetbench {
namespace {

std::string describe_limit(int resource, std::string_view what, Unit unit, char option) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return fmt::format("; the limit on {} is {}, which `ulimit -{}` raises", what,
                     format_exact(static_cast<long double>(limit.rlim_cur), unit), option);
}

std::string address_space_limit() {
  return describe_limit(RLIMIT_AS, "a process's address space", Unit::kBytes, 'v');
}

}  // namespace

std::string limit_behind_error(int error) {
  switch (error) {
    case EMFILE:
      return describe_limit(RLIMIT_NOFILE, "open files", Unit::kOne, 'n');
    case EFBIG:
      return describe_limit(RLIMIT_FSIZE, "the size of files, and so of shared memory,",
                            Unit::kBytes, 'f');
    case ENOMEM:
      return address_space_limit();
    default:
      return {};
  }
}

std::string limit_behind_failed_start() {
  return describe_limit(RLIMIT_NPROC, "a user's processes and threads", Unit::kOne, 'u') +
         address_space_limit() + "; a control group's pids.max counts too";
}

std::string limit_behind_signal(int signal) {
  if (signal != SIGKILL && signal != SIGXCPU) return {};
  return describe_limit(RLIMIT_CPU, "a process's CPU time", Unit::kSeconds, 't');
}

}  // namespace hetbench
