#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>

#include <hetbench/log.hpp>

#include "runtime/log/format.hpp"
#include "runtime/log/scan.hpp"

namespace hetbench::wal {
namespace {

constexpr double kLongestLease = 3600;

std::uint32_t milliseconds_of(double seconds) {
  return static_cast<std::uint32_t>(std::ceil(seconds * 1e3));
}

Rule rule_of(const Options& options) {
  if (!options.failover) return Rule::kProgram;
  return options.failover->configuration_directory.empty() ? Rule::kMajority : Rule::kDirectory;
}

std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

}  // namespace

Writer::Writer(Copies copies, Options options)
    : options_(std::move(options)),
      copies_(std::move(copies)),
      members_(copies_.size()),
      log_(std::make_unique<Superblock>()) {
  if (copies_.empty() || copies_.size() > kMaxCopies) {
    throw InputError("a log has 1 to {} copies, not {}", kMaxCopies, copies_.size());
  }
  if (options_.max_payload > kMaxPayload) {
    throw InputError("a record holds at most {} bytes, not {}; split it", kMaxPayload,
                     options_.max_payload);
  }
  if (options_.failover && (options_.configuration || options_.on_configuration)) {
    throw InputError(
        "with failover the log keeps its configuration itself; leave out either that, or "
        "configuration and on_configuration");
  }
  if (!(options_.copy_timeout > 0))
    throw InputError("a log's timeout must be above 0 seconds, not {}", options_.copy_timeout);
  if (!(options_.lease >= 0) || options_.lease > kLongestLease)
    throw InputError("a lease lasts 0 to {} seconds, not {}", kLongestLease, options_.lease);
  open_group_.reserve(durable::kMaxPieces);
  stamp_key_ = static_cast<std::uint32_t>(random_id());
}

void Writer::allocate_buffer() {
  // A record must fit an empty ring wherever the tail stands.
  options_.max_payload =
      std::min<std::size_t>(options_.max_payload, log_->capacity / 2 - 2 * kXpLine);
  const std::size_t largest = options_.max_payload + 2 * kXpLine;
  const std::size_t size =
      std::bit_ceil(std::max({2 * largest, kMaxCopies * sizeof(Superblock),
                              std::min<std::size_t>({log_->capacity, options_.max_group, kGiB})}));
  fabric::Fabric* fabric = nullptr;
  for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
    fabric::Fabric* own = copies_[copy]->fabric();
    if (own == nullptr) continue;
    if (fabric != nullptr && fabric != own)
      throw Error("the remote copies of a log must share one fabric");
    fabric = own;
    members_[copy].remote = true;
  }
  if (fabric != nullptr) {
    region_ = fabric->allocate(size, fabric::kNoRemoteAccess);
    buffer_ = region_->slice(0, size);
  } else {
    pages_ = Pages(size);
    buffer_ = {pages_.data(), static_cast<std::uint32_t>(size)};
  }
  salted_ = log_->salted();
  ring_offset_ = log_->ring_offset();
}

/// Takes over one copy. After a process has crashed, a superblock can be visible and not yet
/// durable, so it is made durable before the other is touched. A new copy gets its magic number
/// first, so that a torn superblock never looks like somebody's data, and it loses any superblocks
/// that it had.
void Writer::adopt(std::size_t copy, const CopyState& state, Deadline deadline) {
  const auto write = [&](std::size_t offset, const auto& value) {
    std::memcpy(buffer_.data, &value, sizeof value);
    const durable::Piece piece{in_buffer(0, sizeof value), offset};
    start_on(copy, {&piece, 1});
    await_all(deadline);
  };
  members_[copy].id = state.superblock ? state.superblock->copy_id : random_id();
  members_[copy].newest_slot = state.newest_slot;
  if (state.superblock) return write(log_->slot_offset(state.newest_slot), *state.superblock);
  write(0, kMagic);
  write(sizeof kMagic, std::array<std::byte, 2 * sizeof(Superblock) - sizeof kMagic>{});
  write(kPage, std::array<std::byte, sizeof(Superblock)>{});
}

void Writer::write_superblocks(Superblock next, Deadline deadline) {
  // The generation rises first, so that a later attempt has a higher one even if this one fails
  // half way.
  next.generation = ++log_->generation;
  if (!establishing_) next.acknowledged = durable_;
  for (int round = 0; round < 2; ++round) {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
      next.copy_id = members_[copy].id;
      next.seal();
      std::size_t& slot = members_[copy].newest_slot;
      slot = 1 - slot;
      const durable::Piece piece{in_buffer(copy * sizeof next, sizeof next),
                                 next.slot_offset(slot)};
      std::memcpy(piece.from.data, &next, sizeof next);
      start_on(copy, {&piece, 1});
    }
    await_all(deadline);
  }
  *log_ = next;
}

void Writer::promise_epoch(Deadline deadline) {
  establishing_ = true;
  ++log_->epoch;
  log_->lease_ms = std::max(log_->lease_ms, milliseconds_of(options_.lease));
  write_superblocks(*log_, deadline);
}

