#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "core/prefetch.hpp"
#include "hardware/fabric/shm/wire.hpp"

namespace hetbench::fabric::shm {

/// The far end of a connection, mapped into this process. It plays the target's adapter: it checks
/// keys and bounds and moves the data, and the target's CPU takes no part.
class Peer {
 public:
  /// `token` identifies the endpoint at this end of the connection.
  Peer(const ShmAddress& address, std::uint64_t token);

  /// Brackets calls of perform(), so that the target can wait for them when it revokes.
  class Visit {
   public:
    explicit Visit(Peer& peer) : activity_(peer.mailbox_->activity), entry_(peer.visits_ += 2) {
      activity_.exchange(entry_);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { activity_.store(entry_ + 1, std::memory_order_release); }

   private:
    std::atomic<std::uint64_t>& activity_;
    std::uint64_t entry_;
  };

  /// This is the fast path, within a visit, for a read, write or atomic on a region that is already
  /// mapped. If anything is unusual it does nothing and returns false, and perform() then finds out
  /// what.
  [[gnu::always_inline]] bool perform_plain(const Request& request) {
    const Window* window = window_for(request);
    if (window == nullptr || !is_open(*window)) return false;
    if (request.opcode == Opcode::kRead) order_after_writes();
    if (request.opcode == Opcode::kWrite) wrote_in_ = visits_;
    return move(request, window->at(request.remote), request.local.length);
  }

  /// Prefetches a short read's source. An adapter overlaps the reads of one batch, which copying
  /// them in turn would not do.
  void prefetch(const Request& request) const {
    constexpr std::size_t kLongestPrefetch = 1024;
    if (request.opcode != Opcode::kRead || request.local.length > kLongestPrefetch) return;
    const Window* window = window_for(request);
    if (window == nullptr) return;
    // A read that starts in mid-line ends in one line more than its length suggests.
    const std::size_t lead = request.remote.address % kCacheLine;
    prefetch_lines(window->at(request.remote) - lead, lead + request.local.length);
  }

  /// Does perform_plain() in a visit of its own. The visit begins only when all else is worked out,
  /// because later loads cannot start ahead of it. With a constant `length`, it compiles to no
  /// call.
  [[gnu::always_inline]] bool perform_alone(const Request& request, std::size_t length) {
    const Window* window = window_for(request);
    if (window == nullptr) return false;
    std::byte* remote = window->at(request.remote);
    const Visit visit(*this);
    return is_open(*window) && move(request, remote, length);
  }

  /// Returns nothing if the request must wait, because the peer has not connected or has posted no
  /// receive. A datagram is lost instead, and its sender hears of no failure.
  template <class Mover>
  std::optional<Status> perform(const Request& request, Mover& mover) {
    const std::uint64_t admitted = mailbox_->admitted.load();
    if (admitted != token_ || !directory_->owner.alive()) [[unlikely]] {
      if (datagrams_) return Status::kOk;
      if (admitted == Mailbox::kUnconnected && directory_->owner.alive()) return std::nullopt;
      return Status::kUnreachable;
    }
    switch (request.opcode) {
      case Opcode::kRead:
        return read(request, mover);
      case Opcode::kWrite:
        return write(request.remote, request, mover);
      case Opcode::kSend:
      case Opcode::kWriteImmediate:
        return deliver(request, mover);
      default:
        return atomic(request, mover);
    }
  }

  [[nodiscard]] Directory& directory() const { return *directory_; }
  [[nodiscard]] const std::shared_ptr<Pages>& directory_pages() const { return directory_pages_; }

 private:
  /// A region of the peer, as last seen in its slot of the directory.
  struct alignas(kCacheLine) Window {
    [[nodiscard]] bool grants(Opcode opcode, std::uint64_t offset, std::size_t bytes) const {
      return offset <= length && bytes <= length - offset &&
             (opcodes >> static_cast<unsigned>(opcode) & 1) != 0;
    }

    [[nodiscard]] std::byte* at(RemoteAddress remote) const {
      return data + (remote.address - address);
    }

    std::uint64_t key = 0;
    const std::atomic<std::uint64_t>* current_key = nullptr;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    std::byte* data = nullptr;
    unsigned opcodes = 0;  ///< This has a bit for each opcode that the region permits.
    std::shared_ptr<Pages> pages;
  };

  [[gnu::always_inline]] const Window* window_for(const Request& request) const {
    const std::size_t slot = request.remote.key % kMaxRegions;
    if (slot >= window_count_) return nullptr;
    const Window& window = windows_[slot];
    const bool fits = window.key == request.remote.key && request.local.length > 0 &&
                      window.grants(request.opcode, request.remote.address - window.address,
                                    request.local.length);
    return fits ? &window : nullptr;
  }
  [[nodiscard, gnu::always_inline]] bool is_open(const Window& window) const {
    return window.current_key->load() == window.key && mailbox_->admitted.load() == token_ &&
           directory_->owner.alive();
  }
  [[gnu::always_inline]] bool move(const Request& request, std::byte* remote, std::size_t length) {
    if (request.opcode == Opcode::kRead) {
      DirectMover::read(request.local.data, remote, length);
    } else if (request.opcode == Opcode::kWrite) {
      DirectMover::write(remote, request.local.data, length);
    } else if (is_atomic(request.opcode) && is_word_aligned(remote)) {
      const std::uint64_t old = DirectMover::atomic(remote, request, *directory_);
      std::memcpy(request.local.data, &old, 8);
    } else {
      return false;
    }
    return true;
  }

