#pragma once

#include <algorithm>
#include <bitset>
#include <utility>
#include <vector>

#include <hetbench/txn.hpp>

#include "systems/drtm/engine/shared.hpp"

namespace hetbench::drtm {

/// Registered room for what is asked about a row. Its image follows, and then a bucket.
struct Answers {
  [[nodiscard]] Image& image() { return *reinterpret_cast<Image*>(this + 1); }

  // As in an entry, so that one read can fetch them all.
  std::uint64_t state;
  std::uint64_t handshake;
  Key key;
  std::uint64_t version;
  std::uint64_t entry;  ///< Last, since a fetch by RPC brings it with the image.
};

/// A row that is reached through the adapter: another node's, or one of this node's to lock.
struct Claim {
  enum class Hold : std::uint8_t { kNone, kLease, kLock };

  [[nodiscard]] std::size_t node() const { return txn::node_of(key); }
  [[nodiscard]] Image& image() const { return answers->image(); }

  TableId table = 0;
  Key key = 0;
  bool modifies = false;
  EntryId entry = 0;
  Answers* answers = nullptr;
  Bucket* bucket = nullptr;
  std::uint32_t next_bucket = 0;
  Hold hold = Hold::kNone;  ///< kLock also while that is not known.
  bool is_stale = false;    ///< Its cached place was wrong.
  bool is_current = false;  ///< Its image was read under the hold.
  bool dirty = false;
  std::uint64_t expected = 0;
  std::uint64_t desired = 0;
  std::uint64_t seen = 0;  ///< The version.
};

/// A row of this node that the body has used.
struct Access {
  enum class Mode : std::uint8_t { kModify, kInsert, kErase };

  Access(Table& in, TableId number, EntryId row, Mode how)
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
  Image* image = nullptr;  ///< Of a write: what it is to become.
  EntryId id = 0;
  TableId table_id = 0;
  Mode mode = Mode::kModify;
  bool linked = false;
};

/// What calvin must lock for an access.
struct Footprint {
  TableId table = 0;
  Key key = 0;
  bool writes = false;
};

/// Entries that one worker has set aside for inserts.
class Spares {
 public:
  explicit Spares(std::size_t tables) : entries_(tables) {}

  /// 0 if the table is full.
  EntryId take(Table& table, TableId id, bool may_refill);
  void give(Table& table, TableId id, EntryId entry);
  /// For the tables that it has inserted into, since a region cannot refill.
  void top_up(Store& store);

 private:
  static constexpr std::size_t kBatch = 64;

  std::vector<std::vector<EntryId>> entries_;
  std::bitset<kMaxTables> in_use_;
};

/// One transaction's rows, and its local steps. Rows are buffered, and then locked, validated and
/// installed; inside an RTM region they are used in place instead.
class Context final : public txn::Transaction {
 public:
  static constexpr std::size_t kArenaSize = 192 * kKiB;
  static constexpr std::size_t kMaxRemotes = 64;

  Context(Shared& shared, Spares& spares, std::size_t worker, std::span<std::byte> arena)
      : shared_(shared), store_(shared.store), spares_(spares), worker_(worker), arena_(arena) {}
  virtual ~Context() = default;

  /// Starts on pieces of a call, and lists their remote rows in order.
  void begin(txn::Call& call, std::span<const txn::Piece> pieces, std::uint64_t lock);
  /// Frees the room of the last run's rows.
  void forget_rows() {
    reads.clear();
    writes.clear();
    used_ = kept_;
  }
  /// Runs the body afresh.
  Verdict execute();

