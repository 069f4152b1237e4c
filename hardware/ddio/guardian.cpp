#include "hardware/ddio/guardian.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <hetbench/error.hpp>

#include "core/log.hpp"
#include "core/process.hpp"
#include "hardware/ddio/registers.hpp"

namespace hetbench::ddio {
namespace {

constexpr std::string_view kGuardianName = "hetbench-ddio-guardian";
// These are the guardian's descriptors. The next one is the ownership, which it only has to keep.
constexpr int kLine = 3;
constexpr int kConfig = 4;

[[noreturn]] void guard() {
  // It becomes an orphan, since it may outlast the object that started it, and nobody would reap
  // it.
  if (fork() != 0) _exit(0);
  // Signals to the rank's group miss it, and those to a whole job stay blocked.
  setsid();
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  const std::optional<Bits> original = read_bits(kConfig);
  if (!original || !write_all(kLine, "!")) _exit(1);
  char nothing = 0;
  while (read(kLine, &nothing, 1) < 0 && errno == EINTR) {
  }
  if (flock(kConfig, LOCK_EX | LOCK_NB) != 0) {
    close(kLine);
    flock(kConfig, LOCK_EX);
  }
  if (!write_bits(kConfig, *original) || read_bits(kConfig) != original) {
    warn("DDIO could not be restored to {}; a reboot does that", original->describe());
  }
  // The locks go before the line closes, so that whoever waits on it finds the port free.
  close(kConfig);
  close(kConfig + 1);
  _exit(0);
}

/// The guardian is this program started again, whatever its main() is.
[[gnu::constructor]] void guard_if_started_for_it() {
  if (program_invocation_name == kGuardianName) guard();
}

/// Returns false if the line closed, or stayed silent for too long.
bool hear_from(const FileDescriptor& line) {
  constexpr int kPatienceMilliseconds = 10'000;
  pollfd interest{line.get(), POLLIN, 0};
  int ready = 0;
  do {
    ready = poll(&interest, 1, kPatienceMilliseconds);
  } while (ready < 0 && errno == EINTR);
  char word = 0;
  return ready == 1 && read(line.get(), &word, 1) == 1;
}

}  // namespace

Guardian::Guardian(const std::string& port, const FileDescriptor& ownership) {
  const FileDescriptor config(open((port + "/config").c_str(), O_RDWR | O_CLOEXEC));
  if (!config) {
    throw Unavailable("cannot write {}/config: {}; run as root, with /sys writable", port,
                      last_error());
  }
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  line_ = FileDescriptor(ends[0]);
  try {
    const FileDescriptor its_end(ends[1]);
    if (!paired) throw Error("{}", last_error());
    const std::map<int, int> descriptors = {
        {2, 2}, {kLine, its_end.get()}, {kConfig, config.get()}, {kConfig + 1, ownership.get()}};
    ChildProcess({"/proc/self/exe", {std::string(kGuardianName)}, descriptors}).wait(10);
  } catch (const Error& error) {
    throw Unavailable("cannot start the process that would restore DDIO: {}; use ddio=keep",
                      error.what());
  }
  if (!hear_from(line_)) {
    throw Unavailable("the process that would restore DDIO did not answer; use ddio=keep");
  }
}

Guardian::~Guardian() {
  shutdown(line_.get(), SHUT_WR);
  hear_from(line_);
}

}  // namespace hetbench::ddio
