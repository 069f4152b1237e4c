#pragma once

#include <hetbench/kernel.hpp>

namespace hetbench::serving {

/// Tells a preemptible launch when to leave, and lets it report that it has.
struct Eviction {
  static constexpr std::uint32_t kNoKernel = 0xffffffff;

  const std::uint32_t* flag;  ///< The preemption flag counts the preemptions.
  /// The launch leaves once the flag has passed this count. So the flag never has to be cleared.
  std::uint32_t epoch;
  std::uint32_t kernel;
  /// Blocks note a preemption here, in device memory, so that only one writes across the bus.
  std::uint32_t* noticed;
  /// That block writes its kernel's number here, in mapped memory, as the place to restart.
  std::uint32_t* first_left;
  std::uint32_t first_block;  ///< Padding has run the blocks before this one.
  bool between_phases;        ///< If false, a block reads the flag only as it starts.
};

/// A block whose kernel leaves between two phases once the flag has moved on. One thread reads it,
/// so that all leave together.
template <class Block>
class PreemptibleBlock : public Block {
 public:
  HETBENCH_KERNEL_CODE PreemptibleBlock(const Block& block, const Eviction& eviction)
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
      // Both words are loaded together, so that the queued kernels pass with one wait for memory.
      const std::uint32_t noticed = Block::load(eviction_.noticed);
      return has_moved(Block::load(eviction_.flag)) &&
             (noticed == eviction_.epoch + 1 || give_up());
    });
  }

 private:
  [[nodiscard]] HETBENCH_KERNEL_CODE bool has_moved(std::uint32_t flag) const {
    return static_cast<std::int32_t>(flag - eviction_.epoch) > 0;
  }

  /// Returns true. Kernels run in order, so the first to notice is the first that is incomplete.
  [[nodiscard]] HETBENCH_KERNEL_CODE bool give_up() const {
    const Eviction& e = eviction_;
    if (Block::exchange(e.noticed, e.epoch + 1) != e.epoch + 1) *e.first_left = e.kernel;
    return true;
  }

  const Eviction& eviction_;
  std::uint32_t seen_;
};

/// The preemptible form of a kernel of the engine.
template <class K>
struct Preemptible : K {
  struct Arguments {
    Eviction eviction;
    typename K::Arguments body;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& plain, const Arguments& a, unsigned index) {
    PreemptibleBlock<Block> block(plain, a.eviction);
    if (!block.leaves()) K::run(block, a.body, a.eviction.first_block + index);
  }
};

}  // namespace hetbench::serving
