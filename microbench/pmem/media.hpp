#pragma once

#include <memory>
#include <string>
#include <vector>

#include <hetbench/setup.hpp>

#include "microbench/pmem/layout.hpp"

/// The local and the remote benchmarks choose their medium with these.
namespace hetbench::microbench {

inline constexpr param::Size kPoolFootprint{
    .name = "footprint",
    .fallback = "auto",
    .min = 4 * kKiB,
    .max = 16384.0 * kGiB,
    .phase = Phase::kSetup,
    .help = "Bytes of the pool, which the threads share out"};

/// Accesses go either to all the interleaved modules, or to one of them.
enum class Modules { kAll, kOne };

/// Returns `own`, followed by `footprint`, `modules`, `path`, `overwrite` and `media`.
std::vector<Parameter> with_media_parameters(std::vector<Parameter> own);

/// Gives a benchmark that has those parameters its `footprint=auto`, a pool beyond the caches.
Benchmark with_auto_pool(Benchmark benchmark);

/// Names the number of modules in the record, which is how a claim tells its testbed. Throws
/// Unavailable unless that is what `modules` asks for.
void name_modules(Rank& rank, const Params& params, const pmem::Medium& medium);

/// Opens a pool of `footprint` bytes, and names its medium and modules in the record.
std::unique_ptr<pmem::Pool> open_media(Rank& rank, const Params& params);

/// Returns the DRAM that the pool may take.
std::uint64_t pool_memory(const Params& params);

/// Throws InputError unless each lane has a slot, as far as that is known without the medium.
void require_slots(const Layout& layout, Modules modules);

/// Keeps a layout to one module. Throws Unavailable where nothing shows which addresses that takes.
Layout confined_to_one_module(Layout layout, const pmem::Medium& medium);

}  // namespace hetbench::microbench
