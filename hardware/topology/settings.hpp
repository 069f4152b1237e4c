#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// The machine's limits and settings. Nothing here changes any. `root` is for tests.
namespace hetbench {

struct MemoryLimits {
  std::uint64_t total = 0;
  std::uint64_t available = 0;  ///< The least that the machine and the control groups leave.
};
MemoryLimits memory_limits(const std::string& root = "");

/// CPUs' worth of time that the control groups allow, if they set a quota.
std::optional<double> cpu_quota(const std::string& root = "");

/// Absent if unlimited.
std::optional<std::uint64_t> locked_memory_limit();

struct HugePages {
  std::uint64_t size = 0;
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::string transparent;  ///< always, madvise, never or absent
};
HugePages huge_pages(const std::string& root = "");

/// Empty where the kernel does not control the frequency.
std::string cpu_governor(int cpu, const std::string& root = "");

/// "none", or the hypervisor's name.
std::string virtualization();
/// The CPU itself is emulated, so no time measured here is the hardware's.
bool cpu_is_emulated();
/// Empty outside a container.
std::string container_runtime();

}  // namespace hetbench
