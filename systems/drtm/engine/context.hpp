#pragma once

#include <algorithm>
#include <bitset>
#include <utility>
#include <vector>

#include <hetbench/txn.hpp>

#include "systems/drtm/engine/node_state.hpp"
#include "systems/drtm/sabotage.hpp"

namespace hetbench::drtm {

using sabotage::Step;

/// Whether the writes of an attempt take effect.
enum class Decision : std::uint8_t { kAbort, kCommit };

/// What a transaction does when a row that it wants to lock has a lease that has not expired.
enum class OnLease : std::uint8_t {
  kGiveUp,
  /// It takes the lock, which keeps readers from renewing the lease. It must wait for the lease to
  /// expire before it writes or unlocks the row.
  kLockOver,
};

/// Registered memory into which the words of one remote row are read. The row's image follows it.
struct FetchBuffer {
  [[nodiscard]] Image& image() { return *reinterpret_cast<Image*>(this + 1); }

  // These four lie as they do in an Entry, so that one read can fetch them all.
  std::uint64_t state;
  std::uint64_t handshake;
  Key key;
  std::uint64_t version;
  std::uint64_t entry;  ///< It comes last, since a fetch by RPC returns it just before the image.
};

/// A row of the remote read or write set. With Locking::kLoopback, a local row that is to be locked
/// through the adapter has one too.
struct RemoteRow {
  enum class Hold : std::uint8_t { kNone, kLease, kLock };

  /// Describes a row that is to be locked or unlocked by its entry, and whose key is not needed.
  static RemoteRow at_entry(std::size_t node, TableId table, EntryId entry, FetchBuffer* buffer) {
    return {table, txn::key_on(node, 0), true, entry, buffer};
  }

  [[nodiscard]] std::size_t node() const { return txn::node_of(key); }
  [[nodiscard]] Image& image() const { return fetched->image(); }
  /// Notes the version of the image that was fetched. Returns false if the image is not this row's,
  /// because its cached location was stale.
  bool accept_image() {
    seen = image().version;
    is_stale = image().key != key || !version::is_present(seen);
    return !is_stale;
  }

  TableId table = 0;
  Key key = 0;
  bool modifies = false;  ///< It was declared as part of the write set.
  EntryId entry = 0;      ///< It is 0 until the row has been located.
  FetchBuffer* fetched = nullptr;
  Bucket* bucket = nullptr;
  std::uint32_t next_bucket = 0;
  MissCheck miss;
  Hold hold = Hold::kNone;     ///< It is kLock also while the outcome of a swap is not known.
  bool is_stale = false;       ///< Its cached location was wrong.
  bool is_acquired = false;    ///< It is locked or leased, and was fetched after that.
  bool dirty = false;          ///< The body has changed its image.
  std::uint64_t expected = 0;  ///< The next swap expects this state word.
  std::uint64_t desired = 0;   ///< The swap in flight stores this word; 0 if there is none.
  std::uint64_t seen = 0;      ///< The body saw this version.
  std::size_t before = 0;      ///< The context keeps the value that the body saw at this offset.
};

/// A row of the local read or write set.
struct LocalRow {
  enum class Mode : std::uint8_t { kModify, kInsert, kErase };

  LocalRow(Table& in, TableId number, EntryId row, Mode how)
      : table(&in),
        entry(&in.entry(row)),
        state(&in.state(row)),
        seen(load(entry->image.version)),
        id(row),
        table_id(number),
        mode(how) {}

  Table* table = nullptr;
  Entry* entry = nullptr;
  const std::uint64_t* state = nullptr;
  std::uint64_t seen = 0;
  Image* image = nullptr;  ///< This is the body's copy, or in an HTM region the row itself.
  EntryId id = 0;
  TableId table_id = 0;
  Mode mode = Mode::kModify;
  bool linked = false;  ///< Its key has been inserted into the index.
};

/// One transaction's read and write sets, and the steps that need only this node's CPU. Local rows
/// are buffered, and then locked, validated and installed. In an HTM region they are used in place.
class Context final : public txn::Transaction {
 public:
  static constexpr std::size_t kArenaSize = 192 * kKiB;
  static constexpr std::size_t kMaxRemotes = 64;

