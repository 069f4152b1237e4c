#include "systems/xstore/logging.hpp"

#include <utility>

#include "runtime/log/format.hpp"

namespace hetbench::xstore {
namespace {

// A sweep starts when half of the log is used, and writes four bytes for each of the clients'. With
// at most a fifth of the log live, it is complete before 90% is used, and leaves under 40%.
constexpr std::size_t kSweepPace = 4;
constexpr std::size_t kLogPerLiveByte = 5;
constexpr std::size_t kLeastRecords = 32;

}  // namespace

std::size_t StoreLog::max_record(std::size_t max_value) { return max_value + 8 * kKiB; }

std::size_t StoreLog::size_for(std::uint64_t live_bytes, std::size_t max_value) {
  return wal::kRingOffset +
         round_up(std::max(kLogPerLiveByte * live_bytes, kLeastRecords * max_record(max_value)),
                  wal::kPage);
}

void StoreLog::require_size(std::size_t size, std::uint64_t live_bytes, std::size_t max_value) {
  if (size >= kLeastRecords * max_record(max_value) &&
      size >= wal::kRingOffset + kLogPerLiveByte * live_bytes)
    return;
  throw InputError("a log of {} bytes is too small for its pairs and for values of {}; give it {}",
                   size, max_value, size_for(live_bytes, max_value));
}

StoreLog::StoreLog(std::unique_ptr<wal::Writer> writer, const Progress& progress,
                   std::size_t max_value, double timeout)
    : writer_(std::move(writer)),
      progress_(progress),
      max_record_(max_record(max_value)),
      timeout_(timeout) {
  require_size(wal::kRingOffset + writer_->capacity(), progress.live_bytes, max_value);
  record_.reserve(max_record_);
  // A crash may have come between the end of a sweep and its truncation.
  if (!progress.under_way) writer_->truncate(progress.start, deadline());
}

void StoreLog::begin_record(Content content) {
  const bool is_sweep = content == Content::kSweep;
  const LogHeader header{.is_sweep = is_sweep ? std::uint8_t{1} : std::uint8_t{0}};
  record_.resize(sizeof header + (is_sweep ? sizeof(Sweep) : 0));
  std::memcpy(record_.data(), &header, sizeof header);
}

void StoreLog::add_pair(Key key, std::uint32_t length, Bytes value) {
  record_.resize(record_.size() + kPairOverhead + value.size());
  std::span<std::byte> room = std::span(record_).last(kPairOverhead + value.size());
  put(room, key);
  put(room, length);
  put_bytes(room, value);
}

std::size_t StoreLog::append_record() {
  const wal::Lsn start = writer_->tail().lsn;
  return writer_->append(record_, deadline()).lsn - start;
}

std::size_t StoreLog::sweep_some(const XTree& tree) {
  Sweep& sweep = progress_.sweep;
  sweep.is_first = progress_.under_way ? 0 : 1;
  if (!std::exchange(progress_.under_way, true)) {
    progress_.start = writer_->tail();
    sweep.resume_at = 0;
  }
  begin_record(Content::kSweep);
  const bool complete = tree.scan(sweep.resume_at, kNoHint, [&](Key key, Bytes value) {
    if (log_of(key, sweep.logs) != sweep.log) return true;
    sweep.resume_at = key;
    if (record_.size() + kPairOverhead + value.size() > max_record_) return false;
    add_pair(key, static_cast<std::uint32_t>(value.size()), value);
    return true;
  });
  sweep.is_last = complete ? 1 : 0;
  std::memcpy(record_.data() + sizeof(LogHeader), &sweep, sizeof sweep);
  const std::size_t written = append_record();
  if (complete) {
    writer_->commit(deadline());
    writer_->truncate(progress_.start, deadline());
    progress_.under_way = false;
  }
  return written;
}

void StoreLog::load(const XTree& tree) {
  sweep_some(tree);
  resume(tree);
}

// A crash forgets what the sweep owed, so crash after crash would otherwise fill the log.
void StoreLog::resume(const XTree& tree) {
  if (!progress_.under_way && is_half_used()) sweep_some(tree);
  while (progress_.under_way) sweep_some(tree);
}

void StoreLog::keep_room(const XTree& tree, std::size_t just_written) {
  if (!progress_.under_way && !is_half_used()) return;
  for (owed_ += static_cast<std::int64_t>(kSweepPace * just_written); owed_ > 0;) {
    owed_ -= static_cast<std::int64_t>(sweep_some(tree));
    if (!progress_.under_way) owed_ = 0;
  }
}

void StoreLog::decide(XTree& tree, PendingWrite& write) {
  const std::optional<std::size_t> old_length = tree.length_of(write.request);
  if (old_length.has_value() == (write.method == kInsert)) {
    write.status = old_length ? Status::kExists : Status::kAbsent;
    return;
  }
  const bool erases = write.method == kErase;
  const std::uint64_t live = progress_.live_bytes - (old_length ? kPairOverhead + *old_length : 0) +
                             (erases ? 0 : kPairOverhead + write.value.size());
  const std::optional<XTree::Prepared> prepared =
      live * kLogPerLiveByte <= writer_->capacity()
          ? tree.prepare(write.method, write.request, write.value)
          : std::nullopt;
  if (!prepared) {
    write.status = Status::kFull;
    return;
  }
  progress_.live_bytes = live;
  if (decided_.empty()) begin_record(Content::kWrites);
  add_pair(write.request.key, erases ? kErased : static_cast<std::uint32_t>(write.value.size()),
           write.value);
  decided_.emplace_back(&write, *prepared);
}

void StoreLog::commit(XTree& tree) {
  if (decided_.empty()) return;
  const std::size_t written = append_record();
  writer_->commit(deadline());
  for (auto& [write, prepared] : decided_) write->status = tree.apply(prepared);
  decided_.clear();
  keep_room(tree, written);
}

template <class Work>
void StoreLog::use_writer(const Work& work) {
  const std::scoped_lock lock(mutex_);
  if (ended_) std::rethrow_exception(ended_);
  try {
    work();
  } catch (...) {
    ended_ = std::current_exception();
    throw;
  }
}

void StoreLog::write(XTree& tree, std::span<PendingWrite* const> writes) {
  use_writer([&] {
    for (PendingWrite* write : writes) {
      // What becomes of a write depends on those of its key before it.
      const bool repeats = std::ranges::any_of(decided_, [&](const auto& earlier) {
        return earlier.first->request.key == write->request.key;
      });
      if (repeats || decided_.size() == kLargestGroup ||
          record_.size() + kPairOverhead + write->value.size() > max_record_)
        commit(tree);
      decide(tree, *write);
    }
    commit(tree);
  });
}

void StoreLog::check_fence(const XTree& tree) {
  use_writer([&] {
    begin_record(Content::kWrites);
    const std::size_t written = append_record();
    writer_->commit(deadline());
    keep_room(tree, written);
  });
}

void StoreLog::close() {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  ended_ = std::make_exception_ptr(Error("the store's log is closed; recover the server"));
  writer_->close(deadline());
}

}  // namespace hetbench::xstore