void Writer::establish_epoch(Deadline deadline) {
  // In a ring with no room at all there is no place for a stale record either.
  if (has_room(0)) stage(RecordType::kEpochStart, {}, {}, deadline);
  commit_group(deadline);
  Superblock next = *log_;
  next.rule = rule_of(options_);
  next.configuration = {log_->epoch, static_cast<std::uint32_t>(members_.size())};
  std::ranges::transform(members_, next.configuration.members.begin(), &Member::id);
  write_superblocks(next, deadline);
  try {
    if (files_) files_->add(*log_);
    if (options_.on_configuration) options_.on_configuration(log_->configuration);
  } catch (...) {
    troubled_ = fenced_ = true;
    throw;
  }
  next.reported_epoch = log_->epoch;
  next.acknowledged = tail_.lsn;
  write_superblocks(next, deadline);
  establishing_ = false;
  durable_ = tail_.lsn;
}

/// The last records are written again even where they match, since they may be only in a cache.
void Writer::repair(Scan& scan, Deadline deadline) {
  std::vector<Lsn> from;
  Position position = scan.settled;
  for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
    const std::optional<Position>& differs = scan.states[copy].differs_from;
    if (differs) recovery_.repaired.push_back(copies_[copy]->name());
    if (differs && differs->lsn < position.lsn) position = *differs;
    from.push_back(std::min(scan.settled.lsn, differs.value_or(scan.settled).lsn));
  }
  Lsn start = position.lsn;
  std::size_t filled = 0;
  const auto write_out = [&] {
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
      const Lsn first = std::max(start, from[copy]);
      if (first >= start + filled) continue;
      const durable::Piece piece{in_buffer(first - start, start + filled - first),
                                 ring_offset_ + first % log_->capacity};
      start_on(copy, {&piece, 1});
    }
    await_all(deadline);
    start += std::exchange(filled, 0);
  };
  std::vector<std::byte> record;
  for (std::uint32_t epoch = 0; position.lsn < scan.end.lsn;) {
    const std::optional<Scan::Found> found = scan.record_at(position, epoch);
    if (!found)
      throw Damaged("the log changed at LSN {} while it was recovered; stop its other writer",
                    position.lsn);
    // The record is copied, since it may be larger than the buffer, and a write invalidates the
    // view of it.
    record.assign(found->bytes.begin(), found->bytes.end());
    for (std::span<const std::byte> rest = record; !rest.empty();) {
      if (filled == buffer_.length) write_out();
      const std::size_t part = std::min(rest.size(), buffer_.length - filled);
      std::memcpy(buffer_.data + filled, rest.data(), part);
      filled += part;
      rest = rest.subspan(part);
    }
    epoch = found->header.epoch;
    position = {found->header.end(), found->header.crc};
    if (position.lsn % log_->capacity != 0) continue;
    write_out();
    start = position.lsn;
  }
  write_out();
}

std::unique_ptr<Writer> Writer::create(Copies copies, const Options& options, Deadline deadline) {
  std::unique_ptr<Writer> writer(new Writer(std::move(copies), options));
  Superblock& log = *writer->log_;
  log = {.log_id = random_id(), .salt = random_id()};
  log.head_link = log.salted();
  if (rule_of(options) == Rule::kDirectory) {
    writer->files_ =
        std::make_unique<ConfigurationFiles>(options.failover->configuration_directory, log.log_id);
  }
  std::size_t smallest = SIZE_MAX;
  for (const auto& copy : writer->copies_) {
    if (copy->size() < kLeastSize)
      throw InputError("{} is too small for a log, which needs {} bytes", copy->name(), kLeastSize);
    if (!options.overwrite && !is_blank(*copy, deadline)) {
      throw InputError("{} holds a log or other data; recover it, or let it be overwritten",
                       copy->name());
    }
    smallest = std::min(smallest, copy->size());
  }
  log.format = format_for(smallest);
  log.capacity = (smallest - log.ring_offset()) / kXpLine * kXpLine;
  writer->allocate_buffer();
  writer->tail_ = log.head();
  for (std::size_t copy = 0; copy < writer->copies_.size(); ++copy)
    writer->adopt(copy, {}, deadline);
  writer->promise_epoch(deadline);
  writer->establish_epoch(deadline);
  return writer;
}

std::unique_ptr<Writer> Writer::recover(Copies copies, const Options& options, const Visitor& visit,
                                        Deadline deadline) {
  std::unique_ptr<Writer> writer(new Writer(std::move(copies), options));
  Scan scan(writer->copies_, {options.configuration, options.overwrite, options.failover},
            deadline);
  scan.run(visit);
  *writer->log_ = scan.log;
  if (scan.files) writer->files_ = std::make_unique<ConfigurationFiles>(*scan.files);
  writer->recovery_ = {
      .records = scan.records, .torn_tail = scan.torn_tail, .lease = scan.log.lease_ms / 1e3};
  writer->allocate_buffer();
  for (std::size_t copy = 0; copy < writer->copies_.size(); ++copy)
    writer->adopt(copy, scan.states[copy], deadline);
  writer->promise_epoch(deadline);
  writer->repair(scan, deadline);
  writer->tail_ = scan.end;
  writer->last_pad_ = scan.last_pad;
  writer->offset_ = scan.end.lsn % scan.log.capacity;
  writer->durable_ = scan.end.lsn;
  writer->establish_epoch(deadline);
  return writer;
}

}  // namespace hetbench::wal
