#pragma once

#include <memory>
#include <span>

#include <hetbench/rank.hpp>

namespace hetbench::microbench::landing {

/// Whatever fills the buffer of ddio/placement.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// Host memory that this writer can reach, aligned to a page. It replaces any given before.
  virtual std::span<std::byte> allocate(std::size_t bytes) = 0;
  /// Copies `source` over `buffer` again and again, and returns once the CPU can see it all. The
  /// calling core touches none of `buffer`, unless it is the writer. Both are parts of what
  /// allocate() gave.
  virtual void fill(std::span<std::byte> buffer, std::span<const std::byte> source) = 0;
  virtual void add_details(Outcome& outcome) const = 0;
};

/// The one that the parameter `writer` names. Throws Unavailable.
std::unique_ptr<Writer> open_writer(Rank& rank, const Params& params);

}  // namespace hetbench::microbench::landing
