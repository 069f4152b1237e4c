#include "hardware/fabric/shm/peer.hpp"

#include <utility>

namespace hetbench::fabric::shm {

namespace {

unsigned permitted_opcodes(Access access) {
  const auto bit = [](Opcode opcode) { return 1U << static_cast<unsigned>(opcode); };
  // A send goes where the owner itself has posted a receive.
  return bit(Opcode::kSend) | (access.read ? bit(Opcode::kRead) : 0) |
         (access.write ? bit(Opcode::kWrite) | bit(Opcode::kWriteImmediate) : 0) |
         (access.atomic ? bit(Opcode::kCompareSwap) | bit(Opcode::kFetchAdd) : 0);
}

}  // namespace

Peer::Peer(const ShmAddress& address, std::uint64_t token)
    : directory_pages_(attach(address.directory, 0, sizeof(Directory))),
      mailbox_pages_(attach(address.mailbox, 0, Mailbox::bytes(address.slots))),
      directory_(reinterpret_cast<Directory*>(directory_pages_->data())),
      mailbox_(reinterpret_cast<Mailbox*>(mailbox_pages_->data())),
      arrivals_(mailbox_->arrivals()),
      receives_(mailbox_->receives(address.slots)),
      ring_mask_(address.slots - 1),
      token_(token),
      datagrams_(address.datagram_mtu > 0) {
  if (address.shared_receives.fd >= 0) {
    shared_receives_ = attach(address.shared_receives, 0, SharedReceives::bytes(address.slots));
  }
}

bool Peer::take_shared_receive() {
  if (!shared_receives_) return false;
  auto& queue = *reinterpret_cast<SharedReceives*>(shared_receives_->data());
  std::uint32_t taken = queue.taken.load();
  while (true) {
    const std::uint64_t ticket = queue.tickets(ring_mask_ + 1)[taken & ring_mask_].load();
    if (static_cast<std::uint32_t>(ticket >> 32) != taken + 1) {
      // Either the queue is empty, or others have taken so much that the ticket has been reused.
      if (const std::uint32_t seen = std::exchange(taken, queue.taken.load()); seen == taken) {
        return false;
      }
    } else if (queue.taken.compare_exchange_weak(taken, taken + 1)) {
      const auto index = static_cast<std::uint32_t>(ticket);
      PostedReceive& own = receives_[delivered_ & ring_mask_];
      own.length = queue.receives()[index].length;
      own.buffer = queue.receives()[index].buffer;
      own.shared_index = index;
      own.serial.store(delivered_ + 1, std::memory_order_release);
      return true;
    }
  }
}

void Peer::map_region(std::uint64_t key) {
  const std::size_t index = key % kMaxRegions;
  const RegionSlot& slot = directory_->regions[index];
  for (; window_count_ <= index; ++window_count_) {
    windows_.push_back({.current_key = &directory_->regions[window_count_].key});
  }
  Window& window = windows_[index];
  window = {.current_key = &slot.key};
  const std::uint64_t lead = slot.offset % slot.alignment;
  try {
    window.pages =
        attach(slot.file, slot.offset - lead, round_up(lead + slot.length, slot.alignment));
  } catch (const Error&) {
    if (!is_current(key)) return;
    // A process loses its descriptors while it dies, perhaps before its life sign changes. The
    // empty window then makes this an error completion; anything else is this process's fault.
    const Deadline deadline = Deadline::after(1);
    while (directory_->owner.alive() && !deadline.expired()) std::this_thread::yield();
    if (directory_->owner.alive()) throw;
    return;
  }
  window.key = key;
  window.address = slot.address;
  window.length = slot.length;
  window.data = window.pages->data() + lead;
  window.opcodes = permitted_opcodes(slot.access);
  // The region may have been freed meanwhile, and its slot given to another.
  if (!is_current(key)) window = {.current_key = &slot.key};
}

}  // namespace hetbench::fabric::shm
