#include "systems/xstore/heap.hpp"

#include <bit>
#include <mutex>

namespace hetbench::xstore {
namespace {

/// Classes are kHeapUnit apart at first, and then eight to each doubling.
int class_shift(std::size_t length) {
  return std::max(4, static_cast<int>(std::bit_width(length - 1)) - 4);
}

std::size_t size_class_of(std::size_t length) {
  const int shift = class_shift(length);
  return static_cast<std::size_t>(shift - 4) * 8 + ((length - 1) >> shift);
}

}  // namespace

Heap::Heap(std::span<std::byte> memory) : memory_(memory), classes_(size_class_of(kMaxValue) + 1) {}

std::size_t Heap::block_size(std::size_t length) {
  return length <= kMaxInline ? 0 : round_up(length, std::size_t{1} << class_shift(length));
}

std::optional<std::uint64_t> Heap::allocate(std::size_t length) {
  SizeClass& own = classes_[size_class_of(length)];
  {
    const std::scoped_lock lock(own.lock);
    if (!own.free.empty()) {
      const std::uint64_t offset = own.free.front();
      own.free.pop_front();
      return offset;
    }
  }
  const std::size_t size = block_size(length);
  for (std::uint64_t offset = used_.load(); offset + size <= memory_.size();) {
    if (used_.compare_exchange_weak(offset, offset + size)) return offset;
  }
  const std::scoped_lock lock(extents_mutex_);
  if (const std::optional<std::uint64_t> offset = take_best_fit(size)) return offset;
  coalesce_free_blocks();
  return take_best_fit(size);
}

std::optional<std::uint64_t> Heap::take_best_fit(std::size_t size) {
  const auto fit = extents_by_size_.lower_bound({size, 0});
  if (fit == extents_by_size_.end()) return std::nullopt;
  const auto [whole, offset] = *fit;
  extents_by_size_.erase(fit);
  extent_sizes_.erase(offset);
  add_extent(offset + size, whole - size);
  return offset;
}

void Heap::coalesce_free_blocks() {
  const std::uint64_t untouched = used_.exchange(memory_.size());
  add_extent(untouched, memory_.size() - untouched);
  for (SizeClass& own : classes_) {
    const std::scoped_lock lock(own.lock);
    for (const std::uint64_t offset : own.free) add_extent(offset, own.block_size);
    own.free.clear();
  }
}

void Heap::add_extent(std::uint64_t offset, std::uint64_t size) {
  if (size == 0) return;
  const auto join = [&](auto neighbour) {
    offset = std::min(offset, neighbour->first);
    size += neighbour->second;
    extents_by_size_.erase({neighbour->second, neighbour->first});
    return extent_sizes_.erase(neighbour);
  };
  auto after = extent_sizes_.lower_bound(offset);
  if (after != extent_sizes_.end() && after->first == offset + size) after = join(after);
  if (after != extent_sizes_.begin()) {
    const auto before = std::prev(after);
    if (before->first + before->second == offset) join(before);
  }
  extent_sizes_.emplace_hint(after, offset, size);
  extents_by_size_.emplace(size, offset);
}

std::optional<Cell> Heap::store_in_block(Key key, Bytes value) {
  const std::optional<std::uint64_t> offset = allocate(value.size());
  if (!offset) return std::nullopt;
  std::memcpy(memory_.data() + *offset, value.data(), value.size());
  return Cell(key, value, *offset);
}

void Heap::release_block(const Cell& cell) {
  SizeClass& own = classes_[size_class_of(cell.length())];
  const std::scoped_lock lock(own.lock);
  own.block_size = block_size(cell.length());
  own.free.push_back(cell.heap_offset());
}

}  // namespace hetbench::xstore
