#pragma once

#include <optional>
#include <vector>

#include <hetbench/log.hpp>

#include "runtime/log/configuration_files.hpp"
#include "runtime/log/format.hpp"

namespace hetbench::wal {

struct ScanOptions {
  /// This is the last configuration that a writer reported. With it, any one of its members is
  /// enough to recover from. Without it all are needed, since a copy does not learn that it has
  /// been dropped.
  std::optional<Configuration> configuration;
  /// If this is true, a copy may be taken that holds another log, or other data.
  bool overwrite = false;
  std::optional<Failover> failover;
};

/// What one copy was found to hold.
struct CopyState {
  /// This is absent unless the copy has a superblock of this log.
  std::optional<Superblock> superblock;
  std::size_t newest_slot = 0;
  /// This is true if the copy is known to have had every acknowledged record.
  bool member = false;
  std::optional<Position> differs_from;
};

using Pad = detail::Pad;

/// Returns true if a whole record of this log starts at the position, and has the position's link.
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
    /// These are the bytes as they were written. They are valid until a copy is used again.
    std::span<const std::byte> bytes;
  };
  /// Returns the record at a position, if it is of `epoch` or later.
  std::optional<Found> record_at(Position position, std::uint32_t epoch);

  /// This has the latest head, epoch, generation and configuration of any copy.
  Superblock log;
  std::vector<CopyState> states;
  /// The failover's directory held these when the superblocks were read.
  std::optional<ConfigurationFiles> files;
  Position end;
  /// All records before this are known to be durable, and not merely visible.
  Position settled;
  std::uint64_t records = 0;
  Pad last_pad;
  /// This is true if parts of records lie after the end. They were being written at a crash, unless
  /// they are the very last that were acknowledged and have since been damaged in every copy.
  bool torn_tail = false;

 private:
  void read_superblocks(const ScanOptions& options);
  // These decide which copies can be trusted, in membership.cpp.
  void merge_superblocks();
  std::optional<Configuration> filed_configuration(const Failover& failover);
  void choose_configuration(const std::optional<Configuration>& given);
  /// Returns how many are present.
  std::size_t choose_members();
  void require_enough(std::size_t present, const std::optional<Failover>& failover) const;

  [[noreturn]] void report_damage(Lsn acknowledged) const;
  void look_beyond_end(Copy& copy, std::uint32_t epoch);

  const Copies& copies_;
  Deadline deadline_;
  std::uint32_t salted_ = 0;
};

}  // namespace hetbench::wal
