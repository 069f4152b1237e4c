#pragma once

#include <memory>
#include <string>
#include <vector>

#include "microbench/pmem/layout.hpp"
#include "sdk/pmem_setup.hpp"

/// What the local and remote benchmarks share in choosing their medium.
namespace hetbench::microbench::nvm {

Parameter choice_parameter(std::string name, std::vector<std::string> words, std::string help);

/// `own`, followed by `footprint`, `media`, `modules`, `path` and `overwrite`.
std::vector<Parameter> with_media_parameters(std::vector<Parameter> own);

/// Gives a benchmark that has those parameters its `footprint=auto`, a pool beyond the caches.
Benchmark with_auto_pool(Benchmark benchmark);

/// Names the number of modules in the record, which is how a claim tells its testbed. Throws
/// Unavailable unless that is what `modules` asks for.
void name_modules(Rank& rank, const Params& params, const pmem::Medium& medium);

/// A pool of `footprint` bytes, with its media named.
std::unique_ptr<pmem::Pool> open_media(Rank& rank, const Params& params);

/// The DRAM that the pool may take.
std::uint64_t pool_memory(const Params& params);

/// Throws InputError unless each lane has a slot, as far as that is known without the medium.
void require_slots(const Layout& layout, bool one_module);

/// Keeps a layout to one module. Throws Unavailable where nothing shows which addresses that takes.
Layout confined_to_one_module(Layout layout, const pmem::Medium& medium);

}  // namespace hetbench::microbench::nvm
