#pragma once

/// g++ and clang announce a sanitizer in different ways.
#if defined(__has_feature)
#define HETBENCH_HAS_FEATURE(name) __has_feature(name)
#else
#define HETBENCH_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HETBENCH_HAS_FEATURE(address_sanitizer)
#define HETBENCH_ASAN
#include <sanitizer/lsan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || HETBENCH_HAS_FEATURE(thread_sanitizer)
#define HETBENCH_TSAN
// NOLINTBEGIN(readability-identifier-naming)
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)
#endif

namespace hetbench {

/// While one of these lives, what this thread allocates is not reported as leaked. It is for a leak
/// inside a library.
#if defined(HETBENCH_ASAN)
using LeaksAllowed = __lsan::ScopedDisabler;
#else
struct [[maybe_unused]] LeaksAllowed {};
#endif

/// Runs a copy that stands in for an adapter's DMA, and hides it from ThreadSanitizer. That cannot
/// see what orders such copies, since the two ends map the memory at different addresses, and a
/// read may race with a writer by design.
template <class Copy>
[[gnu::always_inline]] inline void as_an_adapter(Copy copy) {
#if defined(HETBENCH_TSAN)
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  copy();
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  copy();
#endif
}

}  // namespace hetbench
