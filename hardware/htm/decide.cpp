#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/htm/support.hpp"

namespace hetbench::htm {
namespace {

constexpr std::string_view kOtherCpu = "use an Intel Xeon with TSX, such as a Xeon Scalable";

/// The generations of processors, by the way in which each comes to hide RTM.
enum class Lineage {
  kOther,
  kErratum,     ///< A microcode update withdrew TSX from Haswell and the first Broadwell.
  kFixedXeon,   ///< These have RTM, and no register with which a kernel could turn it off.
  kSwitchXeon,  ///< These have RTM, and a kernel can turn it off through IA32_TSX_CTRL.
};

Lineage lineage_of(const Evidence& evidence) {
  if (!evidence.intel || ((evidence.signature >> 8) & 0xf) != 6) return Lineage::kOther;
  const unsigned model = ((evidence.signature >> 12) & 0xf0) | ((evidence.signature >> 4) & 0xf);
  const unsigned stepping = evidence.signature & 0xf;
  switch (model) {
    case 0x3c:
    case 0x3d:
    case 0x45:
    case 0x46:
      return Lineage::kErratum;
    case 0x3f:  // Haswell-EP, then Haswell-EX.
      return stepping < 4 ? Lineage::kErratum : Lineage::kFixedXeon;
    case 0x4f:  // Broadwell-EP
      return Lineage::kFixedXeon;
    case 0x55:  // Skylake-SP, then Cascade Lake and Cooper Lake.
      return stepping < 5 ? Lineage::kFixedXeon : Lineage::kSwitchXeon;
    case 0x6a:  // Ice Lake-SP and -D
    case 0x6c:
    case 0x8f:  // Sapphire Rapids
    case 0xcf:  // Emerald Rapids
    case 0xad:  // Granite Rapids and -D
    case 0xae:
      return Lineage::kSwitchXeon;
    default:
      return Lineage::kOther;
  }
}

/// Returns the last tsx= on the command line, which is the one that the kernel obeys, or nothing.
std::string tsx_option(const std::string& command_line) {
  std::string option;
  for (const std::string& word : split(command_line, ' ')) {
    if (word.starts_with("tsx=")) option = word;
  }
  return option;
}

Support lacking(Availability availability, std::string finding, std::string_view remedy) {
  return {
      .availability = availability, .finding = std::move(finding), .remedy = std::string(remedy)};
}

Support explain_aborts(const Evidence& evidence) {
  std::string_view remedy = "run without a debugger or an emulator";
  if (evidence.force_abort) {
    remedy = "write 0 to /sys/devices/cpu/allow_tsx_force_abort, or perf may force the aborts";
  } else if (evidence.guest) {
    remedy = "boot the host with tsx=on, or measure on bare metal";
  }
  return lacking(Availability::kAlwaysAborts,
                 "The CPU reports RTM, but even an empty transaction always aborts", remedy);
}

Support explain_absence(const Evidence& evidence) {
  const Lineage lineage = lineage_of(evidence);
  if (lineage == Lineage::kErratum) {
    return lacking(Availability::kOffInMicrocode,
                   "RTM is turned off by microcode, for an erratum, in all CPUs of this generation "
                   "that had it",
                   kOtherCpu);
  }
  // The kernel reports this only for CPUs that are vulnerable to TAA. For later ones, the model
  // decides.
  const bool reported = evidence.async_abort.find("TSX disabled") != std::string::npos;
  if (!reported && lineage == Lineage::kOther) {
    return lacking(Availability::kNoRtm, "This CPU has no RTM", kOtherCpu);
  }
  const std::string option = tsx_option(evidence.command_line);
  const bool switchable = reported || lineage == Lineage::kSwitchXeon;
  if (evidence.guest) {
    return lacking(Availability::kOffInKernel,
                   "RTM is turned off by a kernel: this guest's, or its host's",
                   "boot both with tsx=on, and give the guest the host's CPU model");
  }
  if (switchable && option != "tsx=on") {
    return lacking(Availability::kOffInKernel,
                   fmt::format("RTM is turned off by the kernel ({})",
                               option.empty() ? "its default" : option),
                   reported ? "boot with tsx=on, which on this CPU needs the mitigation of TSX "
                              "Asynchronous Abort"
                            : "boot with tsx=on");
  }
  return lacking(Availability::kOffInMicrocode,
                 "RTM is turned off by microcode or firmware: this model has it, and the kernel "
                 "has not turned it off",
                 "look for a TSX setting in the firmware's setup");
}

Support explain(const Evidence& evidence) {
  if (evidence.trial == Trial::kCommitted) {
    return {.availability = Availability::kUsable,
            .runs_regions = true,
            .finding = "An empty RTM transaction committed"};
  }
  if (evidence.assumed && evidence.trial == Trial::kAborted) {
    Support assumed = lacking(Availability::kAlwaysAborts,
                              "HETBENCH_ASSUME_RTM=1 runs RTM regions although none ever commits, "
                              "which exercises only the abort and fallback paths",
                              "unset it to measure");
    assumed.runs_regions = true;
    return assumed;
  }
  // This case comes first, since the kernel then also hides RTM and reports "TSX disabled",
  // whatever tsx= says.
  if (evidence.always_abort) {
    return lacking(Availability::kOffInMicrocode,
                   "RTM is turned off by microcode, which aborts every transaction", kOtherCpu);
  }
  return evidence.rtm ? explain_aborts(evidence) : explain_absence(evidence);
}

}  // namespace

Support decide(const Evidence& evidence) {
  Support found = explain(evidence);
  if (evidence.trial == Trial::kFaulted) {
    found.finding += " (despite HETBENCH_ASSUME_RTM=1: xbegin is an illegal instruction here)";
  }
  found.reason = found.usable() ? found.finding : found.finding + "; " + found.remedy;
  return found;
}

}  // namespace hetbench::htm
