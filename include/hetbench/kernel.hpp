#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include <hetbench/detail/kernel_entry.hpp>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

#if defined(__CUDACC__) || defined(__HIP__)
#define HETBENCH_VENDOR_COMPILER 1
#define HETBENCH_PORTABLE __host__ __device__ __forceinline__
#define HETBENCH_KERNEL_CODE __device__ __forceinline__
// For a function that only the CPU's own body calls. HIP checks even a discarded call.
#define HETBENCH_CPU_BODY __device__
// For a long function that many places call. On a GPU a call would need a stack.
#define HETBENCH_CALLED_ON_CPU HETBENCH_KERNEL_CODE
#define HETBENCH_UNROLL _Pragma("unroll")
#define HETBENCH_UNROLL_ON_GPU _Pragma("unroll")
#define HETBENCH_UNROLL_8 _Pragma("unroll 8")
#define HETBENCH_ROLLED _Pragma("unroll 1")
#define HETBENCH_INDEPENDENT
#else
#define HETBENCH_PORTABLE inline
#define HETBENCH_KERNEL_CODE inline
#define HETBENCH_CPU_BODY
#define HETBENCH_CALLED_ON_CPU [[gnu::noinline]] inline
#define HETBENCH_UNROLL _Pragma("GCC unroll 8")
#define HETBENCH_UNROLL_ON_GPU _Pragma("GCC unroll 1")
#define HETBENCH_UNROLL_8
#define HETBENCH_ROLLED _Pragma("GCC unroll 1")
// For a loop in which no turn reads what another writes.
#if defined(__clang__)
#define HETBENCH_INDEPENDENT
#else
#define HETBENCH_INDEPENDENT _Pragma("GCC ivdep")
#endif
#endif

// AMD's compiler would start all of such a loop's loads at once, and run out of registers.
#if defined(__HIP__)
#define HETBENCH_UNROLL_ON_NVIDIA _Pragma("unroll 2")
#else
#define HETBENCH_UNROLL_ON_NVIDIA HETBENCH_UNROLL_ON_GPU
#endif

/// What a kernel's source includes. One source is built for CUDA, HIP and the CPU by
/// hetbench_kernels() in CMake. Nothing here throws, and all of it may be called in a kernel, but
/// for the constructor of Divisor.
namespace hetbench::gpu {

/// One piece of a block's work in Block::for_slots().
struct Slot {
  /// It is below the threads times the turns. Neighbouring threads have neighbouring indexes.
  unsigned index;
  unsigned turn;  ///< Which of this thread's turns it is.
};

/// What a kernel inherits unless it says otherwise.
struct KernelDefaults {
  static constexpr unsigned kThreads = 256;  ///< The threads in a block.
  /// The compiler keeps to the registers that let so many blocks share a compute unit.
  static constexpr unsigned kLeastResident = 1;
  struct Shared {};  ///< The layout of a block's shared memory, of which there is none by default.
};

/// The widest access that every GPU makes in one instruction.
struct alignas(16) Float4 {
  float at[4];  ///< The four values.
};

/// Divides, and rounds up.
HETBENCH_PORTABLE constexpr std::uint32_t ceil_div(std::uint32_t value, std::uint32_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Does what std::min does, which device code cannot call.
template <class T>
HETBENCH_PORTABLE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

/// Does what std::max does, which device code cannot call.
template <class T>
HETBENCH_PORTABLE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// Returns a * b + c. On a GPU that is one instruction, even in a file that is built UNFUSED.
HETBENCH_KERNEL_CODE float multiply_add(float a, float b, float c) {
#if defined(HETBENCH_VENDOR_COMPILER)
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

/// Divides numbers below 2^31 by a multiplication, since GPUs have no instruction for it.
class Divisor {
 public:
  /// Divides by 1.
  Divisor() = default;
  /// Prepares to divide by `value`. Call it on the host.
  explicit Divisor(std::uint32_t value) : value_(value) {
    while ((std::uint64_t{1} << shift_) < value) ++shift_;
    shift_ += 31;
    multiplier_ = static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value - 1) / value);
  }

  /// The number that it divides by.
  [[nodiscard]] HETBENCH_PORTABLE std::uint32_t value() const { return value_; }
  /// Divides, and rounds down.
  [[nodiscard]] HETBENCH_PORTABLE std::uint32_t quotient(std::uint32_t of) const {
    return static_cast<std::uint32_t>((std::uint64_t{of} * multiplier_) >> shift_);
  }
  /// Returns the remainder, and leaves the quotient in `number`.
  HETBENCH_PORTABLE std::uint32_t split(std::uint32_t& number) const {
    const std::uint32_t whole = number;
    number = quotient(whole);
    return whole - number * value_;
  }

 private:
  std::uint32_t value_ = 1;
  std::uint32_t multiplier_ = 1;
  std::uint32_t shift_ = 0;
};

}  // namespace hetbench::gpu

// The blocks come last, since they are built from the types above. HETBENCH_DEFINE_KERNEL(name,
// type) goes at the top level of a file that hetbench_kernels() builds, once for the host and once
// for the GPU.
#if defined(HETBENCH_VENDOR_COMPILER)
#include <hetbench/detail/vendor_block.hpp>

// clang 15 loses a kernel whose arguments are of a type that it has not yet instantiated.
#define HETBENCH_DEFINE_KERNEL(label, ...)                                           \
  static_assert(sizeof(__VA_ARGS__::Arguments) > 0);                                 \
  template <>                                                                        \
  const void* hetbench::gpu::Entries<__VA_ARGS__>::vendor() {                        \
    return reinterpret_cast<const void*>(&hetbench::gpu::vendor_entry<__VA_ARGS__>); \
  }
#else
#include <hetbench/detail/host_block.hpp>

#if defined(HETBENCH_HAS_VENDOR)
#define HETBENCH_VENDOR_ENTRY vendor()
#else
#define HETBENCH_VENDOR_ENTRY nullptr
#endif

#define HETBENCH_DEFINE_KERNEL(label, ...)                                               \
  template <>                                                                            \
  const hetbench::gpu::Kernel& hetbench::gpu::Entries<__VA_ARGS__>::kernel() {           \
    static const Kernel described = describe<__VA_ARGS__>(label, HETBENCH_VENDOR_ENTRY); \
    return described;                                                                    \
  }
#endif
