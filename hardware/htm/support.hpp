#pragma once

#include <array>
#include <string>
#include <string_view>

namespace hetbench::htm {

enum class Availability { kUsable, kNoRtm, kOffInKernel, kOffInMicrocode, kAlwaysAborts };
inline constexpr std::array<std::string_view, 5> kAvailabilityNames = {
    "usable", "no_rtm", "off_in_kernel", "off_in_microcode", "always_aborts"};

inline std::string_view to_string(Availability availability) {
  return kAvailabilityNames.at(static_cast<std::size_t>(availability));
}

struct Support {
  Availability availability = Availability::kNoRtm;
  std::string reason;  ///< This gives the finding and, unless RTM is usable, the remedy.
  /// If this is true, begin() may be called. Only HETBENCH_ASSUME_RTM=1 makes it true where RTM is
  /// not usable.
  bool runs_regions = false;
  std::string finding;
  std::string remedy;

  [[nodiscard]] bool usable() const { return availability == Availability::kUsable; }
};

/// Returns what this process may use, which is found out once. RTM counts as usable only if an
/// empty transaction has committed.
const Support& support();

/// The result of running empty transactions.
enum class Trial { kNotRun, kCommitted, kAborted, kFaulted };

/// Everything that support() bases its decision on.
struct Evidence {
  bool intel = false;
  unsigned signature = 0;     ///< CPUID leaf 1 gives the family, model and stepping in EAX.
  bool guest = false;         ///< This is bit 31 of ECX in leaf 1.
  bool rtm = false;           ///< This is bit 11 of EBX in leaf 7.
  bool always_abort = false;  ///< This is bit 11 of EDX in leaf 7.
  bool force_abort = false;   ///< Bit 13 of EDX in leaf 7 says that TSX_FORCE_ABORT exists.
  std::string command_line;   ///< This is the kernel's command line.
  /// This is the text of /sys/devices/system/cpu/vulnerabilities/tsx_async_abort.
  std::string async_abort;
  bool assumed = false;  ///< This is true if HETBENCH_ASSUME_RTM is 1.
  Trial trial = Trial::kNotRun;
};

Support decide(const Evidence& evidence);

}  // namespace hetbench::htm
