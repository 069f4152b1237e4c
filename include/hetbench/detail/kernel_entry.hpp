#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

namespace hetbench::gpu {

inline constexpr std::size_t kMostSharedBytes = std::size_t{48} * 1024;

/// What the host device gives a block.
struct HostContext {
  std::byte* shared = nullptr;
  unsigned blocks = 0;
  unsigned unit = 0;
  bool reverse = false;
  /// A simulated device sets these, to act whenever a portable body asks a question. The vectorized
  /// bodies, which are the ones that get timed, never look at them.
  void (*before_asking)(void* tester) = nullptr;
  void* tester = nullptr;
};

using HostEntry = void (*)(const HostContext& context, const void* arguments, unsigned block);

struct Kernel {
  const char* name = "";
  unsigned threads = 0;
  std::size_t shared_bytes = 0;
  HostEntry portable = nullptr;    ///< Runs just what a GPU would, in either order of threads.
  HostEntry vectorized = nullptr;  ///< Null if this processor lacks the instructions.
  const void* vendor = nullptr;    ///< Null in a build without a GPU.
};

/// HETBENCH_DEFINE_KERNEL in <hetbench/kernel.hpp> defines both.
template <class K>
struct Entries {
  static const Kernel& kernel();
  static const void* vendor();
};

/// A kernel with its arguments. Copying one allocates nothing.
struct Launch {
  const Kernel* kernel = nullptr;
  unsigned blocks = 0;
  std::shared_ptr<const void> arguments;
};

template <class K>
Launch launch_of(unsigned blocks, const typename K::Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<typename K::Arguments>);
  return {&Entries<K>::kernel(), blocks, std::make_shared<const typename K::Arguments>(arguments)};
}

}  // namespace hetbench::gpu
