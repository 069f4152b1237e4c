#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/pmem.hpp>

#include "systems/drtm/store/free_entries.hpp"
#include "systems/drtm/store/hash_index.hpp"
#include "systems/drtm/store/ordered_index.hpp"

namespace hetbench::drtm {

inline constexpr std::size_t kMaxTables = 64;
/// Each worker has this many bytes in which an HTM region leaves its write-ahead record. The first
/// word is the length.
inline constexpr std::size_t kHtmRecordSize = 64 * kKiB;

/// A protocol that reads remote rows without a lock or a lease needs checksums to tell torn ones.
enum class Checksums : std::uint8_t { kNone, kOnHashedRows };

/// Where a table lies, counted from the start of the first table. It is the same on every node, so
/// each can compute the others' addresses.
struct TableLayout {
  [[nodiscard]] std::uint64_t entry_at(EntryId entry) const {
    return entries + std::uint64_t{entry} * stride;
  }
  [[nodiscard]] std::uint64_t handshake_at(EntryId entry) const {
    return entry_at(entry) + offsetof(Entry, handshake);
  }
  [[nodiscard]] std::uint64_t image_at(EntryId entry) const {
    return entry_at(entry) + offsetof(Entry, image);
  }
  [[nodiscard]] std::uint64_t version_at(EntryId entry) const {
    return image_at(entry) + offsetof(Image, version);
  }
  [[nodiscard]] std::uint64_t state_at(EntryId entry) const {
    return states + std::uint64_t{entry} * state_stride;
  }
  [[nodiscard]] std::size_t image_size() const {
    return sizeof(Image) + value_size + (checksummed ? 8 : 0);
  }

  std::uint64_t buckets = 0;
  std::uint64_t entries = 0;
  std::uint64_t states = 0;  ///< This offset is into Store::locks().
  std::size_t main_buckets = 0;
  std::size_t all_buckets = 0;
  std::size_t capacity = 0;
  std::size_t stride = 0;
  std::size_t state_stride = 0;
  std::size_t value_size = 0;  ///< It is rounded up to whole words.
  bool hashed = false;
  bool checksummed = false;
};

/// A node's memory starts with a header and the HTM records. The hashed tables follow, which are
/// all that other nodes can reach, and then the rows of the ordered tables. The indexes are rebuilt
/// from the rows at recovery.
struct Layout {
  /// Throws InputError for a table that cannot be made.
  Layout(const txn::Schema& schema, const Options& options, Checksums checksums);

  std::vector<TableLayout> tables;
  std::uint64_t first_table = 0;
  std::uint64_t shared_size = 0;  ///< The hashed tables take this many bytes.
  std::uint64_t size = 0;
  std::uint64_t locks_size = 0;
  std::uint64_t fingerprint = 0;
};

/// One table's entries and index. Any worker may use it.
class Table {
 public:
  Table(const txn::Table& declared, const TableLayout& planned, std::byte* memory,
        std::byte* states, std::size_t workers, std::uint64_t& high_water);

  [[nodiscard]] Entry& entry(EntryId id) const {
    return *reinterpret_cast<Entry*>(entries_ + id * layout.stride);
  }
  [[nodiscard]] std::uint64_t& state(EntryId id) const {
    return *reinterpret_cast<std::uint64_t*>(states_ + id * layout.state_stride);
  }
  /// No entry above this has ever been taken.
  [[nodiscard]] EntryId high_water() const { return free_entries.high_water(); }

  EntryId find(Key key, IndexVersion& searched) {
    return hash ? hash->find(key, searched) : ordered->find(key, searched);
  }
  EntryId link(Key key, EntryId id, std::vector<IndexVersion>& index_versions) {
    return hash ? hash->link(key, id, index_versions) : ordered->link(key, id, index_versions);
  }
  void unlink(Key key) { hash ? hash->unlink(key) : ordered->unlink(key); }

  const txn::Table& spec;
  const TableLayout layout;
  std::optional<HashIndex> hash;
  std::optional<OrderedIndex> ordered;
  FreeEntries free_entries;

