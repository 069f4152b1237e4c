#include "systems/drtm/calvin/lock_table.hpp"

#include <algorithm>
#include <utility>

namespace hetbench::drtm::calvin {
namespace {

std::uint8_t bit_of(LockMode mode) {
  return static_cast<std::uint8_t>(1U << static_cast<unsigned>(mode));
}

/// Returns whether a mode conflicts with any of those whose bits are in `held`.
bool conflicts(LockMode mode, std::uint8_t held) {
  constexpr std::array<std::uint8_t, 4> kConflicts = {0b1000, 0b1100, 0b1010, 0b1111};
  return (kConflicts[static_cast<std::size_t>(mode)] & held) != 0;
}

void grant(LockQueue& queue, LockRequest& request) {
  ++queue.holders[static_cast<std::size_t>(request.mode)];
  queue.held |= bit_of(request.mode);
  request.is_granted = true;
}

void withdraw(LockQueue& queue, const LockRequest& request) {
  LockRequest* before = nullptr;
  for (LockRequest* each = queue.first; each != &request; each = each->next) before = each;
  (before == nullptr ? queue.first : before->next) = request.next;
  if (queue.last == &request) queue.last = before;
}

}  // namespace

inline void LockTable::chain(LockQueue& queue) {
  queue.chained = std::exchange(chains_[chain_of(queue.name)], &queue);
}

inline LockQueue& LockTable::open(std::uint64_t name) {
  for (LockQueue* queue = chains_[chain_of(name)]; queue != nullptr; queue = queue->chained) {
    if (queue->name == name) return *queue;
  }
  if (++size_ > chains_.size() / 2) [[unlikely]] {
    chains_.assign(2 * chains_.size(), nullptr);
    for (LockQueue& queue : queues_) {
      if (queue.held != 0) chain(queue);
    }
  }
  LockQueue& queue =
      free_ == nullptr ? queues_.emplace_back() : *std::exchange(free_, free_->chained);
  queue.name = name;
  chain(queue);
  return queue;
}

inline void LockTable::close(LockQueue& queue) {
  LockQueue** link = &chains_[chain_of(queue.name)];
  while (*link != &queue) link = &(*link)->chained;
  *link = std::exchange(queue.chained, std::exchange(free_, &queue));
  --size_;
}

void LockTable::acquire(Sequenced& call) {
  for (LockRequest& request : call.locks.requests()) {
    LockQueue& queue = open(request.name);
    request.queue = &queue;
    if (queue.first == nullptr && !conflicts(request.mode, queue.held)) {
      grant(queue, request);
      continue;
    }
    request.owner = &call;
    (queue.first == nullptr ? queue.first : queue.last->next) = &request;
    queue.last = &request;
    ++call.awaited;
  }
}

void LockTable::release(Sequenced& call, std::vector<Sequenced*>& granted) {
  for (const LockRequest& request : call.locks.requests()) {
    LockQueue& queue = *request.queue;
    if (!request.is_granted) {
      withdraw(queue, request);
    } else if (--queue.holders[static_cast<std::size_t>(request.mode)] == 0) {
      queue.held ^= bit_of(request.mode);
    }
    for (; queue.first != nullptr && !conflicts(queue.first->mode, queue.held);
         queue.first = queue.first->next) {
      grant(queue, *queue.first);
      count_down(*queue.first->owner, granted);
    }
    if (queue.held == 0) close(queue);
  }
}

void LockTable::list_waiters_for(Sequenced& holder, std::vector<Sequenced*>& waiters) {
  for (const LockRequest& held : holder.locks.requests()) {
    for (LockRequest* request = held.queue->first; request != nullptr; request = request->next) {
      if (conflicts(request->mode, bit_of(held.mode))) waiters.push_back(request->owner);
    }
  }
}

bool LockTable::are_in_conflict(Sequenced& holder, const Sequenced& call) {
  return std::ranges::any_of(holder.locks.requests(), [&](const LockRequest& held) {
    const LockRequest* const wanted = call.locks.find(held.name);
    return wanted != nullptr && conflicts(wanted->mode, bit_of(held.mode));
  });
}

}  // namespace hetbench::drtm::calvin
