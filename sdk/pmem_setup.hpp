#pragma once

#include <memory>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

/// What every benchmark that uses persistent memory shares.
namespace hetbench {

inline constexpr const char* kNeedsPmem =
    "Persistent or CXL memory as DAX for hardware figures; a file otherwise";

/// `own`, followed by `path`, `overwrite` and `media`.
std::vector<Parameter> with_pmem_parameters(std::vector<Parameter> own);
/// For Benchmark::reconcile. Throws InputError if this host can already tell that data would be
/// lost.
void validate_pmem_parameters(const Params& params);

/// Names it in the record. Throws Unavailable if the case asks for other media.
void name_medium(Rank& rank, const Params& params, const pmem::Medium& medium);

/// The case's pool, which it names in the record. Ranks from `first_holder` to this one each have
/// one, and those of one host take turns in a file or device.
std::unique_ptr<pmem::Pool> open_pool(Rank& rank, const Params& params, std::size_t size,
                                      std::size_t first_holder = 0);

/// `flush` = auto, read, read_batched, cpu or none.
Parameter remote_flush_parameter();
durable::Flush remote_flush_of(const Params& params);

/// Declare it, and make it a headline, wherever mark_durability() is called.
Metric durable_metric();
/// Records what the timed writes survive. Anything short of power loss is marked as not durable.
void mark_durability(Outcome& outcome, pmem::Survives survives);

}  // namespace hetbench
