#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <hetbench/detail/ddio_guardian.hpp>
#include <hetbench/error.hpp>

#include "core/log.hpp"
#include "hardware/pcie/ddio_registers.hpp"

namespace hetbench::ddio {
namespace {

constexpr std::string_view kGuardianName = "hetbench-ddio-guardian";
// Its descriptors. The next one is the ownership, which it only has to keep.
constexpr int kLine = 3;
constexpr int kConfig = 4;

[[noreturn]] void guard() {
  // An orphan, since it may outlast the object that started it, and nobody would reap it.
  if (fork() != 0) _exit(0);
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
  // Before the line closes, so that whoever waits on it finds the port free.
  close(kConfig);
  close(kConfig + 1);
  _exit(0);
}

/// The guardian is this program started again, whatever its main() is. A plain fork would not do:
/// before Linux 5.12 it parts a process from the pages that its adapter has pinned.
[[gnu::constructor]] void guard_if_started_for_it() {
  if (program_invocation_name == kGuardianName) guard();
}

/// Hands it the descriptors from kLine on. False, with errno set, if it cannot start.
bool spawn_guardian(const std::array<int, 3>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::array<FileDescriptor, 3> copies;
  for (int i = 0; i < std::ssize(copies); ++i) {
    // First out of the way, since one may have the number that another is to get.
    copies.at(i) = FileDescriptor(fcntl(descriptors.at(i), F_DUPFD_CLOEXEC, kLine + 3));
    posix_spawn_file_actions_adddup2(&actions, copies.at(i).get(), kLine + i);
  }
  // Signals to the rank's group miss it, and those to a whole job stay blocked.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::string name(kGuardianName);
  const std::array<char*, 2> arguments = {name.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) waitpid(pid, nullptr, 0);
  errno = error;
  return error == 0;
}

/// False if the line closed, or stayed silent for too long.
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
  if (const FileDescriptor its_end(ends[1]);
      !paired || !spawn_guardian({its_end.get(), config.get(), ownership.get()})) {
    throw Unavailable("cannot start the process that would restore DDIO: {}; use ddio=keep",
                      last_error());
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
