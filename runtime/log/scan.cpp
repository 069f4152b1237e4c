#include "runtime/log/scan.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <hetbench/log.hpp>

#include "runtime/log/format.hpp"

namespace hetbench::wal {
namespace {

bool same_bytes(std::span<const std::byte> left, std::span<const std::byte> right) {
  return std::memcmp(left.data(), right.data(), left.size()) == 0;
}

/// Returns true if the copy is blank, or has only the magic number of a superblock that did not
/// survive.
bool holds_nothing_else(Copy& copy, Deadline deadline) {
  const auto magic = std::as_bytes(std::span(&kMagic, 1));
  const auto has_magic = [&](std::size_t place) {
    return same_bytes(magic, copy.view(place, magic.size(), deadline));
  };
  return std::ranges::any_of(kSuperblockPlaces, has_magic) || is_blank(copy, deadline);
}

RecordHeader header_in(Copy& copy, const Superblock& log, std::size_t offset, Deadline deadline) {
  RecordHeader header;
  std::memcpy(&header, copy.view(log.ring_offset() + offset, sizeof header, deadline).data(),
              sizeof header);
  return header;
}

/// `salted` is log.salted(), which a scan computes only once.
std::optional<Scan::Found> whole_record(Copy& copy, const Superblock& log, std::uint32_t salted,
                                        const RecordHeader& header, Deadline deadline) {
  const std::size_t offset = header.lsn % log.capacity;
  if ((header.unit_log2 != 6 && header.unit_log2 != 8) || header.type > RecordType::kEpochStart ||
      header.checked_size() > sizeof header + kMaxPayload ||
      offset + (header.end() - header.lsn) > log.capacity ||
      header.end() - log.head_lsn > log.capacity) {
    return std::nullopt;
  }
  const std::span<const std::byte> bytes =
      copy.view(log.ring_offset() + offset, header.written_size(), deadline);
  if (checksum_of(bytes.first(header.checked_size()), salted) != header.crc) return std::nullopt;
  return Scan::Found{header, bytes};
}

}  // namespace

bool has_record_at(Copy& copy, const Superblock& log, Position position, Deadline deadline) {
  if (position.lsn % kCacheLine != 0) return false;
  const RecordHeader header = header_in(copy, log, position.lsn % log.capacity, deadline);
  return header.lsn == position.lsn && header.link == position.link &&
         whole_record(copy, log, log.salted(), header, deadline).has_value();
}

Scan::Scan(const Copies& copies, const ScanOptions& options, Deadline deadline)
    : states(copies.size()), copies_(copies), deadline_(deadline) {
  read_superblocks(options);
  merge_superblocks();
  const std::optional<Configuration> given =
      options.failover ? filed_configuration(*options.failover) : options.configuration;
  choose_configuration(given);
  const std::size_t present = choose_members();
  if (!given) require_enough(present, options.failover);
  for (const auto& copy : copies) {
    if (copy->size() >= log.ring_offset() && copy->size() - log.ring_offset() >= log.capacity)
      continue;
    throw InputError(
        "{} has {} bytes, and the log needs {}; give it the size that the log was created with",
        copy->name(), copy->size(), log.ring_offset() + log.capacity);
  }
  salted_ = log.salted();
  end = settled = log.head();
}

void Scan::read_superblocks(const ScanOptions& options) {
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    Copy& copy = *copies_[i];
    if (copy.size() < kLeastSize)
      throw InputError("{} is too small for a log, which needs {} bytes", copy.name(), kLeastSize);
    CopyState& state = states[i];
    for (const std::size_t place : kSuperblockPlaces) {
      const auto block =
          Superblock::read(copy.view(place, sizeof(Superblock), deadline_), copy.name());
      const std::size_t slot = place == 0 ? 0 : 1;
      if (!block || block->slot_offset(slot) != place) continue;
      if (!state.superblock || block->generation > state.superblock->generation)
        state = {block, slot};
    }
    if (state.superblock && !first) first = i;
    const bool another_log =
        state.superblock && state.superblock->log_id != states[*first].superblock->log_id;
    if (another_log && !options.overwrite) {
      throw InputError(
          "{} and {} hold different logs; leave one out, or let the second be overwritten",
          copies_[*first]->name(), copy.name());
    }
    if (another_log) state = {};
    if (!state.superblock && !options.overwrite && !holds_nothing_else(copy, deadline_)) {
      throw InputError(
          "{} holds something other than a log; leave it out, or let it be overwritten",
          copy.name());
    }
  }
  if (!first) {
    throw InputError(
        "there is no log in {}, or both of its superblocks are damaged; add a replica that has it, "
        "or create a new log",
        copies_.empty() ? "an empty set of copies" : copies_.front()->name());
  }
  log = *states[*first].superblock;
}

