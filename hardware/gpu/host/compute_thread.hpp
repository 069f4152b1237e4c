#pragma once

#include <pthread.h>

#include <cerrno>
#include <functional>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

namespace hetbench::gpu::host {

/// A thread that runs kernels, and that is joined when it is destroyed. A kernel keeps on the stack
/// what all the threads of a block would keep in a GPU's registers. A std::thread takes the size of
/// its stack from `ulimit -s` or the C library, and that can be too little for one such frame.
class ComputeThread {
 public:
  static constexpr std::size_t kStackBytes = 8 * kMiB;

  explicit ComputeThread(std::function<void()> work) : work_(std::move(work)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setstacksize(&attributes, kStackBytes);
    // A frame that is larger than the guard could step over it, into other memory.
    if (error == 0) error = pthread_attr_setguardsize(&attributes, kMiB);
    if (error == 0) error = pthread_create(&thread_, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    if (error == 0) return;
    errno = error;
    throw Error("cannot start a thread of the host device: {}; lower threads, or raise `ulimit -u`",
                last_error());
  }
  ComputeThread(const ComputeThread&) = delete;
  ComputeThread& operator=(const ComputeThread&) = delete;
  ~ComputeThread() { pthread_join(thread_, nullptr); }

 private:
  static void* run(void* self) {
    static_cast<ComputeThread*>(self)->work_();
    return nullptr;
  }

  std::function<void()> work_;
  pthread_t thread_{};
};

}  // namespace hetbench::gpu::host
