#include "hardware/htm/support.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <csetjmp>
#include <csignal>
#include <cstdlib>

#include <hetbench/detail/posix.hpp>

#include "hardware/htm/rtm.hpp"

namespace hetbench::htm {
namespace {

void read_cpuid([[maybe_unused]] Evidence& evidence) {
#if defined(__x86_64__)
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  const auto has = [](unsigned bits, int bit) { return ((bits >> bit) & 1U) != 0; };
  __get_cpuid(0, &eax, &ebx, &ecx, &edx);
  evidence.intel = ebx == signature_INTEL_ebx;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  evidence.signature = eax;
  evidence.guest = has(ecx, 31);
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return;
  evidence.rtm = has(ebx, 11);
  evidence.always_abort = has(edx, 11);
  evidence.force_abort = has(edx, 13);
#endif
}

Trial try_empty_regions() {
  // An interrupt can abort any one try, but not this many in a row.
  constexpr int kTries = 1000;
  for (int i = 0; i < kTries; ++i) {
    if (begin() == kStarted) {
      end();
      return Trial::kCommitted;
    }
  }
  return Trial::kAborted;
}

/// Runs the trial although CPUID has not promised that the instruction exists.
Trial try_despite_cpuid() {
  static sigjmp_buf before_trial;
  static struct sigaction previous;
  struct sigaction escape{};
  escape.sa_handler = [](int) { siglongjmp(before_trial, 1); };
  sigaction(SIGILL, &escape, &previous);
  volatile Trial trial = Trial::kFaulted;
  if (sigsetjmp(before_trial, 1) == 0) trial = try_empty_regions();
  sigaction(SIGILL, &previous, nullptr);
  return trial;
}

Evidence gather_evidence() {
  Evidence evidence;
  read_cpuid(evidence);
  evidence.command_line = read_setting("/proc/cmdline");
  evidence.async_abort = read_setting("/sys/devices/system/cpu/vulnerabilities/tsx_async_abort");
  const char* assume = std::getenv("HETBENCH_ASSUME_RTM");
  evidence.assumed = assume != nullptr && std::string_view(assume) == "1";
  if (evidence.rtm) {
    evidence.trial = try_empty_regions();
  } else if (evidence.assumed) {
    evidence.trial = try_despite_cpuid();
  }
  return evidence;
}

}  // namespace

const Support& support() {
  static const Support found = decide(gather_evidence());
  return found;
}

}  // namespace hetbench::htm