  /// The arena is full. Outside the body, lock_write_set() and link_inserts() may throw this.
  class TooLarge : public Error {
   public:
    using Error::Error;
  };

  Context(NodeState& node, std::size_t worker, std::span<std::byte> arena)
      : node_(node), store_(node.store), worker_(worker), arena_(arena) {}
  virtual ~Context() = default;

  /// Begins a transaction that consists of these pieces, and lists their remote rows in key order.
  /// If they cannot be declared, the transaction has none, and its body fails.
  void begin(txn::Call& call, std::span<const txn::Piece> pieces, std::uint64_t own_lock);
  [[nodiscard]] txn::Call& call() const { return *call_; }
  /// Empties the local read and write sets, and frees their buffers.
  void forget_local_rows() {
    read_set.clear();
    write_set.clear();
    used_ = kept_;
  }
  /// Runs the body afresh, on buffered rows. The body is given `view`, which is this context or
  /// passes each operation on to it. If it throws or breaks a rule, the verdict is kFailed. That
  /// too counts only after validation, since a body that saw rows that do not fit together may do
  /// anything.
  Verdict execute(txn::Transaction& view);
  /// Runs the body inside an HTM region, which must abort if it is doomed or does not commit.
  /// `time` is from before the region.
  Verdict execute_in_place(std::uint64_t time);
  /// Returns kFailed, and keeps `what` the procedure did for failure().
  Verdict fail(std::string_view what);
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// Takes back what the attempts have put in the call's output.
  void restore_output() const { call_->output_words = first_output_; }

