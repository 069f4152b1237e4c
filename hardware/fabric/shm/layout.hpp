#pragma once

#include <array>
#include <atomic>

#include <hetbench/fabric.hpp>
#include <hetbench/units.hpp>

#include "hardware/fabric/shm/liveness.hpp"
#include "hardware/fabric/shm/sharing.hpp"

/// What shm keeps in shared memory. All zero is a valid start for each of these.
namespace hetbench::fabric::shm {

/// Fields with different writers lie this far apart, as prefetchers fetch lines in pairs.
inline constexpr std::size_t kApart = 2 * kCacheLine;
inline constexpr std::size_t kMaxRegions = 2048;

/// A key is a serial number above the slot's index, so a stale one never matches.
struct RegionSlot {
  std::atomic<std::uint64_t> key;  ///< 0 while unused. The rest is stable while it is set.
  std::uint64_t address;
  std::uint64_t length;
  SharedFile file;
  std::uint64_t offset;
  std::uint32_t alignment;
  Access access;
};

/// When each direction of a fabric's modelled link is next free.
struct LinkLoad {
  std::atomic<Ticks> outbound;
  std::atomic<Ticks> inbound;
};

/// One for each fabric.
struct Directory {
  LifeSign owner;
  alignas(kApart) std::atomic<std::int32_t> atomics_holder;  ///< The hostile adapter's lock.
  alignas(kApart) LinkLoad link;
  alignas(kApart) std::array<RegionSlot, kMaxRegions> regions;
};

/// A receive, as the owner shows it to the sender.
struct alignas(32) PostedReceive {
  std::atomic<std::uint32_t> serial;  ///< Its position plus one, stored last.
  std::uint32_t length;
  RemoteAddress buffer;
};

/// A receive's completion. A short message rides in it, so that only one line changes cores.
struct alignas(kCacheLine) Arrival {
  static constexpr std::size_t kCarried = 48;

  std::array<std::byte, kCarried> payload;
  std::uint32_t length;
  std::uint32_t immediate;
  Status status;
  bool has_immediate;
  bool carried;
  std::atomic<std::uint32_t> serial;
};
static_assert(sizeof(Arrival) == kCacheLine);

/// One for each endpoint, followed by its rings of Arrival and PostedReceive.
struct Mailbox {
  static constexpr std::uint64_t kUnconnected = 0;
  static constexpr std::uint64_t kClosed = 1;

  /// The token of the one endpoint that may come in, or one of the above.
  std::atomic<std::uint64_t> admitted;
  /// Odd while that endpoint is accessing the owner's memory. It sets this and then checks
  /// `admitted` and the key; the owner clears those and then checks this. One sees the other.
  alignas(kApart) std::atomic<std::uint64_t> activity;

  static std::size_t bytes(std::size_t slots) {
    return sizeof(Mailbox) + slots * (sizeof(Arrival) + sizeof(PostedReceive));
  }
  Arrival* arrivals() { return reinterpret_cast<Arrival*>(this + 1); }
  PostedReceive* receives(std::size_t slots) {
    return reinterpret_cast<PostedReceive*>(arrivals() + slots);
  }
};

struct ShmAddress {
  std::uint64_t process_namespace;
  std::uint64_t token;
  SharedFile directory;
  SharedFile mailbox;
  std::uint64_t slots;  ///< Of each ring: a power of two.
};

/// A shared structure that this process made. It is used through attach(), as a peer would, so
/// that both ends of a connection within one process use the same addresses.
template <class T>
class Owned {
 public:
  explicit Owned(std::size_t bytes)
      : storage_(bytes, {.huge = false, .shareable = true, .populate = false}),
        file_(SharedFile::describe(storage_.fd())),
        view_(attach(file_, 0, bytes)) {}

  T* operator->() const { return reinterpret_cast<T*>(view_->data()); }
  [[nodiscard]] const SharedFile& file() const { return file_; }

 private:
  Pages storage_;
  SharedFile file_;
  std::shared_ptr<Pages> view_;
};

}  // namespace hetbench::fabric::shm
