#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <hetbench/units.hpp>

/// These say where accesses go and what they carry. All of it follows from a few numbers, so that
/// the owner of a pool can check what others wrote to it.
namespace hetbench::microbench {

/// Optane's media is read and written in XPLines of this size.
inline constexpr std::size_t kXpLine = 256;
/// Interleaved modules take turns at this many bytes.
inline constexpr std::size_t kInterleave = 4096;

/// A layout divides a pool into slots of one length, and shares them out among lanes. There is a
/// lane for each thread that accesses the pool.
struct Layout {
  [[nodiscard]] std::size_t slots_per_lane() const;

  std::size_t footprint = 0;
  std::size_t length = 0;
  std::size_t stride = 0;
  std::size_t offset = 0;   ///< The first slot starts here.
  std::size_t modules = 1;  ///< Above 1, only the first module's part of each stripe is used.
  std::size_t lanes = 1;
  bool random = false;
};

/// Visits every slot of a lane once in a lap.
class Walk {
 public:
  /// The lane must have a slot.
  Walk(const Layout& layout, std::size_t lane, std::uint64_t seed);

  /// Returns the offset of the next slot.
  std::size_t next() {
    const std::size_t slot = first_ + position_;
    position_ += step_;
    if (position_ >= slots_) position_ -= slots_;
    if (per_stripe_ == 0) [[likely]] {
      return offset_ + slot * stride_;
    }
    return slot / per_stripe_ * stripe_ + offset_ + slot % per_stripe_ * stride_;
  }
  void skip(std::uint64_t visits);
  [[nodiscard]] std::size_t slots() const { return slots_; }

 private:
  std::size_t slots_;
  std::size_t first_;
  std::size_t stride_;
  std::size_t offset_;
  std::size_t stripe_;
  std::size_t per_stripe_;
  std::size_t step_ = 1;
  std::size_t position_ = 0;
};

/// These count the cache lines and XPLines that writes touch, summed over the writes.
struct Touches {
  void add(const Touches& other, std::uint64_t times = 1);

  std::uint64_t partial_lines = 0;
  std::uint64_t xplines = 0;
  std::uint64_t partial_xplines = 0;
};

/// Counts what the next `writes` of a walk touch, in a pool that starts on an XPLine.
Touches count_touches(Walk walk, std::uint64_t writes, std::size_t length);

/// A write copies one of 64 windows of a source, chosen by its offset, so that misplaced data
/// shows.
inline constexpr std::size_t kSourceSlack = 64 * kCacheLine;
inline std::size_t window_for(std::size_t offset) {
  return (offset * 0x9e3779b97f4a7c15 >> 58) * kCacheLine;
}

/// Returns a seed for a source. It differs each time, so that what an earlier pass or case left in
/// the pool cannot pass the check.
std::uint64_t fresh_source_seed(std::uint64_t seed);

/// Returns whether the next `writes` of a walk are in the pool.
bool holds_writes(std::span<const std::byte> pool, Walk walk, std::uint64_t writes,
                  std::span<const std::byte> source);

}  // namespace hetbench::microbench
