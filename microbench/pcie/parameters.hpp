#pragma once

#include "microbench/rdma/pairs.hpp"

/// These are the parameters of pcie/granularity.
namespace hetbench::microbench {

inline constexpr std::size_t kLargestSize = 4097;
inline constexpr std::size_t kLargestOffset = 511;

inline constexpr param::Choice<> kInitiatorKind{
    .name = "initiator",
    .fallback = "nic",
    .words = {"nic", "gpu"},
    .phase = Phase::kSetup,
    .help = "The device that reads or writes host memory"};
inline constexpr param::Choice<> kTransferVerb{.name = "verb",
                                               .fallback = "read,write",
                                               .words = {"read", "write"},
                                               .help = "What the device does to its host's memory"};
/// Powers of two would hide the sawtooth. The default has each multiple of 64 up to 512, and then
/// 768 and 1024, each with its two neighbours. That covers two multiples of each usual payload
/// size.
inline constexpr param::Size kTransferSize{
    .name = "size",
    .fallback =
        "63,64,65,127,128,129,191,192,193,255,256,257,319,320,321,"
        "383,384,385,447,448,449,511,512,513,767,768,769,1023,1024,1025",
    .min = 1,
    .max = kLargestSize,
    .help = "Bytes in each transfer"};
inline constexpr param::Size kTransferOffset{
    .name = "offset",
    .fallback = "0,32",
    .max = kLargestOffset,
    .help = "From a multiple of 512 to the start of each transfer at the target"};
/// Benchmark::reconcile replaces auto, so every later reader finds a number.
inline constexpr param::SizeOrWord kTransferFootprint{
    .name = "footprint",
    .fallback = "auto",
    .min = kKiB,
    .max = 16 * kGiB,
    .help = "Bytes over which the transfers are spread; auto is 2MiB, or for a GPU 256MiB"};
inline constexpr param::SizeOrWord kMaxPayloadSize{
    .name = "max_payload",
    .fallback = "auto",
    .min = 128,
    .max = 4096,
    .help = "The target's PCIe payload size, for link_limit where it cannot be read"};

}  // namespace hetbench::microbench
