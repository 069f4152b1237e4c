#pragma once

#include <memory>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

/// What every benchmark that uses persistent memory shares.
namespace hetbench {

/// The entry of Benchmark::needs for a benchmark that calls open_pool().
inline constexpr const char* kNeedsPmem =
    "Persistent or CXL memory as DAX for hardware figures; a file otherwise";

namespace param {

/// The parameters that with_pmem_parameters() adds.
inline constexpr Path kPath{.name = "path",
                            .fallback = "auto",
                            .words = {"auto", "dram"},
                            .phase = Phase::kSetup,
                            .help =
                                "A directory for a scratch file, a file or a DAX device; auto is a "
                                "DAX file system, else dram",
                            .written = true};
inline constexpr Flag kOverwrite{
    .name = "overwrite",
    .fallback = "false",
    .phase = Phase::kSetup,
    .help = "Permits destroying the content of the file or DAX device at `path`"};
inline constexpr Choice<> kMedia{.name = "media",
                                 .fallback = "auto",
                                 .words = {"auto", "optane"},
                                 .phase = Phase::kSetup,
                                 .help = "optane skips the case on any other memory"};

/// A benchmark that makes remote writes durable lists this among its own parameters.
inline constexpr Choice<durable::Flush> kFlush{
    .name = "flush",
    .fallback = "auto",
    .words = durable::kFlushNames,
    .help = "How a remote write is made durable; auto is the cheapest that is safe on the target"};

}  // namespace param

/// Returns `own`, followed by `path`, `overwrite` and `media`.
std::vector<Parameter> with_pmem_parameters(std::vector<Parameter> own);
/// Throws InputError if this host can already tell that the case would destroy data. Call it in
/// Benchmark::reconcile.
void validate_pmem_parameters(const Params& params);

/// Names the medium in the record. Throws Unavailable if the case asks for other media.
void name_medium(Rank& rank, const Params& params, const pmem::Medium& medium);

/// Creates the case's pool, and names its medium in the record. Every rank from `first_holder` on
/// has a pool, and those of one host get successive parts of a file or device that `path` names.
/// Throws Unavailable if this host lacks the path, and whatever pmem::Pool::create() throws.
std::unique_ptr<pmem::Pool> open_pool(Rank& rank, const Params& params, std::size_t size,
                                      std::size_t first_holder = 0);

/// The metric that mark_durability() stores. Declare it, and make it a headline.
Metric durable_metric();
/// Records what the timed writes survive. Anything short of power loss is marked as not durable.
void mark_durability(Outcome& outcome, pmem::Survives survives);

}  // namespace hetbench