  const void* read_row(TableId table, Key key, std::size_t bytes) override;
  void* modify_row(TableId table, Key key) override;
  void* insert_row(TableId table, Key key) override;
  bool erase(TableId table, Key key) override;
  std::span<txn::Row> scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                           Intent intent) override;
  void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) override;

  // The steps of a commit, in local_commit.cpp.
  [[nodiscard]] bool locks_by_adapter(const Table& table) const {
    return table.layout.hashed && shared_.options.locking == Locking::kLoopback;
  }
  /// Without waiting, unless it `outwaits` a lease: it is then locked, and `blocked_until` is set.
  bool lock_by_cpu(Table& table, EntryId id, bool outwaits);
  /// Locks what the CPU may, and adds the rest to `own_claims`.
  bool lock_writes();
  /// Makes the inserted keys known, with their entries locked.
  Verdict link_inserts();
  [[nodiscard]] bool validate();
  /// Gives each written image its version.
  void seal();
  void install();
  /// Undoes link_inserts().
  void abandon();
  void unlock_by_cpu();
  /// Once all is unlocked.
  void recycle_entries(bool committed);
  void record(txn::History& history) const;
  [[nodiscard]] bool has_writes() const {
    return !writes.empty() || std::ranges::any_of(remotes, &Claim::dirty);
  }

  // In region.cpp.
  /// The body, in place. Unless it is to commit and is not doomed, the region must abort.
  Verdict execute_in_place(std::uint64_t time);

  Claim& add_own_claim(TableId table, EntryId id);
  void note(Step step) const {
    if (shared_.options.hooks.at_step) [[unlikely]] {
      shared_.options.hooks.at_step(worker_, step);
    }
  }

  std::uint64_t lock = 0;
  std::vector<Claim> remotes;
  std::vector<Claim> own_claims;
  std::vector<Access> reads;
  std::vector<Access> writes;
  std::optional<std::vector<Footprint>> footprint;  ///< Kept only if it is set.
  bool doomed = false;                              ///< It met a row that was locked or changing.
  std::string misuse;                               ///< What the body did that it may not.
  std::uint64_t blocked_until = 0;                  ///< The end of a lease that was in the way.

 private:
  struct Announced {
    const Table* table;
    Key key;
    std::size_t bytes;
  };

  void* allocate(std::size_t bytes) {
    bytes = round_up(bytes, 8);
    if (bytes > arena_.size() - used_) [[unlikely]] {
      throw Error("a transaction's rows exceed {} bytes; split it", kArenaSize);
    }
    return arena_.data() + std::exchange(used_, used_ + bytes);
  }
  [[nodiscard]] bool is_free_or_mine(const Access& access) const {
    const std::uint64_t own = load(access.entry->handshake);
    const std::uint64_t word = load(*access.state);
    return own == lock || (own == 0 && (!state::is_lock(word) || word == lock));
  }
  [[nodiscard]] bool is_local(Key key) const { return txn::node_of(key) == shared_.options.node; }
  static std::size_t filter_bit(TableId table, Key key) {
    return (key + table) * 0x9e3779b97f4a7c15 >> 54;
  }

  void prefetch_rows();
  void* remote_row(TableId table, Key key, bool modifies);
  Access* own_write(TableId table, Key key);
  EntryId look_up(TableId table, Key key, bool will_write);
  /// Null if the row is locked or has changed.
  Image* take(TableId table, EntryId id, Key key, std::size_t bytes, bool modifies);
  Image* take_in_place(Access& access, Key key, bool modifies);
  void* insert_in_place(Access& access, Key key);
  void* refuse(std::string what);
  Verdict run_pieces();

  Shared& shared_;
  Store& store_;
  Spares& spares_;
  std::size_t worker_;
  std::span<std::byte> arena_;
  std::size_t used_ = 0;
  std::size_t kept_ = 0;  ///< What the remote rows take.
  txn::Call* call_ = nullptr;
  decltype(txn::Call::output_words) first_output_{};
  std::span<const txn::Piece> pieces_;
  Verdict verdict_ = Verdict::kCommitted;
  bool in_place_ = false;
  std::uint64_t region_time_ = 0;
  std::bitset<1024> maybe_written_;
  std::vector<Witness> witnesses_;
  std::vector<std::uint64_t*> locked_words_;
  std::vector<txn::RemoteUse> uses_;
  std::vector<OrderedIndex::Hit> hits_;
  std::vector<Announced> announced_;
};

}  // namespace hetbench::drtm
