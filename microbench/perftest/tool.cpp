#include "microbench/perftest/tool.hpp"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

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
  if (const auto paths = find_programs(name); !paths.empty()) return paths.front();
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

Tool::Tool(const std::vector<std::string>& command)
    : name_(command.at(0)),
      output_(memfd_create("perftest", MFD_CLOEXEC)),
      process_({find_tool(name_), command, {{1, output_.get()}, {2, output_.get()}}}) {
  if (!output_) throw Error("cannot keep the output of {}; too many files are open", name_);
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
    if (process_.wait(0)) fail("ended before it listened");
    if (deadline.expired()) fail(fmt::format("did not listen on port {} in time", port));
  }
}

std::string Tool::await_output(Deadline deadline) {
  for (; !process_.wait(0); doze()) {
    if (deadline.expired()) fail("did not end in time");
  }
  if (const int status = process_.wait(0).value_or(0)) fail(describe_exit(status));
  return output();
}

}  // namespace hetbench::perftest
