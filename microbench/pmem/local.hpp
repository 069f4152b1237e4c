#pragma once

#include <memory>

#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

#include "microbench/pmem/media.hpp"
#include "microbench/pmem/writer.hpp"

namespace hetbench::microbench {

// These are the parameters of pmem/latency and pmem/bandwidth.
inline constexpr param::Choice<> kAccessKind{.name = "operation",
                                             .fallback = "write",
                                             .words = {"write", "read"},
                                             .help = "A write includes making it durable"};
inline constexpr param::Size kAccessSize{
    .name = "size",
    .fallback = "64",
    .min = 1,
    .max = 64 * kMiB,
    .help = "Bytes in an access, which starts on a cache line"};
inline constexpr param::Choice<> kAccessPattern{.name = "pattern",
                                                .fallback = "random",
                                                .words = {"random", "sequential"},
                                                .help = "The order of a thread's accesses"};
inline constexpr param::Choice<Store> kLocalStore{
    .name = "store",
    .fallback = "auto",
    .words = kStoreNames,
    .help = "auto is the pool's own copy; libpmem2 is a plain loop on that library"};
inline constexpr param::Choice<> kLineFlush{
    .name = "flush",
    .fallback = "auto",
    .words = {"auto", "clwb", "clflushopt", "clflush", "none"},
    .help = "What follows cached stores; auto is whatever the medium needs"};
inline constexpr param::Choice<Modules> kAccessedModules{
    .name = "module",
    .fallback = "all",
    .words = {"all", "one"},
    .help = "one keeps to one of the interleaved modules"};

/// For latency, an access starts only when the one before it is complete.
enum class Goal { kLatency, kBandwidth };

Layout local_layout(const Params& params);

/// Times the CPU's own reads and writes.
std::unique_ptr<Fixture> local_fixture(Rank& rank, Goal goal, std::unique_ptr<pmem::Memory> memory);

}  // namespace hetbench::microbench
