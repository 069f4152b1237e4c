#pragma once

#include <memory>
#include <vector>

#include <hetbench/fabric.hpp>

#include "microbench/pcie/parameters.hpp"

namespace hetbench::microbench {

/// The stride is the same for every size, so that only the size differs between cases. As an odd
/// multiple of 512, it starts each transfer on a payload boundary, and spreads them over the
/// cache's sets.
inline constexpr std::size_t kTransferStride = kLargestSize + kLargestOffset;

struct TransferShape {
  explicit TransferShape(const Params& params);

  [[nodiscard]] std::size_t bytes_per_stream() const { return slots * kTransferStride; }

  bool writes;
  std::size_t size;
  std::size_t offset;
  std::size_t batch;
  std::size_t depth;
  std::size_t streams;
  std::size_t slots;  ///< Each stream has this many.
};

/// This is one end of a queue pair that goes round its slots with one kind of transfer. The
/// initiator's side of each transfer is aligned, so that only the target sees the offset.
class alignas(2 * kCacheLine) TransferStream {
 public:
  enum class End { kInitiator, kTarget };

  /// It takes the `index`th share of the region.
  TransferStream(fabric::Fabric& fabric, const fabric::Region& region, const TransferShape& shape,
                 std::size_t index, End end, std::uint64_t seed, fabric::ThreadDomain domain);

  [[nodiscard]] fabric::Endpoint& endpoint() const { return *endpoint_; }
  void aim_at(const fabric::RemoteRegion& peer);

  /// Retires what has completed, and posts a batch. Returns false if there was no room for one.
  bool post();
  /// Retires what has completed. Returns true once nothing is outstanding.
  bool settle();
  [[nodiscard]] std::uint64_t posted() const { return posted_; }

  /// Returns whether each slot at this end holds its payload, and only zeros before and after it.
  [[nodiscard]] bool is_intact() const;

 private:
  [[nodiscard]] std::size_t start_of(std::size_t slot) const {
    return base_ + slot * kTransferStride;
  }

  const fabric::Region* region_;
  TransferShape shape_;
  std::size_t base_;
  std::size_t own_offset_;
  std::uint64_t seed_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  std::vector<fabric::Request> requests_;
  std::size_t next_ = 0;
  std::uint64_t posted_ = 0;
};

}  // namespace hetbench::microbench