 private:
  std::byte* entries_;
  std::byte* states_;
};

/// What stored tables say of themselves. Each word is stored on its own, so no failure tears it.
struct Provenance {
  static constexpr std::uint64_t kClosed = 1;
  static constexpr std::uint64_t kOpenWithEadr = 2;
  static constexpr std::uint64_t kBootBit = std::uint64_t{1} << 63;

  std::uint64_t logs = 0;  ///< This is a hash of the ids of the workers' logs.
  /// This is kClosed, kOpenWithEadr, or kBootBit with a hash of the boot in which they are open.
  std::uint64_t state = 0;
  /// This is 1 once they have been opened without proof that they were whole.
  std::uint64_t may_be_torn = 0;
  /// This is the sum of the logs' epochs, which every opening raises, so that tables and logs from
  /// different openings are told apart. It is 0 from the start of an opening until its logs are
  /// open too.
  std::uint64_t log_epochs = 0;
};

/// One node's tables.
class Store {
 public:
  /// Without `memory` it is in DRAM, where an ordered table takes pages only as it grows.
  Store(fabric::Fabric& fabric, const txn::Schema& schema, const Options& options,
        Checksums checksums, pmem::Memory* memory);

  /// Marks the memory as holding no tables. Throws InputError if it holds any data, unless the
  /// options allow overwriting it.
  void prepare_for_new_tables(const Options& options);
  /// Loads new tables, which can be recovered only after open(). Throws InputError for a bad row.
  void populate(const std::function<void(const txn::Loader&)>& population);
  /// Throws InputError unless the memory holds these tables.
  void require_populated() const;
  /// Returns nothing for tables of format 1.
  [[nodiscard]] std::optional<Provenance> provenance() const;
  /// Marks tables in persistent memory as open. The mark is durable when this returns, and no row
  /// of tables that were closed may change before.
  void open(const Provenance& provenance);
  /// Call it once the logs are open, and before any call runs. It is durable when this returns.
  void set_log_epochs(std::uint64_t sum);
  /// Takes the rows from the other nodes, flushes them, and only then marks the tables as closed.
  void close();
  [[nodiscard]] bool is_open() const { return stage_ == Stage::kOpen; }
  /// Releases this node's own locks and builds the indexes again. Call it after redoing the logs.
  void rebuild();
  /// Takes the page faults of `times` the growth since populate(). No worker may be running.
  void map_ahead(double times);
  /// Gives a worker enough spare entries for an HTM region.
  void top_up_spares(std::size_t worker) {
    for (const auto& table : tables_) table->free_entries.top_up(worker);
  }

  [[nodiscard]] Table& table(TableId id) { return *tables_[id]; }
  [[nodiscard]] std::size_t tables() const { return tables_.size(); }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] fabric::Region& rows() const { return *rows_; }
  [[nodiscard]] fabric::Region& locks() const { return locks_ ? *locks_ : *rows_; }
  [[nodiscard]] pmem::Memory* memory() const { return memory_; }
  [[nodiscard]] std::span<std::byte> htm_record(std::size_t worker) const;
  /// Returns all that a transaction can change, including the indexes.
  [[nodiscard]] std::vector<std::span<std::byte>> all_memory();

 private:
  enum class Stage : std::uint8_t { kNotOpen, kOpen, kFailedToClose };

  struct Header;
  [[nodiscard]] Header& header() const;
  void persist_word(std::uint64_t& word, std::uint64_t value);
  /// Returns the ends of the ordered tables and their indexes, which may have no pages yet.
  [[nodiscard]] std::vector<std::span<std::byte>> unused() const;

  Layout layout_;
  std::size_t node_;
  pmem::Memory* memory_;
  Stage stage_ = Stage::kNotOpen;
  std::uint64_t opening_ = 0;  ///< open() put this in the header.
  Pages front_in_dram_;
  std::byte* front_ = nullptr;  ///< The header and the HTM records are here.
  std::unique_ptr<fabric::Region> rows_;
  std::unique_ptr<fabric::Region> locks_;
  Pages ordered_rows_;
  std::vector<std::unique_ptr<Table>> tables_;
  std::vector<std::span<std::byte>> unused_when_populated_;
};

}  // namespace hetbench::drtm
