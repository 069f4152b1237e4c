#include "microbench/perftest/tool.hpp"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "core/words.hpp"

namespace hetbench::perftest {
namespace {

/// The rank shares its core with the tool, so it must sleep and not spin.
void doze() { usleep(20'000); }

/// Connecting would tell too, but perftest accepts only once.
bool is_listening(int port) {
  const std::string ending = fmt::format(":{:04X}", port);
  bool found = false;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for_each_line(read_file(table).value_or(""), [&](std::string_view line) {
      const auto words = words_of(line);
      found |= words.size() > 3 && words[1].ends_with(ending) && words[3] == "0A";
    });
  }
  return found;
}

}  // namespace

std::string find_tool(const std::string& name) {
  const char* const path = std::getenv("PATH");
  for (const std::string& directory : split(path != nullptr ? path : "", ':')) {
    std::string file = fmt::format("{}/{}", directory, name);
    if (access(file.c_str(), X_OK) == 0) return file;
  }
  throw Unavailable("{} is not on the PATH of {}; install the package perftest there", name,
                    host_name());
}

int free_port() {
  const FileDescriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t length = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (!probe || bind(probe.get(), generic, length) != 0 ||
      getsockname(probe.get(), generic, &length) != 0) {
    throw Error("cannot find a TCP port for perftest: {}", last_error());
  }
  return ntohs(address.sin_port);
}

Tool::Tool(std::vector<std::string> command)
    : name_(command.at(0)), output_(memfd_create("perftest", MFD_CLOEXEC)) {
  const std::string program = find_tool(name_);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const pid_t parent = getpid();
  if (output_) pid_ = fork();
  if (pid_ < 0) throw Error("cannot start {}: {}", name_, last_error());
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent && dup2(output_.get(), 1) >= 0 && dup2(output_.get(), 2) >= 0) {
    execv(program.c_str(), arguments.data());
  }
  _exit(127);
}

Tool::~Tool() {
  if (!status_) kill(pid_, SIGKILL);
  for (const Deadline deadline = Deadline::after(5); !has_ended() && !deadline.expired();) doze();
}

bool Tool::has_ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_.has_value();
}

std::string Tool::output() const {
  return read_file(fmt::format("/proc/self/fd/{}", output_.get())).value_or("");
}

void Tool::fail(std::string_view what) const {
  constexpr std::size_t kLastBytes = 300;
  const std::string said = output();
  const std::string_view last =
      trim(std::string_view(said).substr(said.size() - std::min(said.size(), kLastBytes)));
  throw Error("{} {}{}{}", name_, what, last.empty() ? "" : ": ", printable(std::string(last)));
}

void Tool::await_listening(int port, Deadline deadline) {
  for (; !is_listening(port); doze()) {
    if (has_ended()) fail("ended before it listened");
    if (deadline.expired()) fail(fmt::format("did not listen on port {} in time", port));
  }
}

std::string Tool::await_output(Deadline deadline) {
  for (; !has_ended(); doze()) {
    if (deadline.expired()) fail("did not end in time");
  }
  if (WIFSIGNALED(*status_)) fail(fmt::format("was killed by signal {}", WTERMSIG(*status_)));
  if (*status_ != 0) fail(fmt::format("exited with status {}", WEXITSTATUS(*status_)));
  return output();
}

}  // namespace hetbench::perftest
