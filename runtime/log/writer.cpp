#include <algorithm>
#include <cmath>
#include <cstring>

#include <hetbench/log.hpp>

#include "runtime/log/format.hpp"
#include "runtime/log/scan.hpp"

namespace hetbench::wal {
namespace {

std::size_t extent_of(Lsn lsn, std::size_t payload) {
  return RecordHeader{.length = static_cast<std::uint32_t>(payload),
                      .lsn = lsn,
                      .unit_log2 = unit_log2_for(payload)}
             .end() -
         lsn;
}

}  // namespace

template <class Work>
auto Writer::with_failover(const Work& work) {
  while (true) {
    try {
      return work();
    } catch (const CopyFailed&) {
      if (!options_.failover) throw;
    }
    drop_failed_copies();
  }
}

bool Writer::has_room(std::size_t payload) const {
  Lsn lsn = tail_.lsn;
  if (offset_ + extent_of(lsn, payload) > log_->capacity) lsn += log_->capacity - offset_;
  return lsn + extent_of(lsn, payload) - log_->head_lsn <= log_->capacity;
}

Position Writer::append(std::span<const std::byte> first, std::span<const std::byte> second,
                        Deadline deadline) {
  const std::size_t length = first.size() + second.size();
  if (length > options_.max_payload) [[unlikely]] {
    throw InputError(
        "a record of {} bytes exceeds this log's limit of {}; raise max_payload, or enlarge the "
        "log",
        length, options_.max_payload);
  }
  return with_failover([&] {
    require_healthy();
    if (!has_room(length)) [[unlikely]] {
      throw Full("the log of {} bytes is full; truncate it, or make it larger", log_->capacity);
    }
    if (offset_ + extent_of(tail_.lsn, length) > log_->capacity)
      stage(RecordType::kPad, {}, {}, deadline);
    stage(RecordType::kData, first, second, deadline);
    return tail();
  });
}

std::size_t Writer::reserve_buffer(std::size_t bytes, Deadline deadline) {
  if (open_group_.size() == durable::kMaxPieces) submit_group(deadline);
  const std::size_t size = buffer_.length;
  while (true) {
    // An empty staging buffer starts over, which keeps a serial writer in the same few cache lines.
    if (staged_from_ == staged_to_) staged_from_ = staged_to_ = 0;
    const std::size_t offset = staged_to_ & (size - 1);
    const std::size_t skipped = offset + bytes > size ? size - offset : 0;
    if (staged_to_ + skipped + bytes - staged_from_ <= size) [[likely]] {
      staged_to_ += skipped + bytes;
      return skipped > 0 ? 0 : offset;
    }
    submit_group(deadline);
    await_groups(groups_started_ - groups_done_ - 1, deadline);
  }
}

void Writer::stage(RecordType type, std::span<const std::byte> first,
                   std::span<const std::byte> second, Deadline deadline) {
  const bool pad = type == RecordType::kPad;
  const std::size_t length =
      pad ? log_->capacity - offset_ - sizeof(RecordHeader) : first.size() + second.size();
  RecordHeader header{.length = static_cast<std::uint32_t>(length),
                      .lsn = tail_.lsn,
                      .epoch = log_->epoch,
                      .type = type,
                      .unit_log2 = unit_log2_for(length),
                      .link = tail_.link};
  const std::size_t size = header.written_size();
  const fabric::LocalBuffer staged = in_buffer(reserve_buffer(size, deadline), size);
  header.lag = static_cast<std::uint32_t>(std::min<Lsn>(tail_.lsn - durable_, UINT32_MAX));

  std::memset(staged.data + size - kCacheLine, 0, kCacheLine);
  if (size - header.checked_size() > kCacheLine) {
    std::memset(staged.data + header.checked_size(), 0, size - header.checked_size());
  }
  std::memcpy(staged.data, &header, sizeof header);
  // With g++ 12, std::ranges::copy would move one byte at a time.
  std::copy(second.begin(), second.end(),
            std::copy(first.begin(), first.end(), staged.data + sizeof header));
  header.crc = checksum_of({staged.data, header.checked_size()}, salted_);
  std::memcpy(staged.data, &header.crc, sizeof header.crc);

  durable::Piece* last = open_group_.empty() ? nullptr : &open_group_.back();
  if (last != nullptr && last->from.data + last->from.length == staged.data &&
      last->offset + last->from.length == ring_offset_ + offset_) {
    last->from.length += staged.length;
  } else {
    open_group_.push_back({staged, ring_offset_ + offset_});
  }
  offset_ += header.end() - tail_.lsn;
  if (offset_ == log_->capacity) offset_ = 0;
  if (pad) last_pad_ = {tail_.lsn, header.end()};
  tail_ = {header.end(), header.crc};
}

/// A failure is noted and not thrown, so that the other copies stay in step.
template <class Work>
void Writer::on_copy(std::size_t copy, const Work& work) {
  Member& member = members_[copy];
  if (troubled_ && member.has_failed()) return;
  try {
    work(*copies_[copy]);
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const fabric::CompletionError*>(&error);
    fenced_ |= refusal != nullptr && refusal->status() == fabric::Status::kRemoteAccess;
    troubled_ = true;
    member.failure = error.what();
  }
}

void Writer::start_on(std::size_t copy, std::span<const durable::Piece> pieces) {
  on_copy(copy, [&](Copy& target) { target.start(pieces); });
  ++members_[copy].pending;
}

void Writer::require_healthy() const {
  if (!troubled_) [[likely]] {
    return;
  }
  if (fenced_) throw Fenced("another writer has taken the log over; this one must stop");
  const auto failed = std::ranges::find_if(members_, &Member::has_failed);
  throw CopyFailed(failed - members_.begin(), failed->failure);
}

void Writer::submit_group(Deadline deadline) {
  if (open_group_.empty()) return;
  require_healthy();
  if (groups_started_ - groups_done_ == kMaxGroups) await_groups(kMaxGroups - 1, deadline);
  // A local copy comes last, so that its flush overlaps the others' round trips.
  for (const bool remote : {true, false}) {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
      if (members_[copy].remote == remote) start_on(copy, open_group_);
    }
  }
  groups_[groups_started_++ % kMaxGroups] = {tail_.lsn, staged_to_};
  open_group_.clear();
}

