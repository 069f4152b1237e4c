#include "microbench/htm/sibling.hpp"

#include <future>
#include <vector>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/topology/affinity.hpp"
#include "microbench/htm/footprint.hpp"

namespace hetbench::microbench {

int sibling_of(int cpu, const std::string& root) {
  const std::string list = read_setting(
      fmt::format("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, cpu));
  // The list reads "3,31" or "2-3". Of the two ends of a range, one is always another CPU.
  for (const std::string& range : split(list, ',')) {
    for (const std::string& bound : split(range, '-')) {
      if (!bound.empty() && std::stoi(bound) != cpu) return std::stoi(bound);
    }
  }
  throw Unavailable(
      "sibling=busy needs a second hardware thread, and the core of CPU {} has none; turn SMT on, "
      "or use sibling=idle",
      cpu);
}

BusySibling::BusySibling(int cpu) {
  std::promise<void> pinned;
  std::future<void> result = pinned.get_future();
  thread_ = std::jthread([cpu, pinned = std::move(pinned)](const std::stop_token& stop) mutable {
    std::vector<StampedLine> own(64 * kKiB / sizeof(StampedLine));
    try {
      pin_this_thread(cpu);
    } catch (const Error& error) {
      return pinned.set_exception(std::make_exception_ptr(
          Unavailable("sibling=busy {}; allocate whole cores, or use sibling=idle", error.what())));
    }
    pinned.set_value();
    while (!stop.stop_requested()) touch(RegionAccess::kWrite, {own.data(), own.size()}, 1);
  });
  result.get();
}

}  // namespace hetbench::microbench
