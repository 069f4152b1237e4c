#include "microbench/pmem/media.hpp"

#include "microbench/memory/footprint.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::CountOrWord kModuleCount{
    .name = "modules",
    .fallback = "auto",
    .min = 1,
    .max = 64,
    .phase = Phase::kSetup,
    .help = "A number skips the case unless the pool is interleaved over that many modules"};

}  // namespace

std::vector<Parameter> with_media_parameters(std::vector<Parameter> own) {
  own.insert(own.end(), {kPoolFootprint, kModuleCount});
  return with_pmem_parameters(std::move(own));
}

Benchmark with_auto_pool(Benchmark benchmark) {
  return with_auto_footprint(std::move(benchmark), 256 * kMiB, FootprintUse::kMemory);
}

void name_modules(Rank& rank, const Params& params, const pmem::Medium& medium) {
  const bool real = medium.fidelity() == Fidelity::kHardware;
  const std::size_t modules = real ? medium.modules : 0;
  if (const auto wanted = params[kModuleCount]; wanted && *wanted != modules) {
    throw Unavailable("the pool is not interleaved over {} modules; set path to a region that is",
                      *wanted);
  }
  if (modules > 0) rank.use_backend("modules", std::to_string(modules), Fidelity::kHardware);
}

std::unique_ptr<pmem::Pool> open_media(Rank& rank, const Params& params) {
  std::unique_ptr<pmem::Pool> pool = open_pool(rank, params, params[kPoolFootprint]);
  name_modules(rank, params, pool->medium());
  return pool;
}

std::uint64_t pool_memory(const Params& params) {
  const std::string path = params[param::kPath];
  return path == "auto" || path == "dram" ? params[kPoolFootprint] : 0;
}

void require_slots(const Layout& layout, Modules modules) {
  if (modules == Modules::kOne && layout.offset + layout.length > kInterleave) {
    throw InputError("an access of more than 4KiB spans modules; lower size, or set module=all");
  }
  if (layout.slots_per_lane() == 0) {
    throw InputError("the footprint has no room for one access by each thread; raise it");
  }
}

Layout confined_to_one_module(Layout layout, const pmem::Medium& medium) {
  if (medium.fidelity() != Fidelity::kHardware || medium.modules == 0) {
    throw Unavailable(
        "keeping to one module takes real NVDIMMs whose interleaving is known; set path to their "
        "DAX device");
  }
  if (medium.modules > 1 && medium.kind != pmem::Kind::kDeviceDax) {
    throw Unavailable(
        "a file's blocks may lie anywhere in the stripes of {} modules; set path to a DAX device, "
        "or to a region that is not interleaved",
        medium.modules);
  }
  layout.modules = medium.modules;
  if (layout.slots_per_lane() == 0) {
    throw Unavailable("one module's part of the footprint is too small for the threads; raise it");
  }
  return layout;
}

}  // namespace hetbench::microbench