  [[nodiscard]] bool is_current(std::uint64_t key) const {
    return key != 0 && directory_->regions[key % kMaxRegions].key.load() == key;
  }
  /// Returns the local address, or null unless the key is current and permits the request over its
  /// whole length.
  std::byte* resolve(RemoteAddress remote, const Request& request) {
    const std::size_t slot = remote.key % kMaxRegions;
    if (!is_current(remote.key)) return nullptr;
    if (slot >= window_count_ || windows_[slot].key != remote.key) [[unlikely]] {
      map_region(remote.key);
    }
    const Window& window = windows_[slot];
    const std::uint64_t offset = remote.address - window.address;
    return window.grants(request.opcode, offset, request.local.length) ? window.data + offset
                                                                       : nullptr;
  }
  /// The CPU would let a load pass an earlier store of the same visit; an adapter would not.
  [[gnu::always_inline]] void order_after_writes() {
    if (wrote_in_ == visits_) [[unlikely]] {
      mailbox_->activity.exchange(visits_);
      wrote_in_ = 0;
    }
  }
  void map_region(std::uint64_t key);
  /// Returns false if the peer has no shared receive queue, or that is empty.
  bool take_shared_receive();
  /// A region that cannot be resolved belongs to a peer that has died meanwhile, or was misused.
  [[nodiscard]] Status refusal() const {
    return directory_->owner.alive() ? Status::kRemoteAccess : Status::kUnreachable;
  }

  template <class Mover>
  Status read(const Request& request, Mover& mover) {
    if (request.local.length == 0) return Status::kOk;
    std::byte* remote = resolve(request.remote, request);
    if (remote == nullptr) return refusal();
    order_after_writes();
    mover.read(request.local.data, remote, request.local.length);
    return Status::kOk;
  }

  template <class Mover>
  Status write(RemoteAddress to, const Request& request, Mover& mover) {
    if (request.local.length == 0) return Status::kOk;
    std::byte* remote = resolve(to, request);
    if (remote == nullptr) return refusal();
    mover.write(remote, request.local.data, request.local.length);
    wrote_in_ = visits_;
    return Status::kOk;
  }

  template <class Mover>
  Status atomic(const Request& request, Mover& mover) {
    std::byte* remote = resolve(request.remote, request);
    if (remote == nullptr) return refusal();
    if (!is_word_aligned(remote)) return Status::kInvalidRequest;
    const std::uint64_t old = mover.atomic(remote, request, *directory_);
    std::memcpy(request.local.data, &old, 8);
    return Status::kOk;
  }

  template <class Mover>
  std::optional<Status> deliver(const Request& request, Mover& mover) {
    const PostedReceive& receive = receives_[delivered_ & ring_mask_];
    if (receive.serial.load(std::memory_order_acquire) != delivered_ + 1 &&
        !take_shared_receive()) {
      return datagrams_ ? std::optional(Status::kOk) : std::nullopt;
    }
    Arrival& arrival = arrivals_[delivered_ & ring_mask_];
    const LocalBuffer& message = request.local;
    const bool is_send = request.opcode == Opcode::kSend;
    const bool carried = is_send && message.length <= Arrival::kCarried;
    Status status = Status::kOk;
    if (!is_send) {
      status = write(request.remote, request, mover);
      if (status != Status::kOk) return status;
    } else if (message.length > receive.length) {
      status = Status::kInvalidRequest;
    } else if (!carried) {
      status = write(receive.buffer, request, mover);
    } else if (message.length > 0 && !is_current(receive.buffer.key)) {
      status = Status::kRemoteAccess;
    } else if (message.length > 0) {
      mover.carry(arrival.payload.data(), message.data, message.length);
    }
    arrival.length = status == Status::kOk ? message.length : 0;
    arrival.immediate = request.immediate;
    arrival.status = status;
    arrival.has_immediate = !is_send;
    arrival.carried = carried;
    arrival.serial.store(++delivered_, std::memory_order_release);
    wrote_in_ = visits_;
    // The next receive was posted long ago; fetching it now takes a miss off the next send.
    __builtin_prefetch(&receives_[delivered_ & ring_mask_]);
    return status != Status::kOk && datagrams_ ? Status::kOk : status;
  }

  std::shared_ptr<Pages> directory_pages_;
  std::shared_ptr<Pages> mailbox_pages_;
  Directory* directory_;
  Mailbox* mailbox_;
  Arrival* arrivals_;
  PostedReceive* receives_;
  std::uint64_t ring_mask_;
  std::uint64_t token_;
  std::uint64_t visits_ = 1;  ///< This is the latest visit's number, which is odd.
  std::uint64_t wrote_in_ = 0;
  std::uint32_t delivered_ = 0;
  std::vector<Window> windows_;
  std::size_t window_count_ = 0;
  std::shared_ptr<Pages> shared_receives_;
  bool datagrams_;
};

}  // namespace hetbench::fabric::shm
