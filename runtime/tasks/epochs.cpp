#include <algorithm>

#include <hetbench/task.hpp>

namespace hetbench {

Epochs::Reader::Reader(Epochs& epochs) : epochs_(epochs) {
  const std::scoped_lock lock(epochs.mutex_);
  epochs.readers_.push_back(this);
}

Epochs::Reader::~Reader() {
  const std::scoped_lock lock(epochs_.mutex_);
  std::erase(epochs_.readers_, this);
}

void Epochs::retire(std::shared_ptr<const void> object) {
  // A new epoch costs every reader a cache miss, so several objects share one.
  constexpr std::size_t kRetiredPerEpoch = 8;
  const std::scoped_lock lock(mutex_);
  retired_.emplace_back(now_.load(), std::move(object));
  if (retired_.size() % kRetiredPerEpoch != 0) return;
  std::uint64_t oldest = ++now_;
  for (const Reader* reader : readers_) oldest = std::min(oldest, reader->entered_in_.load());
  while (!retired_.empty() && retired_.front().first < oldest) retired_.pop_front();
}

}  // namespace hetbench
