#include "microbench/memory/stream_kernels.hpp"

#include <utility>

namespace hetbench::microbench {
namespace {

using Vector128 [[gnu::vector_size(16)]] = double;
using Vector256 [[gnu::vector_size(32)]] = double;
using Vector512 [[gnu::vector_size(64)]] = double;

/// Each loop is written once, and is compiled with the instruction set of the function that it is
/// inlined into.
template <class Vector>
struct StreamLoops {
  static constexpr std::size_t kLanes = sizeof(Vector) / sizeof(double);
  static constexpr std::size_t kUnroll = 8;

  [[gnu::always_inline]] static double read(const double* b, std::size_t length) {
    // The sums are independent, since the adder's latency would otherwise set the pace.
    Vector sums[kUnroll] = {};
    const auto* from = reinterpret_cast<const Vector*>(b);
    for (std::size_t i = 0; i < length / kLanes; i += kUnroll) {
#pragma GCC unroll 8
      for (std::size_t j = 0; j < kUnroll; ++j) sums[j] += from[i + j];
    }
    Vector all = sums[0];
#pragma GCC unroll 8
    for (std::size_t j = 1; j < kUnroll; ++j) all += sums[j];
    double sum = 0;
    for (std::size_t lane = 0; lane < kLanes; ++lane) sum += all[lane];
    return sum;
  }

  [[gnu::always_inline]] static void copy(double* a, const double* b, std::size_t length) {
    auto* to = reinterpret_cast<Vector*>(a);
    const auto* from = reinterpret_cast<const Vector*>(b);
    for (std::size_t i = 0; i < length / kLanes; i += kUnroll) {
#pragma GCC unroll 8
      for (std::size_t j = 0; j < kUnroll; ++j) {
        to[i + j] = from[i + j];
        // This keeps the compiler from calling memcpy, whose kind of store depends on the size.
        asm volatile("" ::: "memory");
      }
    }
  }

  [[gnu::always_inline]] static void triad(double* a, const double* b, const double* c,
                                           double scale, std::size_t length) {
    auto* to = reinterpret_cast<Vector*>(a);
    const auto* added = reinterpret_cast<const Vector*>(b);
    const auto* scaled = reinterpret_cast<const Vector*>(c);
    for (std::size_t i = 0; i < length / kLanes; i += kUnroll) {
#pragma GCC unroll 8
      for (std::size_t j = 0; j < kUnroll; ++j) to[i + j] = added[i + j] + scale * scaled[i + j];
    }
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): an attribute cannot be in any.
#define HETBENCH_STREAM_KERNELS(name, vector, attribute)                                          \
  StreamKernels {                                                                                 \
    name,                                                                                         \
        [](const double* b, std::size_t n) attribute { return StreamLoops<vector>::read(b, n); }, \
        [](double* a, const double* b, std::size_t n)                                             \
            attribute { StreamLoops<vector>::copy(a, b, n); },                                    \
        [](double* a, const double* b, const double* c, double scale, std::size_t n)              \
            attribute { StreamLoops<vector>::triad(a, b, c, scale, n); }                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

std::vector<StreamKernels> available_stream_kernels() {
  std::vector<StreamKernels> kernels;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) {
    kernels.push_back(
        HETBENCH_STREAM_KERNELS("avx512", Vector512, __attribute__((target("avx512f")))));
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    kernels.push_back(
        HETBENCH_STREAM_KERNELS("avx2", Vector256, __attribute__((target("avx2,fma")))));
  }
  // Zen 4 runs a 512-bit instruction as two halves, and its triad is then a tenth slower.
  if (__builtin_cpu_is("amdfam19h") && kernels.size() == 2) std::swap(kernels[0], kernels[1]);
#endif
  kernels.push_back(HETBENCH_STREAM_KERNELS("128-bit", Vector128, ));
  return kernels;
}

}  // namespace hetbench::microbench
