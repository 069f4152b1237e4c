#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "hardware/fabric/shm/layout.hpp"

namespace hetbench::fabric::shm {

/// The far end of a connection, mapped into this process. It plays the target's adapter: it checks
/// keys and bounds and moves the data, and the target's CPU takes no part.
class Peer {
 public:
  /// `token` is that of the near end.
  Peer(const ShmAddress& address, std::uint64_t token);

  /// Brackets calls of perform(), so that the target can wait for them when it revokes.
  class Visit {
   public:
    explicit Visit(Peer& peer) : peer_(peer) { peer_.mailbox_->activity.exchange(++peer_.visits_); }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { peer_.mailbox_->activity.store(++peer_.visits_, std::memory_order_release); }

   private:
    Peer& peer_;
  };

  /// Absent if the request must wait: the peer has not connected, or has no receive posted.
  template <class Mover>
  [[gnu::always_inline]] std::optional<Status> perform(const Request& request, Mover& mover) {
    const std::uint64_t admitted = mailbox_->admitted.load();
    if (admitted != token_ || !directory_->owner.alive()) [[unlikely]] {
      if (admitted == Mailbox::kUnconnected && directory_->owner.alive()) return std::nullopt;
      return Status::kUnreachable;
    }
    switch (request.opcode) {
      case Opcode::kRead:
        return read(request, mover);
      case Opcode::kWrite:
        return write(request.remote, request.local, &Access::write, mover);
      case Opcode::kSend:
      case Opcode::kWriteImmediate:
        return deliver(request, mover);
      default:
        return atomic(request, mover);
    }
  }

  [[nodiscard]] const std::shared_ptr<Pages>& directory_pages() const { return directory_pages_; }

 private:
  struct Window {
    std::uint64_t key = 0;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    std::byte* data = nullptr;
    Access access;
    std::shared_ptr<Pages> pages;
  };

  /// Null unless the key is current and grants `right` over the whole range. A receive buffer
  /// needs no right.
  [[gnu::always_inline]] std::byte* resolve(RemoteAddress remote, std::size_t length,
                                            bool Access::* right) {
    const std::size_t slot = remote.key % kMaxRegions;
    if (remote.key == 0 || directory_->regions[slot].key.load() != remote.key) return nullptr;
    if (slot >= windows_.size() || windows_[slot].key != remote.key) [[unlikely]] {
      map_region(remote.key);
    }
    const Window& window = windows_[slot];
    const std::uint64_t offset = remote.address - window.address;
    if (offset > window.length || length > window.length - offset) return nullptr;
    return right == nullptr || window.access.*right ? window.data + offset : nullptr;
  }
  void map_region(std::uint64_t key);
  /// A region that cannot be resolved belongs to a peer that has died meanwhile, or was misused.
  [[nodiscard]] Status refusal() const {
    return directory_->owner.alive() ? Status::kRemoteAccess : Status::kUnreachable;
  }

  template <class Mover>
  [[gnu::always_inline]] Status read(const Request& request, Mover& mover) {
    if (request.local.length == 0) return Status::kOk;
    std::byte* remote = resolve(request.remote, request.local.length, &Access::read);
    if (remote == nullptr) return refusal();
    // The CPU would let this load pass an earlier store of the same visit; an adapter would not.
    if (wrote_in_ == visits_) [[unlikely]] {
      mailbox_->activity.exchange(visits_);
      wrote_in_ = 0;
    }
    mover.read(request.local.data, remote, request.local.length);
    return Status::kOk;
  }

  template <class Mover>
  [[gnu::always_inline]] Status write(RemoteAddress to, const LocalBuffer& from,
                                      bool Access::* right, Mover& mover) {
    if (from.length == 0) return Status::kOk;
    std::byte* remote = resolve(to, from.length, right);
    if (remote == nullptr) return refusal();
    mover.write(remote, from.data, from.length);
    wrote_in_ = visits_;
    return Status::kOk;
  }

  template <class Mover>
  [[gnu::always_inline]] Status atomic(const Request& request, Mover& mover) {
    if (request.remote.address % 8 != 0) return Status::kInvalidRequest;
    std::byte* remote = resolve(request.remote, 8, &Access::atomic);
    if (remote == nullptr) return refusal();
    const std::uint64_t old = mover.atomic(remote, request, *directory_);
    std::memcpy(request.local.data, &old, 8);
    return Status::kOk;
  }

  template <class Mover>
  std::optional<Status> deliver(const Request& request, Mover& mover) {
    const PostedReceive& receive = receives_[delivered_ & ring_mask_];
    if (receive.serial.load(std::memory_order_acquire) != delivered_ + 1) return std::nullopt;
    Arrival& arrival = arrivals_[delivered_ & ring_mask_];
    const LocalBuffer& message = request.local;
    const bool is_send = request.opcode == Opcode::kSend;
    const bool carried = is_send && message.length <= Arrival::kCarried;
    Status status = Status::kOk;
    if (!is_send) {
      status = write(request.remote, message, &Access::write, mover);
      if (status != Status::kOk) return status;
    } else if (message.length > receive.length) {
      status = Status::kInvalidRequest;
    } else if (!carried) {
      status = write(receive.buffer, message, nullptr, mover);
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
    return status;
  }

  std::shared_ptr<Pages> directory_pages_;
  std::shared_ptr<Pages> mailbox_pages_;
  Directory* directory_;
  Mailbox* mailbox_;
  Arrival* arrivals_;
  PostedReceive* receives_;
  std::uint64_t ring_mask_;
  std::uint64_t token_;
  std::uint64_t visits_ = 0;
  std::uint64_t wrote_in_ = 0;
  std::uint32_t delivered_ = 0;
  std::vector<Window> windows_;
};

}  // namespace hetbench::fabric::shm
