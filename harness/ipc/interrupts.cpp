#include "harness/ipc/interrupts.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>

#include <hetbench/error.hpp>

namespace hetbench::harness::ipc {

Interrupts::Interrupts() {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGINT);
  sigaddset(&held, SIGTERM);
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  // Under nohup, SIGHUP stays ignored.
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&held, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &held, nullptr);
  signals_ = FileDescriptor(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Error("cannot watch for signals: {}", last_error());
}

void Interrupts::wait(std::vector<pollfd>& descriptors, double seconds) const {
  descriptors.push_back({signals_.get(), POLLIN, 0});
  poll(descriptors.data(), descriptors.size(),
       static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 3600.0) * 1000)));
  descriptors.pop_back();
  // The signal stays pending, so that every thread that waits sees it.
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (sigismember(&pending, signal) == 1) throw Interrupted{signal};
  }
}

void Interrupts::die_of(int signal) {
  std::fflush(nullptr);
  std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace hetbench::harness::ipc
