#include "microbench/htm/remote_writer.hpp"

#include <cstring>

#include <hetbench/connect.hpp>

#include "microbench/htm/drive.hpp"

namespace hetbench::microbench::txn {

// The memory holds the pool, the control's records, and one whose remote word stops the writer.
RemoteWrites::RemoteWrites(Rank& rank, const Params& params, std::size_t pool, bool same_lines)
    : rank_(rank),
      pool_(pool),
      first_written_(same_lines ? 0 : pool),
      fabric_(open_fabric(rank, params)) {
  if (!fabric_->capabilities().passive_target) {
    throw Unavailable(
        "{} places a write only when its target polls, which no transaction does; use another "
        "fabric or provider",
        fabric_->identity().provider);
  }
  region_ = fabric_->allocate(rank.index() == 0 ? bytes_for(pool) : kCacheLine);
  endpoint_ = fabric_->create_endpoint();
  const std::array endpoints = {endpoint_.get()};
  peer_ = connect_to_peer(rank, 1 - rank.index(), endpoints, {&region_->remote(), 1}).front();
}

RemoteWrites::Result RemoteWrites::around(double interval, const std::function<void()>& work) {
  if (rank_.index() == 1) {
    rank_.group.barrier();
    return rank_.group.all_gather_values(write_until_stopped(interval)).at(1);
  }
  const std::span<Record> records = fresh_records(memory(), 2 * pool_ + 1);
  rank_.group.barrier();
  const std::string writer = rank_.name_of(1);
  Waiter(rank_.deadline, "the first write of", writer).until([&] {
    return records[first_written_].remote.load() != 0;
  });
  work();
  records.back().remote.store(1);
  Result result = rank_.group.all_gather_values(Result{}).at(1);
  result.intact = holds_last_values(records.subspan(first_written_, pool_), result.writes);
  return result;
}

RemoteWrites::Result RemoteWrites::write_until_stopped(double interval) {
  constexpr double kSecondsBetweenLooks = 200e-6;
  const Clock clock = Clock::get();
  const fabric::LocalBuffer word = region_->slice(0, sizeof(std::uint64_t));
  const auto transfer = [&](fabric::Opcode opcode, std::size_t record) {
    endpoint_->execute(
        {.opcode = opcode, .local = word, .remote = peer_.at(record * sizeof(Record))},
        rank_.deadline);
  };
  const TimedPart timed(rank_);
  const Ticks start = clock.now();
  Ticks looked = start;
  for (std::uint64_t writes = 1;; ++writes) {
    const Ticks due = clock.now() + clock.ticks(interval);
    std::memcpy(word.data, &writes, sizeof writes);
    transfer(fabric::Opcode::kWrite, first_written_ + (writes - 1) % pool_);
    if (clock.seconds(clock.now() - looked) > kSecondsBetweenLooks) {
      // The read also proves that the writes before it have been placed.
      transfer(fabric::Opcode::kRead, 2 * pool_);
      looked = clock.now();
      std::uint64_t stop = 0;
      std::memcpy(&stop, word.data, sizeof stop);
      if (stop != 0) return {writes, clock.seconds(looked - start)};
      if (rank_.deadline.expired()) throw Timeout("timed out writing to {}", endpoint_->peer());
    }
    Waiter(rank_.deadline, "the time to write to", endpoint_->peer()).until([&] {
      return clock.now() >= due;
    });
  }
}

bool RemoteWrites::holds_last_values(std::span<const Record> records, std::uint64_t writes) const {
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::uint64_t last = writes > i ? writes - (writes - 1 - i) % pool_ : 0;
    if (records[i].remote.load() != last) return false;
  }
  return true;
}

}  // namespace hetbench::microbench::txn
