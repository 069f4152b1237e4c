#include "microbench/htm/remote_writer.hpp"

#include <cstring>

#include <hetbench/setup.hpp>

#include "microbench/htm/drive.hpp"

namespace hetbench::microbench {

RemoteWrites::RemoteWrites(Rank& rank, const Params& params, std::size_t pool, RemoteAim aim)
    : rank_(rank),
      pool_(pool),
      first_written_(aim == RemoteAim::kSameLines ? 0 : pool),
      fabric_(open_fabric(rank, params)) {
  if (!fabric_->capabilities().passive_target) {
    throw Unavailable(
        "{} places a write only when its target polls, which no transaction does; use another "
        "fabric or provider",
        fabric_->identity().provider);
  }
  region_ = fabric_->allocate(rank.index() == 0 ? bytes_for(pool) : kCacheLine);
  if (rank.index() == 0) records_ = fresh_records(region_->bytes(), 2 * pool + 1);
  endpoint_ = fabric_->create_endpoint();
  const std::array endpoints = {endpoint_.get()};
  peer_ = connect_to_peer(rank, 1 - rank.index(), endpoints, {&region_->remote(), 1}).front();
}

std::uint64_t RemoteWrites::write_until_stopped(double interval) {
  constexpr double kSecondsBetweenLooks = 200e-6;
  const Clock clock = Clock::get();
  const fabric::LocalBuffer word = region_->slice(0, sizeof(std::uint64_t));
  const auto transfer = [&](fabric::Opcode opcode, std::size_t record) {
    endpoint_->execute(
        {.opcode = opcode, .local = word, .remote = peer_.at(record * sizeof(HtmRecord))},
        rank_.deadline);
  };
  const std::uint64_t earlier = writes_;
  ++passes_;
  for (Ticks looked = clock.now();;) {
    const Ticks due = clock.now() + clock.ticks(interval);
    ++writes_;
    std::memcpy(word.data, &writes_, sizeof writes_);
    transfer(fabric::Opcode::kWrite, first_written_ + (writes_ - 1) % pool_);
    if (clock.seconds(clock.now() - looked) > kSecondsBetweenLooks) {
      // The read also proves that the writes before it have been placed.
      transfer(fabric::Opcode::kRead, 2 * pool_);
      looked = clock.now();
      std::uint64_t ended = 0;
      std::memcpy(&ended, word.data, sizeof ended);
      if (ended >= passes_) return writes_ - earlier;
      if (rank_.deadline.expired()) throw Timeout("timed out writing to {}", endpoint_->peer());
    }
    Waiter(rank_.deadline, "the time to write to", endpoint_->peer()).until([&] {
      return clock.now() >= due;
    });
  }
}

bool RemoteWrites::holds_last_values(std::uint64_t writes) const {
  for (std::size_t i = 0; i < pool_; ++i) {
    const std::uint64_t last = writes > i ? writes - (writes - 1 - i) % pool_ : 0;
    if (records_[first_written_ + i].remote.load() != last) return false;
  }
  return true;
}

}  // namespace hetbench::microbench