  const void* read_row(TableId table, Key key, std::size_t bytes) override;
  void* modify_row(TableId table, Key key) override;
  void* insert_row(TableId table, Key key) override;
  bool erase(TableId table, Key key) override;
  std::span<txn::Row> scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                           Intent intent) override;
  void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) override;

  // These are the local steps of a commit, in their order.

  [[nodiscard]] bool locks_by_loopback(const Table& table) const {
    return table.layout.hashed && node_.options.locking == Locking::kLoopback;
  }
  /// Without a `buffer`, it allocates one.
  RemoteRow& add_loopback_row(TableId table, EntryId id, FetchBuffer* buffer = nullptr);
  /// Tries once to lock a local row, and returns whether it has. If the row has a lease that has
  /// not expired, it sets `blocked_until`.
  bool lock_by_cpu(Table& table, EntryId id, OnLease on_lease);
  /// Locks the rows that the CPU may lock, and adds the others to `loopback_rows`.
  bool lock_write_set();
  /// Puts the inserted keys into their indexes. Their entries are locked and still absent.
  Verdict link_inserts();
  /// Returns whether no local row, and no part of an index that was searched, has changed.
  [[nodiscard]] bool validate();
  /// Gives each written image its next version, and its checksum.
  void stamp_versions();
  /// Copies the local write set into the tables.
  void install();
  void unlink_inserts();
  void record(txn::HistoryRecorder& history) const;
  void unlock_by_cpu();
  /// Frees the entries of a commit's erases or an abort's inserts. They must be unlocked by then.
  void recycle_entries(Decision decision);

  [[nodiscard]] bool has_writes() const {
    return !write_set.empty() || std::ranges::any_of(remote_rows, &RemoteRow::dirty);
  }
  [[nodiscard]] bool uses_network() const { return !remote_rows.empty() || !loopback_rows.empty(); }
  /// Tells a test how far the transaction has come. In the product it does nothing.
  void reach([[maybe_unused]] Step step) const {
    if constexpr (sabotage::kEnabled) {
      if (sabotage::hooks.at_step) sabotage::hooks.at_step(node_.options.node, worker_, step);
    }
  }

  std::uint64_t lock = 0;  ///< The state word of each row that it has locked has this value.
  std::vector<RemoteRow> remote_rows;
  std::vector<RemoteRow> loopback_rows;
  std::vector<LocalRow> read_set;
  std::vector<LocalRow> write_set;
  bool doomed = false;              ///< The body met a row that was locked or changing.
  std::uint64_t blocked_until = 0;  ///< A lease that was in the way ends at this time.
  bool holds_gap_lock = false;      ///< It adds the partitions that it searches to the gap lock.

 private:
  struct Announced {
    TableId table;
    Key key;
    std::size_t bytes;
  };
  /// Says where an announced row was found. `tag` is the low bits of its key.
  struct Hint {
    EntryId entry = 0;
    TableId table = 0;
    std::uint16_t tag = 0;
  };

  void* allocate(std::size_t bytes) {
    bytes = round_up(bytes, 8);
    if (bytes > arena_.size() - used_) [[unlikely]] {
      throw TooLarge("its rows exceed the {} KiB that a transaction may have; split it",
                     arena_.size() / kKiB);
    }
    return arena_.data() + std::exchange(used_, used_ + bytes);
  }
  [[nodiscard]] bool is_free_or_mine(const LocalRow& row) const {
    const std::uint64_t own = load(row.entry->handshake);
    const std::uint64_t word = load(*row.state);
    return own == lock || (own == 0 && (!state::is_lock(word) || word == lock));
  }
  [[nodiscard]] bool is_local(Key key) const { return txn::node_of(key) == node_.options.node; }
  static std::size_t filter_bit(TableId table, Key key) {
    return (key + table) * 0x9e3779b97f4a7c15 >> 54;
  }

  Table& table_at(TableId id) {
    if (id >= table_count_) [[unlikely]] {
      throw Error("there is no table {}", id);
    }
    return store_.table(id);
  }

  void declare_remote_rows();
  void fail_with_exception();
  void lock_gaps(TableId table, Key first, Key last);
  [[nodiscard]] bool is_kept_out_by_gap_lock() const;
  void prefetch_rows();
  void* remote_row(TableId table, Key key, Intent intent);
  LocalRow* own_write(TableId table, Key key);
  EntryId look_up(TableId table, Key key);
  /// Adds a row to the read or write set. Returns null if the row is locked or has changed.
  Image* take(TableId table, EntryId id, Key key, std::size_t bytes, Intent intent);
  Image* take_in_place(LocalRow& row, Key key, Intent intent);
  void* insert_in_place(LocalRow& row, Key key);
  void* refuse(std::string_view what);
  Verdict run_body(txn::Transaction& view);

  NodeState& node_;
  Store& store_;
  std::size_t table_count_ = store_.tables();
  std::size_t worker_;
  std::span<std::byte> arena_;
  std::size_t used_ = 0;
  std::size_t kept_ = 0;  ///< The remote rows take this much of the arena.
  txn::Call* call_ = nullptr;
  decltype(txn::Call::output_words) first_output_{};
  std::span<const txn::Piece> pieces_;
  Verdict verdict_ = Verdict::kCommitted;
  Verdict first_verdict_ = Verdict::kCommitted;  ///< It is kFailed if begin() has failed.
  std::string failure_;
  bool in_place_ = false;
  std::uint64_t time_before_htm_ = 0;
  std::bitset<1024> maybe_written_;  ///< This filter spares most searches of the write set.
  std::vector<IndexVersion> index_versions_;
  std::vector<std::uint64_t*> locked_words_;
  std::vector<txn::RemoteUse> uses_;
  std::vector<std::byte> values_before_;  ///< The remote rows that the body changes had these.
  std::vector<OrderedIndex::Hit> hits_;
  std::vector<txn::Gap> gaps_;  ///< They are kept only for the history.
  std::vector<Announced> announced_;
  std::array<Hint, 512> hints_;
};

}  // namespace hetbench::drtm
