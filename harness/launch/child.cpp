#include "harness/launch/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <hetbench/clock.hpp>
#include <hetbench/detail/posix.hpp>

#include "core/log.hpp"
#include "core/resource_limits.hpp"

namespace hetbench::harness {
namespace {

[[noreturn]] void become(const Child::Command& command, pid_t parent) {
  // Its own group keeps a terminal's Ctrl-C from it, or it would be reported as a crash.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, command.ending);
  if (getppid() != parent) _exit(1);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);  // A run ignores it.

  std::map<int, int> descriptors = command.descriptors;
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int standard : {0, 1, 2}) descriptors.try_emplace(standard, nothing);
  // First out of the way, since one of ours may have the number that another is to get.
  const int above = descriptors.rbegin()->first + 1;
  for (auto& entry : descriptors) entry.second = fcntl(entry.second, F_DUPFD_CLOEXEC, above);
  for (const auto& [number, ours] : descriptors) dup2(ours, number);

  replace_process(command.program, command.arguments);
  warn("cannot start {}: {}", command.program, last_error());
  _exit(127);
}

}  // namespace

void replace_process(const std::string& program, std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execvp(program.c_str(), pointers.data());
}

bool is_installed(const std::string& program) {
  if (program.find('/') != std::string::npos) return access(program.c_str(), X_OK) == 0;
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ':'),
                             [&](const std::string& folder) {
                               return access((folder + "/" + program).c_str(), X_OK) == 0;
                             });
}

Child::Child(const Command& command) : ending_(command.ending) {
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) {
    const bool limited = errno == EAGAIN;
    const std::string cause = last_error();
    throw Error("cannot start a process: {}{}", cause, limited ? limit_behind_failed_start() : "");
  }
  if (pid_ == 0) become(command, parent);
  setpgid(pid_, pid_);
}

Child::~Child() {
  if (ending_ != SIGKILL) {
    // The process alone: it still needs its own children, such as ssh, to reach the other hosts.
    if (!status_) kill(pid_, ending_);
    wait(8);
  }
  signal(SIGKILL);
  if (!wait(10)) warn("process {} is stuck in the kernel, and ends once that lets it", pid_);
}

void Child::signal(int number) const {
  if (!status_) kill(-pid_, number);
}

std::optional<int> Child::wait(double seconds) {
  const Deadline deadline = Deadline::after(seconds);
  for (useconds_t pause = 100; !status_; pause = std::min(pause + pause / 4, 10000U)) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = status;
    } else if (deadline.expired()) {
      break;
    } else {
      usleep(pause);
    }
  }
  return status_;
}

bool Child::is_stopped() const {
  const std::string fields = read_setting(fmt::format("/proc/{}/stat", pid_));
  const std::size_t name_end = fields.rfind(") ");
  return name_end != std::string::npos && fields[name_end + 2] == 'T';
}

std::string describe_exit(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const std::string limit = limit_behind_signal(number);
  const char* guess =
      limit.empty() ? ", perhaps for want of memory" : ", perhaps for want of CPU time or memory";
  return fmt::format("was killed by signal {} ({}){}{}", number, strsignal(number),
                     number == SIGKILL ? guess : "", limit);
}

}  // namespace hetbench::harness
