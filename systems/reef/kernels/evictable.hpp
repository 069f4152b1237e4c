#pragma once

#include <hetbench/kernel.hpp>

namespace hetbench::reef {

/// Tells a best-effort launch when to leave, and lets it say so.
struct Eviction {
  static constexpr std::uint32_t kNoKernel = 0xffffffff;

  const std::uint32_t* flag;  ///< Counts the preemptions.
  /// The count at launch. It never comes back, so no flag has to be cleared.
  std::uint32_t epoch;
  std::uint32_t kernel;
  std::uint32_t* noticed;     ///< In device memory, so that one block alone writes across the bus.
  std::uint32_t* first_left;  ///< In mapped memory: the first kernel with a block undone.
  std::uint32_t first_block;  ///< Padding has done those before it.
  bool between_phases;        ///< Otherwise a block looks only as it starts.
};

/// A block whose kernel leaves between two phases once the flag has moved on. One thread looks, so
/// that all leave together.
template <class Block>
class EvictableBlock : public Block {
 public:
  HETBENCH_KERNEL_CODE EvictableBlock(const Block& block, const Eviction& eviction)
      : Block(block), eviction_(eviction), seen_(eviction.epoch) {}

  [[nodiscard]] HETBENCH_KERNEL_CODE bool interrupted() const {
    return eviction_.between_phases && leaves();
  }

  [[nodiscard]] HETBENCH_KERNEL_CODE bool was_interrupted() {
    return eviction_.between_phases && this->ask([this] {
      if (has_moved(seen_)) return give_up();
      seen_ = Block::load(eviction_.flag);
      return false;
    });
  }

  [[nodiscard]] HETBENCH_KERNEL_CODE bool leaves() const {
    return this->ask([this] {
      // Loaded together, so that the queued kernels pass with one wait for memory.
      const std::uint32_t noticed = Block::load(eviction_.noticed);
      return has_moved(Block::load(eviction_.flag)) &&
             (noticed == eviction_.epoch + 1 || give_up());
    });
  }

 private:
  [[nodiscard]] HETBENCH_KERNEL_CODE bool has_moved(std::uint32_t flag) const {
    return static_cast<std::int32_t>(flag - eviction_.epoch) > 0;
  }

  /// Always true. Kernels run in order, so the first to notice is the first that is not whole.
  [[nodiscard]] HETBENCH_KERNEL_CODE bool give_up() const {
    const Eviction& e = eviction_;
    if (Block::exchange(e.noticed, e.epoch + 1) != e.epoch + 1) *e.first_left = e.kernel;
    return true;
  }

  const Eviction& eviction_;
  std::uint32_t seen_;
};

/// A kernel of the engine as a best-effort client launches it.
template <class K>
struct Evictable : K {
  struct Arguments {
    Eviction eviction;
    typename K::Arguments body;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& plain, const Arguments& a, unsigned index) {
    EvictableBlock<Block> block(plain, a.eviction);
    if (!block.leaves()) K::run(block, a.body, a.eviction.first_block + index);
  }
};

}  // namespace hetbench::reef
