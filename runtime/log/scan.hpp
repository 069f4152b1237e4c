#pragma once

#include <optional>
#include <vector>

#include <hetbench/log.hpp>

#include "runtime/log/format.hpp"

namespace hetbench::wal {

struct ScanOptions {
  /// The last that a writer reported. With it, any one of its members is enough to recover from.
  /// Without it all are needed, since a copy does not learn that it has been dropped.
  std::optional<Configuration> configuration;
  /// Lets a copy be taken that holds another log, or other data.
  bool overwrite = false;
};

/// What one copy was found to hold.
struct CopyState {
  std::optional<Superblock> superblock;  ///< Absent unless it is of this log.
  std::size_t newest_slot = 0;
  bool member = false;  ///< It is known to have had every acknowledged record.
  std::optional<Position> differs_from;
};

using Pad = detail::Pad;

/// Whether a whole record of this log starts at the position, and follows the record that it names.
bool has_record_at(Copy& copy, const Superblock& log, Position position, Deadline deadline);

/// Reads a log from its copies, in constant memory, and writes nothing.
class Scan {
 public:
  /// Reads the superblocks. Throws InputError unless the copies are enough to recover from.
  Scan(const Copies& copies, const ScanOptions& options, Deadline deadline);

  /// Visits the data from the head to the end, taking each record from any member that has it
  /// whole. Throws Damaged once it has visited all before the damage.
  void run(const Visitor& visit);

  struct Found {
    RecordHeader header;
    std::span<const std::byte> bytes;  ///< As written. It lasts until a copy is used again.
  };
  /// The record at a position, if it is of `epoch` or later.
  std::optional<Found> record_at(Position position, std::uint32_t epoch);

  Superblock log;  ///< With the latest head, epoch, generation and configuration of all.
  std::vector<CopyState> states;
  Position end;
  Position settled;  ///< All before it is known to be durable, and not merely visible.
  std::uint64_t records = 0;
  Pad last_pad;
  /// After the end lie parts of records. They were being written at a crash, unless they are the
  /// very last that were acknowledged and have since been damaged in every copy.
  bool torn_tail = false;

 private:
  void read_superblocks(bool overwrite);
  void choose_configuration(const std::optional<Configuration>& given);
  void choose_members(bool all_are_needed);
  [[noreturn]] void report_damage(Lsn acknowledged) const;
  void look_beyond_end(Copy& copy, std::uint32_t epoch);

  const Copies& copies_;
  Deadline deadline_;
  std::uint32_t salted_ = 0;
};

}  // namespace hetbench::wal
