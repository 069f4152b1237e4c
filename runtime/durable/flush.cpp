#include <algorithm>

#include <hetbench/durable.hpp>

#include "hardware/ddio/ddio.hpp"
#include "runtime/durable/protocol.hpp"

namespace hetbench::durable {
namespace {

bool read_suffices(const Platform& platform) {
  switch (platform.domain) {
    case pmem::Domain::kVolatile:
      return true;
    case pmem::Domain::kCpuCache:
      return platform.landing != Landing::kUnknown;
    case pmem::Domain::kMemoryController:
      return platform.landing == Landing::kMemoryController;
    default:
      return false;
  }
}

/// Returns true if the method makes a write as durable as the target's own CPU would.
bool reaches_medium(Flush flush, const Platform& platform) {
  const bool by_read = flush == Flush::kRead || flush == Flush::kReadBatched;
  return flush != Flush::kNone && (!by_read || read_suffices(platform));
}

std::string_view why_too_weak(Flush flush, const Platform& platform) {
  if (flush == Flush::kNone) return "a write's completion says only that the adapter has it";
  if (platform.domain == pmem::Domain::kDisk) return "a file in the page cache needs msync";
  if (platform.domain == pmem::Domain::kUnknown) return "its persistence domain is unknown";
  if (platform.landing == Landing::kUnknown) return "this fabric does not say where a write lands";
  return "DDIO is not known to be off, so the data may stay in a cache";
}

}  // namespace

Platform platform_of(const pmem::Medium& medium, const fabric::Identity& fabric,
                     const std::string& root) {
  Platform platform{medium.domain, medium.survives(), Landing::kCache};
  if (fabric.fidelity != Fidelity::kHardware) return platform;
  // libfabric's providers may register memory with relaxed ordering, which lets a read pass.
  if (fabric.backend != "verbs") {
    platform.landing = Landing::kUnknown;
  } else if (ddio::read_for_adapter(fabric.adapter, root).state == ddio::State::kOff) {
    platform.landing = Landing::kMemoryController;
  }
  return platform;
}

pmem::Survives survives(Flush flush, const Platform& platform) {
  if (flush == Flush::kNone) return pmem::Survives::kNothing;
  return reaches_medium(flush, platform) ? platform.best
                                         : std::min(platform.best, pmem::Survives::kProcessCrash);
}

Flush choose_flush(Flush wish, const Platform& platform, WeakFlush weak, std::string_view target) {
  if (wish == Flush::kAuto) return read_suffices(platform) ? Flush::kReadBatched : Flush::kCpu;
  if (weak == WeakFlush::kAllow || reaches_medium(wish, platform)) return wish;
  throw InputError("flush={} is not durable on {}: {}; use flush=auto", to_string(wish), target,
                   why_too_weak(wish, platform));
}

}  // namespace hetbench::durable
