#pragma once

#include <hetbench/detail/kernel_entry.hpp>
#include <hetbench/detail/portable.hpp>

/// For the files that hetbench_kernels() builds, once for the host and once for the GPU.
/// HETBENCH_DEFINE_KERNEL(name, type) goes at their top level.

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
