#include <array>
#include <new>

#include <hetbench/task.hpp>

#include "core/sanitizer.hpp"

namespace hetbench {
namespace {

constexpr std::size_t kFrameStep = 128;
#if defined(HETBENCH_ASAN)
constexpr std::size_t kFrameClasses = 1;  // Reuse would hide a use after free.
#else
constexpr std::size_t kFrameClasses = 32;
#endif

struct FreeFrame {
  FreeFrame* next;
};

struct FrameLists {
  FrameLists() = default;
  FrameLists(const FrameLists&) = delete;
  FrameLists& operator=(const FrameLists&) = delete;
  ~FrameLists() {
    for (FreeFrame*& head : heads) {
      while (head != nullptr) ::operator delete(std::exchange(head, head->next));
    }
  }

  std::array<FreeFrame*, kFrameClasses> heads{};
};

thread_local FrameLists frame_lists;

std::size_t class_of_frame(std::size_t bytes) { return (bytes + kFrameStep - 1) / kFrameStep; }

}  // namespace

void* allocate_frame(std::size_t bytes) {
  const std::size_t size_class = class_of_frame(bytes);
  if (size_class >= kFrameClasses) return ::operator new(bytes);
  FreeFrame*& head = frame_lists.heads[size_class];
  return head != nullptr ? std::exchange(head, head->next)
                         : ::operator new(size_class * kFrameStep);
}

void free_frame(void* frame, std::size_t bytes) noexcept {
  const std::size_t size_class = class_of_frame(bytes);
  if (size_class >= kFrameClasses) return ::operator delete(frame);
  FreeFrame*& head = frame_lists.heads[size_class];
  head = new (frame) FreeFrame{head};
}

}  // namespace hetbench
