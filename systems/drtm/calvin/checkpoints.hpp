#pragma once

#include <vector>

#include <hetbench/log.hpp>

#include "systems/drtm/calvin/peer.hpp"

namespace hetbench::drtm::calvin {

/// Two copies of a node's tables, each as they were between two calls. Calls can be replayed only
/// on such a copy, so the tables in use are in DRAM. A checkpoint brings the older copy up to date,
/// and then one word makes it the newer. docs/internals/drtm-formats.md gives the bytes.
class Checkpoints {
 public:
  /// Says which log the checkpoints belong to, and which procedures its calls name.
  struct Owner {
    std::uint64_t log_id = 0;
    std::uint64_t log_epoch = 0;
    std::uint64_t procedures = 0;
  };

  /// Throws InputError if the memory is too small.
  Checkpoints(NodeState& node_state, pmem::Memory& memory);
  static std::size_t size_for(const Layout& layout, std::size_t nodes);

  /// Throws InputError if the memory holds any data, unless the options allow overwriting it.
  void require_blank() const;
  /// Writes both copies of tables that have just been loaded.
  void create(const Owner& owner, wal::Position start, std::span<const Ledger> ledgers);
  /// Throws InputError unless the memory holds checkpoints of these tables.
  [[nodiscard]] Owner stored_owner() const;
  /// Returns the place in the log that the newer copy includes everything before.
  [[nodiscard]] wal::Position position() const;
  /// Fills the node's empty tables from the newer copy.
  void load(std::span<Ledger> ledgers);
  /// Takes the memory over. A node that had it before can write no more checkpoints.
  void open(const Owner& owner);

  /// Any worker may call it, for a row that it has locked.
  void mark_changed(TableId table, EntryId entry) { changed_[table][entry] = kBothCopies; }
  /// Writes a checkpoint, which is durable when this returns. No call may be changing a row.
  void write(wal::Position position, std::span<const Ledger> ledgers);

 private:
  static constexpr std::uint8_t kBothCopies = 0b11;

  struct Header;
  struct CopyHeader;
  struct StoredLedger;

  static std::size_t offset_of_rows(std::size_t nodes);
  static std::size_t copy_size(const Layout& layout, std::size_t nodes);
  [[nodiscard]] Header& header() const;
  [[nodiscard]] CopyHeader& copy_header(std::uint64_t copy) const;
  [[nodiscard]] StoredLedger& stored_ledger(std::uint64_t copy, std::size_t node) const;
  [[nodiscard]] std::byte* image_in(std::uint64_t copy, TableId table, EntryId entry) const;
  void write_copy(std::uint64_t copy, wal::Position position, std::span<const Ledger> ledgers);
  void write_changed_rows(std::uint64_t copy, TableId id);
  void persist_word(std::uint64_t& word, std::uint64_t value);
  [[nodiscard]] std::uint64_t fingerprint() const;

  NodeState& node_;
  pmem::Memory& memory_;
  std::size_t copy_size_;
  std::vector<std::size_t> table_offsets_;
  /// Each entry has a bit for each copy that lacks its last change.
  std::vector<std::vector<std::uint8_t>> changed_;
  /// Each copy has every table's entries up to this one, apart from those changes. It is 0 after
  /// load(), which gives the rows other entries.
  std::array<std::array<EntryId, kMaxTables>, 2> copied_up_to_{};
  std::vector<std::span<const std::byte>> written_;
  std::uint64_t opening_ = 0;
};

}  // namespace hetbench::drtm::calvin