std::optional<Scan::Found> Scan::record_at(Position position, std::uint32_t epoch) {
  const std::size_t offset = position.lsn % log.capacity;
  std::optional<Found> best;
  std::size_t source = 0;
  // Members agree on all that was acknowledged. Beyond that, the latest epoch wins.
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    if (!states[i].member) continue;
    const RecordHeader header = header_in(*copies_[i], log, offset, deadline_);
    if (header.lsn != position.lsn || header.link != position.link || header.epoch < epoch ||
        (best && header.epoch <= best->header.epoch))
      continue;
    if (const auto found = whole_record(*copies_[i], log, salted_, header, deadline_)) {
      best = found;
      source = i;
    }
  }
  for (std::size_t i = 0; best && i < copies_.size(); ++i) {
    if (i == source || states[i].differs_from) continue;
    const std::span<const std::byte> theirs =
        copies_[i]->view(log.ring_offset() + offset, best->header.checked_size(), deadline_);
    if (!same_bytes(theirs, best->bytes)) states[i].differs_from = position;
  }
  return best;
}

void Scan::run(const Visitor& visit) {
  for (CopyState& state : states) {
    // A copy that is not a member is rewritten whole, since what it has may match and still be only
    // in a cache.
    if (!state.member) state.differs_from = log.head();
  }
  std::uint32_t epoch = 0;
  Position unsettled = end;
  while (const std::optional<Found> found = record_at(end, epoch)) {
    const RecordHeader& header = found->header;
    if (header.lsn - header.lag >= unsettled.lsn) settled = std::exchange(unsettled, end);
    epoch = header.epoch;
    const Position start = std::exchange(end, {header.end(), header.crc});
    if (header.type == RecordType::kPad) last_pad = {start.lsn, end.lsn};
    if (header.type != RecordType::kData) continue;
    ++records;
    if (visit) visit({found->bytes.subspan(sizeof header, header.length), start, end});
  }
  if (end.lsn < log.acknowledged) report_damage(log.acknowledged);
  // Records of earlier epochs beyond the end were left by writers that were superseded.
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    if (states[i].member)
      look_beyond_end(*copies_[i], std::max({epoch, log.configuration.epoch, 1U}));
  }
}

void Scan::report_damage(Lsn acknowledged) const {
  throw Damaged(
      "the log is damaged at LSN {} (byte {} of {}), and records up to LSN {} were acknowledged; "
      "nothing has been "
      "changed, so add a replica that has them, or restore a backup",
      end.lsn, log.ring_offset() + end.lsn % log.capacity, copies_.front()->name(), acknowledged);
}

void Scan::look_beyond_end(Copy& copy, std::uint32_t epoch) {
  std::size_t offset = end.lsn % log.capacity;
  for (Lsn lsn = end.lsn; lsn - log.head_lsn < log.capacity; lsn += kCacheLine) {
    const RecordHeader header = header_in(copy, log, offset, deadline_);
    if (lsn == end.lsn && header.link == end.link) torn_tail = true;
    if (header.lsn == lsn && header.epoch >= epoch) {
      torn_tail = true;
      if (lsn - header.lag > end.lsn && whole_record(copy, log, salted_, header, deadline_))
        report_damage(lsn - header.lag);
    }
    offset += kCacheLine;
    if (offset == log.capacity) offset = 0;
  }
}

}  // namespace hetbench::wal
