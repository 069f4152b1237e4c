#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <hetbench/detail/posix.hpp>

namespace hetbench {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

struct PageOptions {
  bool huge = true;         ///< Reserved huge pages if there are any, else transparent ones.
  bool shareable = false;   ///< Backed by a nameless file, which vanishes with its last user.
  bool populate = true;     ///< False lets each thread be the first to touch its own part.
  std::optional<int> node;  ///< By default, that of the thread which touches a page first.
};

/// Takes the page faults of memory that is still all zeros, and that nobody uses yet.
void touch_pages(std::span<std::byte> zeros);

/// Owns a mapping of whole pages.
class Pages {
 public:
  Pages() = default;
  /// Zeroed memory.
  explicit Pages(std::size_t bytes, const PageOptions& options = {});
  /// Maps part of a file or DAX device, shared. `offset` and `bytes` must suit its page size.
  static Pages map_file(int fd, std::uint64_t offset, std::size_t bytes);

  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data_, size_}; }
  /// Negative unless the pages were allocated as shareable.
  [[nodiscard]] int fd() const { return file_.get(); }

  /// What the kernel really gave: "huge", "mixed" or "base".
  [[nodiscard]] std::string page_kind() const;

 private:
  bool map(std::size_t bytes, int flags, int fd, std::uint64_t offset);
  bool allocate(std::size_t bytes, bool shareable, bool reserved_huge);

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t mapped_ = 0;
  FileDescriptor file_;
};

}  // namespace hetbench
