#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include <hetbench/octopus.hpp>

/// A pool holds a superblock, a table of slots, and then blocks of file data.
namespace hetbench::octopus {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

inline constexpr std::uint64_t kMagic = 0x7375706f74636f68;  // "hoctopus"
inline constexpr std::uint64_t kFormatVersion = 1;
inline constexpr std::size_t kBlock = 4096;
inline constexpr std::size_t kMaxExtents = 94;

struct Superblock {
  std::uint64_t magic = 0;  ///< It is written last, so that an unfinished pool has none.
  std::uint64_t version = 0;
  std::uint64_t slots = 0;
  std::uint64_t blocks = 0;
  std::uint64_t server = 0;
  std::uint64_t servers = 0;
  std::uint64_t checksum = 0;
};

struct Extent {
  std::uint32_t first = 0;
  std::uint32_t blocks = 0;

  [[nodiscard]] std::uint64_t end() const { return std::uint64_t{first} + blocks; }
};

struct Path {
  /// Throws Refused unless `text` fits.
  static Path of(std::string_view text);
  [[nodiscard]] std::string_view text() const { return {letters.data(), length}; }

  std::uint8_t length = 0;
  std::array<char, kMaxPath> letters{};
};

struct Inode {
  [[nodiscard]] std::span<const Extent> used() const { return {extents.data(), extent_count}; }
  [[nodiscard]] std::uint64_t blocks() const;

  std::uint64_t size = 0;
  std::uint64_t extent_count = 0;
  Path path;
  std::array<Extent, kMaxExtents> extents{};
};

/// An inode is too large to change atomically. So the new one goes to the copy that is not in use,
/// and only when that is durable does one word, the seal, switch to it.
struct Slot {
  enum class Holds : std::uint8_t { kFirstCopy, kSecondCopy, kNothing };

  [[nodiscard]] Holds holds() const { return static_cast<Holds>(seal % 4); }
  /// A seal holds the choice of copy in its low two bits. The rest is a checksum of the choice, the
  /// slot's place and the chosen copy. A free slot has a seal too, so that a wiped one is not taken
  /// for free.
  [[nodiscard]] std::uint64_t seal_for(Holds choice, std::size_t index) const;

  std::uint64_t seal = 0;
  std::array<std::uint64_t, 7> unused{};
  std::array<Inode, 2> copies;
};
static_assert(sizeof(Slot) == 64 + 2 * 1024 && std::has_unique_object_representations_v<Slot>);

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Returns the offset at which the blocks start.
std::size_t metadata_size(std::size_t slots);
std::span<Slot> slots_in(const pmem::Memory& memory, std::size_t slots);

/// Throws InputError if the memory holds no pool of this version, and Damaged if the checksum
/// fails.
Superblock read_superblock(const pmem::Memory& memory);

/// Writes the word durably with a single store, so that no failure tears it.
void persist_word(pmem::Memory& memory, std::uint64_t& word, std::uint64_t value);

}  // namespace hetbench::octopus