void Writer::poll_copies() {
  std::size_t most = 0;
  for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
    Member& member = members_[copy];
    on_copy(copy, [&](Copy& target) {
      const std::size_t before = std::exchange(member.pending, target.poll());
      if (member.pending == 0 || member.pending < before) return member.silence.end();
      if (options_.failover && member.silence.exceeds(options_.copy_timeout, monotonic_seconds()))
        throw Timeout("timed out waiting for a flush by {}", target.name());
    });
    most = std::max(most, member.pending);
  }
  require_healthy();
  if (groups_done_ + most < groups_started_) {
    groups_done_ = groups_started_ - most;
    const Group& last = groups_[(groups_done_ - 1) % kMaxGroups];
    staged_from_ = last.staged_end;
    if (!establishing_) durable_ = last.end;
  }
}

template <class Condition>
void Writer::poll_until(const Condition& condition, Deadline deadline) {
  try {
    // With failover, poll_copies() times each copy.
    Waiter(options_.failover ? Deadline::once_waiting(HUGE_VAL) : deadline, "a flush of", "the log")
        .until([&] {
          poll_copies();
          if (condition()) return true;
          if (options_.while_waiting) options_.while_waiting();
          return false;
        });
  } catch (const Timeout&) {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
      if (members_[copy].pending == 0) continue;
      members_[copy].failure = "timed out waiting for a flush by " + copies_[copy]->name();
      troubled_ = true;
    }
    require_healthy();
    throw;
  }
}

void Writer::await_groups(std::size_t at_most, Deadline deadline) {
  poll_until([&] { return groups_started_ - groups_done_ <= at_most; }, deadline);
}

void Writer::await_all(Deadline deadline) {
  poll_until(
      [&] {
        return std::ranges::all_of(members_,
                                   [](const Member& member) { return member.pending == 0; });
      },
      deadline);
}

void Writer::commit_group(Deadline deadline) {
  submit_group(deadline);
  await_all(deadline);
}

void Writer::submit(Deadline deadline) {
  with_failover([&] { submit_group(deadline); });
}

Lsn Writer::poll() {
  with_failover([&] { poll_copies(); });
  return durable_;
}

void Writer::commit(Deadline deadline) {
  with_failover([&] { commit_group(deadline); });
}

bool Writer::is_boundary(Position position, Deadline deadline) {
  if (position.lsn >= tail_.lsn) return position.lsn == tail_.lsn && position.link == tail_.link;
  // A writer never takes a record back, so every position that it has given stays good.
  if (position.stamp == stamp_for(position)) return true;
  // A record that a crash lost can lie whole under a pad. Anywhere else it has been overwritten.
  if (position.lsn > last_pad_.start && position.lsn < last_pad_.end) return false;
  if (options_.failover) deadline = Deadline::once_waiting(options_.copy_timeout);
  bool found = false;
  for (std::size_t copy = 0; copy < copies_.size() && !found; ++copy)
    on_copy(copy, [&](Copy& source) { found = has_record_at(source, *log_, position, deadline); });
  require_healthy();
  return found;
}

void Writer::truncate(Position head, Deadline deadline) {
  if (head.lsn <= log_->head_lsn) return;
  commit(deadline);
  // A scan starts from the head and follows the links, so a wrong head would hide every record.
  if (!with_failover([&] { return is_boundary(head, deadline); })) {
    throw InputError(
        "cannot truncate {} to LSN {}, {}: that position is of another log, or of a record that a "
        "crash has lost; give one that append() or the visitor has given since the last recover()",
        copies_.front()->name(), head.lsn,
        head.lsn > tail_.lsn ? "which is past the log's end" : "where no such record ends");
  }
  // The room is not used until every copy knows that it is free.
  with_failover([&] {
    Superblock truncated = *log_;
    truncated.head_lsn = head.lsn;
    truncated.head_link = head.link;
    write_superblocks(truncated, deadline);
  });
}

void Writer::close(Deadline deadline) {
  with_failover([&] {
    commit_group(deadline);
    log_->lease_ms = 0;
    write_superblocks(*log_, deadline);
  });
}

Writer::~Writer() = default;

Position Writer::head() const { return log_->head(); }
std::uint64_t Writer::id() const { return log_->log_id; }
std::uint32_t Writer::epoch() const { return log_->epoch; }
std::size_t Writer::capacity() const { return log_->capacity; }
const Configuration& Writer::configuration() const { return log_->configuration; }

}  // namespace hetbench::wal
