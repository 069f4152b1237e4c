#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <hetbench/log.hpp>

#include "core/crc32c.hpp"

/// The stored form of the write-ahead log, which docs/internals/log-format.md describes. Every
/// later release must be able to read it.
namespace hetbench::wal {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint32_t kFormat = 2;
inline constexpr std::uint64_t kMagic = 0x31474f4c'42544548;  // "HETBLOG1"
inline constexpr std::size_t kXpLine = 256;
inline constexpr std::size_t kPage = 4096;
/// The ring of format 2 starts here, after a page for each superblock.
inline constexpr std::size_t kRingOffset = 2 * kPage;
/// A superblock of some format may lie at each of these offsets.
inline constexpr std::array<std::size_t, 3> kSuperblockPlaces = {0, kXpLine, kPage};

/// A copy with no page to spare gets format 1, whose superblocks share one.
constexpr std::uint32_t format_for(std::size_t size) {
  return size >= kRingOffset + kPage ? kFormat : 1;
}

/// Says when the writer of a configuration may go on without some of its members.
enum class Rule : std::uint32_t {
  kProgram,    ///< Its program decides, and keeps the configuration.
  kMajority,   ///< It may while more than half of them remain.
  kDirectory,  ///< It may once Failover::configuration_directory says so.
};

enum class RecordType : std::uint16_t {
  kData,
  kPad,  ///< A pad fills the rest of the ring. Only its header is written.
  kEpochStart,
};

struct RecordHeader {
  std::uint32_t crc = 0;  ///< This covers the salt, the rest of the header and the payload.
  std::uint32_t length = 0;
  Lsn lsn = 0;
  std::uint32_t epoch = 0;
  RecordType type = RecordType::kData;
  std::uint16_t unit_log2 = 0;  ///< The record ends on a multiple of this unit.
  std::uint32_t link = 0;
  std::uint32_t lag = 0;  ///< This is `lsn` less the LSN up to which every copy was durable.

  [[nodiscard]] Lsn end() const {
    return (((lsn + sizeof(RecordHeader) + length - 1) >> unit_log2) + 1) << unit_log2;
  }
  /// Returns the number of bytes that the checksum protects, including the checksum itself.
  [[nodiscard]] std::size_t checked_size() const {
    return sizeof(RecordHeader) + (type == RecordType::kPad ? 0 : length);
  }
  [[nodiscard]] std::size_t written_size() const {
    return type == RecordType::kPad ? kCacheLine : end() - lsn;
  }
};
static_assert(sizeof(RecordHeader) == 32);

/// Chooses a record's unit. Writing whole cache lines spares the target a read for each write, and
/// writing whole XPLines spares the Optane module one.
constexpr std::uint16_t unit_log2_for(std::size_t payload) {
  return sizeof(RecordHeader) + payload > kXpLine ? 8 : 6;
}

/// `salted` is Superblock::salted().
inline std::uint32_t checksum_of(std::span<const std::byte> record, std::uint32_t salted) {
  return crc32c(record.subspan(sizeof(RecordHeader::crc)), salted);
}

/// Each copy starts with two superblocks. Each change rewrites one and then the other, so that one
/// is always whole, and either is enough.
struct Superblock {
  /// Returns nothing if the bytes are torn, damaged or not a superblock. Throws InputError if they
  /// are of a later format.
  static std::optional<Superblock> read(std::span<const std::byte> bytes, std::string_view name);
  void seal();
  [[nodiscard]] std::uint32_t salted() const { return crc32c(std::as_bytes(std::span(&salt, 1))); }
  [[nodiscard]] Position head() const { return {head_lsn, head_link}; }
  [[nodiscard]] std::size_t ring_offset() const { return format == 1 ? kPage : kRingOffset; }
  [[nodiscard]] std::size_t slot_offset(std::size_t slot) const {
    return slot * (format == 1 ? kXpLine : kPage);
  }

  std::uint64_t magic = kMagic;
  std::uint32_t crc = 0;  ///< This covers all the fields that follow it.
  std::uint32_t format = kFormat;
  std::uint64_t log_id = 0;
  /// This keeps a payload, or an earlier log, from passing for a record.
  std::uint64_t salt = 0;
  std::uint64_t capacity = 0;
  std::uint64_t generation = 0;
  Lsn head_lsn = 0;
  std::uint32_t head_link = 0;
  /// This is the latest epoch that any writer has begun, so that none is used twice.
  std::uint32_t epoch = 0;
  std::uint64_t copy_id = 0;
  Configuration configuration;
  /// The log reached at least this far. A record's `lag` says the same, but is lost with that
  /// record.
  Lsn acknowledged = 0;
  /// This is the latest epoch whose configuration was reported, and so the latest that may have
  /// acknowledged records.
  std::uint32_t reported_epoch = 0;
  Rule rule = Rule::kProgram;
  /// This is the longest Options::lease of any writer since the log was last closed.
  std::uint32_t lease_ms = 0;
  std::array<std::byte, 28> reserved{};
};
static_assert(sizeof(Superblock) == kXpLine);

}  // namespace hetbench::wal
