#pragma once

#include <atomic>
#include <type_traits>

#include <hetbench/clock.hpp>
#include <hetbench/detail/kernel_entry.hpp>
#include <hetbench/kernel.hpp>

namespace hetbench::gpu {

/// A block on the CPU, where each phase is a loop over the threads.
template <unsigned kThreads, bool kFast>
class HostBlock {
 public:
  /// A kernel may take a body of the CPU's own where this is true.
  static constexpr bool kVectorized = kFast;

  static constexpr unsigned kSize = kThreads;

  template <class T>
  class PerThread {
   public:
    T& operator[](unsigned thread) { return values_[thread]; }

   private:
    T values_[kThreads];
  };

  template <class T, unsigned kTurns>
  class PerSlot {
   public:
    T& operator[](Slot slot) { return values_[slot.index]; }

   private:
    T values_[kThreads * kTurns];
  };

  explicit HostBlock(const HostContext& context) : context_(context) {}

  /// Every thread runs `work(thread)`, and then waits for the others.
  template <class Work>
  void phase(Work work) const {
    for (unsigned i = 0; i < kThreads; ++i) work(in_order(i, kThreads));
  }

  /// Every thread runs `work(slot)` for each of its turns. There is no barrier, so the work must
  /// not touch what another slot writes.
  template <unsigned kTurns, class Work>
  void for_slots(Work work) const {
    for (unsigned i = 0; i < kThreads * kTurns; ++i) {
      const unsigned index = in_order(i, kThreads * kTurns);
      work(Slot{index, index / kThreads});
    }
  }

  /// One thread runs `question()`, and all get its answer. It is a barrier too.
  template <class Question>
  [[nodiscard]] bool ask(Question question) const {
    if constexpr (!kFast) {
      if (context_.before_asking != nullptr) context_.before_asking(context_.tester);
    }
    return question();
  }

  /// Holds rubbish when the block starts.
  template <class T>
  [[nodiscard]] T& shared() const {
    return *reinterpret_cast<T*>(context_.shared);
  }

  /// Whether to leave the block undone. A plain launch never is; REEF's launches can be.
  [[nodiscard]] static constexpr bool interrupted() { return false; }
  /// The same as of the call before, so that a GPU never waits for memory to answer.
  [[nodiscard]] static constexpr bool was_interrupted() { return false; }

  /// In a loop over several bodies, keeps a GPU's compiler from working out the addresses of all of
  /// them beforehand, and holding those in registers.
  static void start_afresh() {}

  [[nodiscard]] unsigned blocks() const { return context_.blocks; }
  [[nodiscard]] unsigned unit() const { return context_.unit; }
  /// A clock that all compute units share, and whose rate ticks_per_second() measures.
  [[nodiscard]] static std::uint64_t ticks() { return Clock::get().now(); }

  /// These three see what the host and other blocks write while the kernel runs, and order nothing.
  static std::uint32_t load(const std::uint32_t* word) {
    return __atomic_load_n(word, __ATOMIC_RELAXED);
  }
  static std::uint32_t add(std::uint32_t* word, std::uint32_t amount) {
    return std::atomic_ref(*word).fetch_add(amount, std::memory_order_relaxed);
  }

  static std::uint32_t exchange(std::uint32_t* word, std::uint32_t value) {
    return std::atomic_ref(*word).exchange(value, std::memory_order_relaxed);
  }

 private:
  [[nodiscard]] unsigned in_order(unsigned i, unsigned count) const {
    return !kFast && context_.reverse ? count - 1 - i : i;
  }

  HostContext context_;
};

template <class K>
void portable_entry(const HostContext& context, const void* arguments, unsigned index) {
  HostBlock<K::kThreads, false> block(context);
  K::run(block, *static_cast<const typename K::Arguments*>(arguments), index);
}

#if defined(__x86_64__)
#define HETBENCH_VECTOR_CODE [[gnu::target("avx2,fma"), gnu::flatten]]
inline bool has_vector_instructions() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define HETBENCH_VECTOR_CODE [[gnu::flatten]]
inline bool has_vector_instructions() { return true; }
#endif

template <class K>
HETBENCH_VECTOR_CODE void vectorized_entry(const HostContext& context, const void* arguments,
                                           unsigned index) {
  HostBlock<K::kThreads, true> block(context);
  // A copy, which the compiler knows that no store changes.
  const auto own = *static_cast<const typename K::Arguments*>(arguments);
  K::run(block, own, index);
}

template <class K>
Kernel describe(const char* name, const void* vendor) {
  using Shared = typename K::Shared;
  static_assert(sizeof(Shared) <= kMostSharedBytes);
  return {.name = name,
          .threads = K::kThreads,
          .shared_bytes = std::is_empty_v<Shared> ? 0 : sizeof(Shared),
          .portable = portable_entry<K>,
          .vectorized = has_vector_instructions() ? vectorized_entry<K> : nullptr,
          .vendor = vendor};
}

}  // namespace hetbench::gpu
