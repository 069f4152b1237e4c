#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/pmem.hpp>

#include "systems/drtm/store/free_entries.hpp"
#include "systems/drtm/store/hash_index.hpp"
#include "systems/drtm/store/header.hpp"
#include "systems/drtm/store/ordered_index.hpp"

namespace hetbench::drtm {

/// Each worker has this many bytes in which an HTM region leaves its write-ahead record. The first
/// word is the length. The last word is no part of it, and marks the worker's last checkpoint.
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
  /// Returns the length of the start of an image that has all its changes, but for the checksum.
  [[nodiscard]] std::size_t changed_size(std::uint64_t image_version) const {
    return sizeof(Image) + std::min(8 * version::changed_words(image_version), value_size);
  }
  /// Returns the version of an image that replaces the value `before`, whose version is `seen`.
  [[nodiscard]] std::uint64_t next_version(std::uint64_t seen, const std::byte* before,
                                           const Image& after) const {
    const std::size_t least = (changed_size(seen) - sizeof(Image)) / 8;
    const auto* old_words = reinterpret_cast<const Word*>(before);
    const auto* new_words = reinterpret_cast<const Word*>(after.value());
    // The loads are atomic, as is every access to a stored row, since the next writer's lock may be
    // taken by an adapter, and so be outside the C++ memory model.
    std::size_t changed = value_size / 8;
#pragma GCC unroll 4
    for (; changed > least; --changed) {
      if (__atomic_load_n(old_words + changed - 1, __ATOMIC_RELAXED) != new_words[changed - 1])
        break;
    }
    return version::updated(seen, changed);
  }
  /// Gives an image its checksum, if it has one.
  void seal(Image& image) const {
    if (checksummed) image.word_at(value_size) = image.checksum(value_size);
  }
  /// Makes a stored image equal to its successor. Others may be reading it.
  void copy_changes(Image& stored, Image& next) const {
    store_words(&stored, &next, changed_size(next.version));
    if (checksummed) store_words(&stored.word_at(value_size), &next.word_at(value_size), 8);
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

/// One node's tables.
class Store {
 public:
  /// Without `memory` it is in DRAM, where an ordered table takes pages only as it grows.
  Store(fabric::Fabric& fabric, const txn::Schema& schema, const Options& options,
        Checksums checksums, pmem::Memory* memory);

  /// Loads new tables, which can be recovered only after open(). Throws InputError for a bad row.
  void populate(const std::function<void(const txn::Loader&)>& population);

  // These are for tables in persistent memory, and are in persistence.cpp.

  /// Marks the memory as holding no tables. Throws InputError if it holds any data, unless the
  /// options allow overwriting it.
  void prepare_for_new_tables(const Options& options);
  /// Throws InputError unless the memory holds these tables.
  void require_populated() const;
  [[nodiscard]] const StoredHeader& header() const { return *header_; }
  /// Marks the tables as open, in the latest format. The mark is durable when this returns, and no
  /// row of tables that were closed may change before.
  void open(const Opening& opening);
  /// Takes the rows from the other nodes, flushes them, and only then marks the tables as closed.
  void close();
  [[nodiscard]] bool is_open() const { return stage_ == Stage::kOpen; }
  void persist_word(std::uint64_t& word, std::uint64_t value);
  /// Notes that a worker is flushing all that it has logged before an LSN. Returns the parts of the
  /// header that it must flush with those rows.
  std::array<std::span<const std::byte>, 2> mark_checkpoint(std::size_t worker, std::uint64_t lsn);
  /// Returns that LSN, or nothing if the worker has made no checkpoint since an earlier format.
  [[nodiscard]] std::optional<std::uint64_t> last_checkpoint(std::size_t worker) const;
  /// Returns what other nodes know these tables and their logs by.
  [[nodiscard]] std::uint64_t name() const;
  /// Notes whose logs will hold another node's writes to these tables. Throws TornTables if the
  /// tables await the redo of logs which that node no longer has.
  void meet_peer(std::size_t node, std::uint64_t its_name);
  [[nodiscard]] bool has_unlogged_peer() const;

  // These bring the tables back after a crash, and are in repair.cpp.

  /// Stores the start of an image, unless the row has a later version.
  void redo(TableId id, EntryId entry, std::span<const std::byte> image);
  /// Call it after redoing this node's logs. The tables are ready once count_redo() has been called
  /// for `more_logs` further ones.
  void finish_redo(std::size_t more_logs);
  void count_redo();
  [[nodiscard]] bool was_cut() const { return was_cut_; }
  /// No transaction may use the tables while this is true.
  [[nodiscard]] bool awaits_redo() const { return awaits_redo_.load(std::memory_order_acquire); }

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

  [[nodiscard]] std::uint64_t& checkpoint_word(std::size_t worker) const;
  void persist_all() { memory_->persist(memory_->bytes().first(layout_.size)); }
  void enter_latest_format(const Opening& opening);
  /// Releases the locks that nobody will come back for, and builds the indexes again.
  void rebuild();
  /// Returns the ends of the ordered tables and their indexes, which may have no pages yet.
  [[nodiscard]] std::vector<std::span<std::byte>> unused() const;

  Layout layout_;
  std::size_t node_;
  std::size_t workers_;
  pmem::Memory* memory_;
  Stage stage_ = Stage::kNotOpen;
  std::uint64_t opening_ = 0;  ///< open() put this in the header.
  bool was_cut_ = false;
  std::atomic<bool> awaits_redo_ = false;
  std::atomic<std::size_t> logs_to_redo_ = 0;
  std::mutex mutex_;  ///< Workers hold it to redo a row, or to meet a peer.
  Pages front_in_dram_;
  std::byte* front_ = nullptr;  ///< The header and the HTM records are here.
  StoredHeader* header_ = nullptr;
  std::unique_ptr<fabric::Region> rows_;
  std::unique_ptr<fabric::Region> locks_;
  Pages ordered_rows_;
  std::vector<std::unique_ptr<Table>> tables_;
  std::vector<std::span<std::byte>> unused_when_populated_;
};

}  // namespace hetbench::drtm
