#pragma once

#include <hetbench/durable.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/units.hpp>

#include "microbench/pmem/writer.hpp"

/// These are the parameters of pmem/remote_write. A knob is one that a hint may set. Its default is
/// auto, and it has a value once with_knobs_resolved() has been applied.
namespace hetbench::microbench {

/// The names and aliases of hints() follow `none` in the declaration.
inline constexpr param::Choice<> kHint{
    .name = "hint",
    .fallback = "none",
    .words = {"none"},
    .help = "An experiment, which chooses the knobs that are left at auto"};
inline constexpr param::Choice<> kSide{
    .name = "side",
    .fallback = "auto",
    .words = {"auto", "one", "two"},
    .help = "one is an RDMA write, as is auto; two is a call whose handler stores"};
inline constexpr param::Flag kFollow{
    .name = "follow", .fallback = "false,true", .help = "Whether the experiment follows its hint"};
inline constexpr param::SizeOrWord kUsefulSize{.name = "size",
                                               .fallback = "auto",
                                               .min = 1,
                                               .max = 16 * kMiB,
                                               .help = "Useful bytes in a write; auto is 256"};
inline constexpr param::SizeOrWord kPad{
    .name = "pad",
    .fallback = "auto",
    .min = 1,
    .max = kMiB,
    .help = "A write is padded to a multiple of this; auto is 1"};
inline constexpr param::SizeOrWord kAlign{
    .name = "align",
    .fallback = "auto",
    .min = 1,
    .max = kMiB,
    .help = "Writes lie a multiple of this apart; auto is 64"};
inline constexpr param::SizeOrWord kWriteOffset{
    .name = "offset", .fallback = "auto", .max = kMiB, .help = "Added to every address; auto is 0"};
inline constexpr param::Choice<> kWritePattern{.name = "pattern",
                                               .fallback = "random",
                                               .words = {"random", "sequential"},
                                               .help = "The order of a thread's writes"};
inline constexpr param::Choice<Store> kHandlerStore{
    .name = "store",
    .fallback = "auto",
    .words = std::span<const std::string_view>(kStoreNames).first(3),
    .help = "How a handler copies; auto is the fastest for the size"};
inline constexpr param::CountOrWord kWriteDepth{
    .name = "depth",
    .fallback = "auto",
    .min = 1,
    .max = durable::kMaxDepth,
    .help = "Writes that each client thread keeps in flight; auto is 16"};
/// This is a set-up parameter because the size of the pool with footprint=auto depends on it.
inline constexpr param::CountOrWord kClientThreads{.name = "threads",
                                                   .fallback = "auto",
                                                   .min = 1,
                                                   .max = 1024,
                                                   .phase = Phase::kSetup,
                                                   .help = "Threads in each client; auto is 1"};
inline constexpr param::CountOrWord kServerThreads{
    .name = "server_threads",
    .fallback = "auto",
    .min = 1,
    .max = 1024,
    .help = "Threads that handle calls or flush; auto is as many as a client has"};
inline constexpr param::Choice<> kWrittenModule{
    .name = "module",
    .fallback = "auto",
    .words = {"auto", "all", "one"},
    .help = "one keeps to one of the interleaved modules; auto is all"};
inline constexpr param::Choice<> kSocket{
    .name = "socket",
    .fallback = "auto",
    .words = {"auto", "any", "near", "far"},
    .help = "Where the pool must be, seen from the adapter or handlers; auto is any"};
inline constexpr param::Path kFarPath{
    .name = "far_path",
    .fallback = "auto",
    .words = {"auto"},
    .phase = Phase::kSetup,
    .help = "As `path`, for socket=far; auto is a DAX file system on another socket",
    .written = true};

enum class Atomics { kAuto, kNone, kPool, kDram };
inline constexpr param::Choice<Atomics> kAtomics{
    .name = "atomics",
    .fallback = "auto",
    .words = {"auto", "none", "pool", "dram"},
    .help = "Where an atomic that goes with each write has its word; auto is none"};
inline constexpr param::Choice<> kAtomicVerb{.name = "atomic_verb",
                                             .fallback = "cas",
                                             .words = {"cas", "faa"},
                                             .help = "Compare-and-swap or fetch-and-add"};
inline constexpr param::Count kAtomicWords{
    .name = "atomic_words",
    .fallback = "1024",
    .min = 1,
    .max = 1 << 24,
    .help = "Words, 256 bytes apart, over which each thread spreads its atomics"};
inline constexpr param::Count kRemoteRanks{.name = "ranks",
                                           .fallback = "2",
                                           .min = 2,
                                           .max = 4096,
                                           .phase = Phase::kSetup,
                                           .help = "Processes: one server, and clients"};

}  // namespace hetbench::microbench
