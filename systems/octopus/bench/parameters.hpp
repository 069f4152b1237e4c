#pragma once

#include <array>
#include <string_view>

#include <hetbench/durable.hpp>
#include <hetbench/parameter.hpp>
#include <hetbench/units.hpp>

/// These are the parameters of octopus/io.
namespace hetbench::octopus {

/// The hints for remote persistent memory are applied in steps, and each step includes those before
/// it. kAuto is no step: it takes every hint that changes no setting of the machine.
enum class Hints : std::uint8_t {
  kAuto,
  kNone,
  kSocket,   ///< This adds H1, which pmem/remote_write calls `socket`.
  kDdioOff,  ///< This adds H3, `ddio`.
  kAligned,  ///< This adds H5 and H6, `xpline` and `pcie_word`.
  kChained,  ///< This adds H9, `doorbell`.
};
inline constexpr std::array<std::string_view, 6> kHintNames = {"auto",     "none",    "socket",
                                                               "ddio_off", "aligned", "chained"};

inline constexpr param::Choice<> kOperation{.name = "operation",
                                            .fallback = "write",
                                            .words = {"write", "read"},
                                            .help = "What each client thread does to its file"};
inline constexpr param::Size kSize{.name = "size",
                                   .fallback = "4KiB",
                                   .min = 8,
                                   .max = 256 * kMiB,
                                   .help = "Useful bytes in each read or write"};
inline constexpr param::Choice<Hints> kHints{.name = "hints",
                                             .fallback = "auto",
                                             .words = kHintNames,
                                             .phase = Phase::kSetup,
                                             .help =
                                                 "Steps of tuning, each with those before it; auto "
                                                 "is all that leave the machine's settings alone"};
inline constexpr param::Choice<> kPattern{.name = "pattern",
                                          .fallback = "sequential",
                                          .words = {"sequential", "scattered"},
                                          .help = "The order in which a file is gone through"};
inline constexpr param::Count kDepth{.name = "depth",
                                     .fallback = "8",
                                     .min = 1,
                                     .max = durable::kMaxDepth,
                                     .help = "Reads or writes that each thread keeps in flight"};
inline constexpr param::Size kFileSize{
    .name = "file_size",
    .fallback = "16MiB",
    .min = 4 * kKiB,
    .max = 1024 * kGiB,
    .phase = Phase::kSetup,
    .help = "Bytes in each thread's file; DDIO matters once the files exceed the server's cache"};
inline constexpr param::Count kRanks{.name = "ranks",
                                     .fallback = "2",
                                     .min = 2,
                                     .max = 4096,
                                     .phase = Phase::kSetup,
                                     .help = "Processes: servers, and then clients"};
inline constexpr param::Count kServers{.name = "servers",
                                       .fallback = "1",
                                       .min = 1,
                                       .max = 256,
                                       .phase = Phase::kSetup,
                                       .help = "Ranks that each serve a pool, with one thread"};

}  // namespace hetbench::octopus
