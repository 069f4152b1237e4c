#include "hardware/fabric/shm/liveness.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

namespace hetbench::fabric::shm {

LifeKeeper::LifeKeeper(LifeSign& sign) {
  head_.list.next = &entry_;
  entry_.next = &head_.list;
  head_.futex_offset =
      reinterpret_cast<std::intptr_t>(&sign.word_) - reinterpret_cast<std::intptr_t>(&entry_);
  std::future<int> started = started_.get_future();
  thread_ = std::thread([this, &sign, released = release_.get_future()] {
    sign.word_.store(static_cast<std::uint32_t>(syscall(SYS_gettid)));
    started_.set_value(syscall(SYS_set_robust_list, &head_, sizeof head_) == 0 ? 0 : errno);
    released.wait();
  });
  if (const int error = started.get(); error != 0) {
    release_.set_value();
    thread_.join();
    errno = error;
    throw Unavailable("the shm fabric needs robust futexes, which this kernel refuses: {}",
                      last_error());
  }
}

LifeKeeper::~LifeKeeper() {
  release_.set_value();
  thread_.join();
}

}  // namespace hetbench::fabric::shm
