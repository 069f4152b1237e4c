#pragma once

#include <hetbench/kernel.hpp>

namespace hetbench::gpu {

/// A block on a GPU. HostBlock documents the interface.
template <unsigned kThreads>
class VendorBlock {
 public:
  static constexpr bool kVectorized = false;

  static constexpr unsigned kSize = kThreads;

  template <class T>
  class PerThread {
   public:
    HETBENCH_KERNEL_CODE T& operator[](unsigned /*thread*/) { return value_; }

   private:
    T value_;
  };

  template <class T, unsigned kTurns>
  class PerSlot {
   public:
    HETBENCH_KERNEL_CODE T& operator[](Slot slot) { return values_[slot.turn]; }

   private:
    T values_[kTurns];
  };

  template <class Work>
  HETBENCH_KERNEL_CODE void phase(Work work) const {
    work(thread());
    __syncthreads();
  }

  template <unsigned kTurns, class Work>
  HETBENCH_KERNEL_CODE void for_slots(Work work) const {
    HETBENCH_UNROLL
    for (unsigned turn = 0; turn < kTurns; ++turn) work(Slot{turn * kThreads + thread(), turn});
  }

  template <class Question>
  HETBENCH_KERNEL_CODE bool ask(Question question) const {
    return __syncthreads_or(thread() == 0 && question()) != 0;
  }

  /// Sized at launch, so that one kernel can run the bodies of several.
  template <class T>
  HETBENCH_KERNEL_CODE T& shared() const {
    extern __shared__ Float4 block_memory[];
    return *reinterpret_cast<T*>(block_memory);
  }

  HETBENCH_KERNEL_CODE static constexpr bool interrupted() { return false; }
  HETBENCH_KERNEL_CODE static constexpr bool was_interrupted() { return false; }
  HETBENCH_KERNEL_CODE unsigned blocks() const { return gridDim.x; }

#if defined(__HIP__)
  HETBENCH_KERNEL_CODE unsigned unit() const { return __smid(); }
  HETBENCH_KERNEL_CODE static std::uint64_t ticks() {
#if defined(__HIP_DEVICE_COMPILE__)
    return wall_clock64();
#else
    return 0;  // Never run: HIP 5 declares the clock only in its pass for the device.
#endif
  }
#else
  HETBENCH_KERNEL_CODE unsigned unit() const {
    unsigned id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
  }
  HETBENCH_KERNEL_CODE static std::uint64_t ticks() {
    std::uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }
#endif

  HETBENCH_KERNEL_CODE static std::uint32_t load(const std::uint32_t* word) {
    return *static_cast<const volatile std::uint32_t*>(word);
  }
  HETBENCH_KERNEL_CODE static std::uint32_t add(std::uint32_t* word, std::uint32_t amount) {
    return atomicAdd(word, amount);
  }
  HETBENCH_KERNEL_CODE static std::uint32_t exchange(std::uint32_t* word, std::uint32_t value) {
    return atomicExch(word, value);
  }

  HETBENCH_KERNEL_CODE void start_afresh() {
#if defined(__HIP__)
    asm volatile("" : "+v"(thread_));
#else
    asm volatile("" : "+r"(thread_));
#endif
  }

 private:
  HETBENCH_KERNEL_CODE unsigned thread() const {
    __builtin_assume(thread_ < kThreads);
    return thread_;
  }

  unsigned thread_ = threadIdx.x;
};

#if defined(__HIP__)
// HIP's second bound counts wavefronts on each of a unit's four SIMDs, not blocks.
#define HETBENCH_BOUNDS(K) \
  __launch_bounds__(K::kThreads, (K::kThreads * K::kLeastResident + 255) / 256)
#define HETBENCH_IN_PLACE
#else
#define HETBENCH_BOUNDS(K) __launch_bounds__(K::kThreads, K::kLeastResident)
// Without it, each thread copies arguments that it indexes at run time.
#define HETBENCH_IN_PLACE __grid_constant__
#endif

template <class K>
__global__ void HETBENCH_BOUNDS(K)
    vendor_entry(const HETBENCH_IN_PLACE typename K::Arguments arguments) {
  VendorBlock<K::kThreads> block;
  K::run(block, arguments, blockIdx.x);
}

}  // namespace hetbench::gpu
