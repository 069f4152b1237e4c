#pragma once

#include <memory>
#include <span>

#include <hetbench/rank.hpp>

namespace hetbench::microbench {

inline constexpr param::Choice<> kBufferWriter{
    .name = "writer",
    .fallback = "nic,cpu_cached,cpu_streaming",
    .words = {"nic", "gpu", "cpu_cached", "cpu_streaming"},
    .phase = Phase::kSetup,
    .help = "What fills the buffer; the CPU's two kinds of store test the method"};

/// This is the device or CPU that fills the buffer of ddio/placement.
class BufferWriter {
 public:
  BufferWriter() = default;
  BufferWriter(const BufferWriter&) = delete;
  BufferWriter& operator=(const BufferWriter&) = delete;
  virtual ~BufferWriter() = default;

  /// Returns page-aligned host memory that this writer can reach, and frees any returned before.
  virtual std::span<std::byte> allocate(std::size_t bytes) = 0;
  /// Copies `source` over `buffer` again and again, and returns once the CPU can see it all. The
  /// calling core touches none of `buffer`, unless it is the writer. Both are parts of what
  /// allocate() gave.
  virtual void fill(std::span<std::byte> buffer, std::span<const std::byte> source) = 0;
  virtual void add_details(Outcome& outcome) const = 0;
};

/// Opens the one that the parameter `writer` names. Throws Unavailable if the host lacks it.
std::unique_ptr<BufferWriter> open_writer(Rank& rank, const Params& params);

}  // namespace hetbench::microbench
