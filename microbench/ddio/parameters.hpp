#pragma once

#include <hetbench/parameter.hpp>
#include <hetbench/units.hpp>

namespace hetbench::microbench {

inline constexpr std::size_t kBasePage = 4096;

// These are the parameters of ddio/placement.
inline constexpr param::Choice<> kBufferWriter{
    .name = "writer",
    .fallback = "nic,cpu_cached,cpu_streaming",
    .words = {"nic", "gpu", "cpu_cached", "cpu_streaming"},
    .phase = Phase::kSetup,
    .help = "What fills the buffer; the CPU's two kinds of store test the method"};
inline constexpr param::Size kBufferFootprint{.name = "footprint",
                                              .fallback = "64KiB..64MiB",
                                              .min = kBasePage,
                                              .max = 16 * kGiB,
                                              .help = "Bytes written before the CPU reads any"};

enum class Consumer { kNone, kRead, kCopy };

// These are the parameters of ddio/bandwidth.
inline constexpr param::Choice<Consumer> kConsumer{
    .name = "consumer",
    .fallback = "none,read,copy",
    .words = {"none", "read", "copy"},
    .help = "What the target's CPU does with each message before its slot is used again"};
inline constexpr param::Size kRingFootprint{.name = "footprint",
                                            .fallback = "256KiB..64MiB",
                                            .min = kCacheLine,
                                            .max = 16 * kGiB,
                                            .help = "Bytes in the ring"};
inline constexpr param::Size kSlotSize{.name = "size",
                                       .fallback = "16KiB",
                                       .min = 1,
                                       .max = 16 * kMiB,
                                       .help = "Bytes in each write, in whole lines"};

}  // namespace hetbench::microbench
