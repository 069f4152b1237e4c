#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

/// These are the CPU's instructions for getting data out of its caches, for experiments that
/// compare them. All other code uses Memory, which picks the best.
namespace hetbench::pmem {

/// clwb may leave a clean copy in the cache; the others evict.
enum class LineFlush { kClwb, kClflushopt, kClflush };
inline constexpr std::array<std::string_view, 3> kLineFlushNames = {"clwb", "clflushopt",
                                                                    "clflush"};

[[nodiscard]] bool cpu_has(LineFlush instruction);
[[nodiscard]] bool cpu_has_streaming_stores();

/// Starts writing back every line that the range touches. The CPU must have the instruction.
void flush_lines(LineFlush instruction, std::span<const std::byte> range);
/// Copies with stores that bypass the cache. Up to 3 bytes at either end, which no such store can
/// reach, are stored and flushed.
void copy_streaming(std::byte* to, const std::byte* from, std::size_t length);
/// Copies with ordinary stores. memcpy will not do, as it streams large blocks.
void copy_cached(std::byte* to, const std::byte* from, std::size_t length);
/// Waits for earlier flushes and streaming stores.
void fence_stores();
/// Waits for earlier flushes and streaming stores, and holds back later loads too.
void fence_all();

}  // namespace hetbench::pmem
