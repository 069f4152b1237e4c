#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <hetbench/benchmark.hpp>
#include <hetbench/breakdown.hpp>

namespace hetbench::fabric {
class Fabric;
}

/// Transactions over tables that are spread over several nodes. A workload is written once against
/// Transaction, and runs on any protocol. A protocol implements Protocol, and add_protocol() puts
/// it under TPC-C and SmallBank with their checks and figures.
///
/// Link hetbench::txn, or hetbench::txn_bench for Client and add_protocol(). Unless a comment says
/// otherwise, a function throws nothing of its own, any thread may call it, and one thread at a
/// time may use an object.
namespace hetbench::txn {

/// A row's key. Its top byte is the number of the node that has the row.
using Key = std::uint64_t;
/// A table's position in Schema::tables.
using TableId = std::uint16_t;

/// The number of bits in a key below those of the node.
inline constexpr int kNodeShift = 56;
/// The most nodes that keys can tell apart.
inline constexpr std::size_t kMaxNodes = 256;
/// The most bytes that a row may have.
inline constexpr std::size_t kMaxRow = 4096;

/// Makes the key of a row on `node`. `rest` must fit in kNodeShift bits.
constexpr Key key_on(std::size_t node, std::uint64_t rest) {
  return Key{node} << kNodeShift | rest;
}
/// Returns the node that has the row with this key.
constexpr std::size_t node_of(Key key) { return key >> kNodeShift; }

/// Describes a table, of which every node has a part.
struct Table {
  /// How a table's rows are found.
  enum class Kind : std::uint8_t {
    kHashed,   ///< Rows are found by key, and transactions on other nodes may use them.
    kOrdered,  ///< Rows can also be scanned, but only transactions on their node may use them.
  };

  /// Returns the partition that holds a key. A partition is a range of keys on one node, which a
  /// protocol may give its own tree, or lock as a whole.
  [[nodiscard]] std::size_t partition_of(Key key) const {
    const std::uint64_t partition = (key % (Key{1} << kNodeShift)) >> partition_shift;
    return partition < partitions ? partition : partitions - 1;
  }

  std::string name;                  ///< Error messages call the table by this name.
  Kind kind = Kind::kHashed;         ///< This says whether the table can be scanned.
  std::size_t row_size = 8;          ///< Every row has this many bytes, up to kMaxRow.
  std::size_t capacity = 0;          ///< Each node needs room for this many rows.
  std::size_t partitions = 1;        ///< Each node has this many partitions.
  int partition_shift = kNodeShift;  ///< The bits of a key from this one up choose its partition.
  /// The table never changes after loading, so its rows need no concurrency control.
  bool read_only = false;
  double occupancy = 0.5;  ///< A full hashed table fills this share of its main buckets' slots.
};

/// A row that a scan or an Inspector has found.
struct Row {
  /// Returns the row's bytes as a T.
  template <class T>
  [[nodiscard]] T& as() const {
    return *static_cast<T*>(data);
  }

  Key key = 0;           ///< The row has this key.
  void* data = nullptr;  ///< The row's bytes are here, aligned to 8.
};

/// What a transaction's body reads and writes through. Each protocol implements the virtual
/// functions, and keeps the read set and the write set behind them. The typed functions take a
/// row type that names its table as `kTable`.
///
/// A row stays at its address until the body returns. In an attempt that will not commit, rows may
/// be inconsistent with each other, a row that exists may come back null, and any function may
/// throw to end the attempt. So a body must terminate on any data, let exceptions pass, and have no
/// effect except through this object and its call's output.
class Transaction {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Calls read_row() for the bytes of a T, which may be only the front of the row.
  template <class T>
  const T* read(Key key) {
    return static_cast<const T*>(read_row(T::kTable, key, sizeof(T)));
  }
  /// Calls modify_row() for a T.
  template <class T>
  T* modify(Key key) {
    return static_cast<T*>(modify_row(T::kTable, key));
  }
  /// Calls insert_row() for a T.
  template <class T>
  T& insert(Key key) {
    return *static_cast<T*>(insert_row(T::kTable, key));
  }

  /// Adds a row to the read set, and returns at least its first `bytes`, or null if it is absent.
  virtual const void* read_row(TableId table, Key key, std::size_t bytes) = 0;
  /// Adds a row to the write set, and returns it to be changed, or null if it is absent.
  virtual void* modify_row(TableId table, Key key) = 0;
  /// Adds a row on this node, and returns it zeroed. If the key is taken, the transaction ends as
  /// Verdict::kExists.
  virtual void* insert_row(TableId table, Key key) = 0;
  /// Removes a row on this node, or returns false if it is absent.
  virtual bool erase(TableId table, Key key) = 0;

  /// Whether a row joins the read set or the write set.
  enum class Intent : std::uint8_t { kRead, kModify };
  /// Finds the rows of an ordered table on this node whose keys are from `first` to `last`, both
  /// included. It puts as many as fit into `rows`, in order of key, and returns that part. It may
  /// leave out the transaction's own inserts.
  virtual std::span<Row> scan(TableId table, Key first, Key last, std::span<Row> rows,
                              Intent intent) = 0;
  /// Announces that the first `bytes` of these rows will be used soon, so that their cache misses
  /// can overlap. A protocol may ignore it.
  virtual void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) = 0;

 protected:
  Transaction() = default;
  ~Transaction() = default;
};

/// How a call ended. A conflict is no verdict, since the protocol aborts and tries again.
enum class Verdict : std::uint8_t {
  kCommitted,   ///< All its writes have taken effect.
  kRolledBack,  ///< The body chose to undo its work.
  kMissing,     ///< A row that it needs is absent.
  kExists,      ///< A key that it inserts is taken.
  kFull,        ///< A table that it inserts into is full.
  /// A node that it needs is down, or a row stayed locked for too long. It has had no effect.
  kUnavailable,
  /// The node that it was shipped to may have committed it, or may yet, but cannot tell.
  kUnknown,
  kFailed,      ///< It broke a rule or passed a limit, or its body threw. It has had no effect.
  kIncomplete,  ///< It was chopped, and a piece failed after earlier ones had committed writes.
};

/// Returns a few words for a message, such as "a row is missing".
std::string_view to_string(Verdict verdict);

/// A procedure with its arguments and results. It is sent and logged as plain bytes.
struct Call {
  /// The value of `prelude` in a call that has none.
  static constexpr std::uint8_t kNoPrelude = 255;

  /// Returns a copy of the arguments.
  template <class T>
  [[nodiscard]] T input() const {
    return front_of<T>(input_words);
  }
  /// Returns a copy of the results.
  template <class T>
  [[nodiscard]] T output() const {
    return front_of<T>(output_words);
  }
  /// Stores the arguments, which may take 160 bytes.
  template <class T>
  void set_input(const T& value) {
    static_assert(sizeof value <= sizeof input_words);
    std::memcpy(input_words.data(), &value, sizeof value);
  }
  /// Stores the results, which may take 72 bytes.
  template <class T>
  void set_output(const T& value) {
    static_assert(sizeof value <= sizeof output_words);
    std::memcpy(output_words.data(), &value, sizeof value);
  }

  std::uint8_t procedure = 0;  ///< This is a position in Schema::procedures.
  std::uint8_t piece = 0;      ///< The pieces before this one have committed. It starts at 0.
  /// A read-only procedure that runs first, with the same input, as a transaction of its own on
  /// `prelude_node`. Its output becomes this call's first output. It is the reconnaissance query
  /// that finds a key which depends on another node's data.
  std::uint8_t prelude = kNoPrelude;
  std::uint8_t prelude_node = 0;                ///< The prelude runs on this node.
  std::uint32_t unused = 0;                     ///< This keeps padding out of what is logged.
  std::array<std::uint64_t, 20> input_words{};  ///< These hold the arguments.
  std::array<std::uint64_t, 9> output_words{};  ///< A piece sees what those before it left here.

 private:
  template <class T, class Words>
  static T front_of(const Words& words) {
    static_assert(sizeof(T) <= sizeof words && std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(static_cast<void*>(&value), words.data(), sizeof value);
    return value;
  }
};

/// A member of a piece's read set or write set that may be on another node.
struct RemoteUse {
  TableId table = 0;      ///< The row is in this hashed table.
  Key key = 0;            ///< The row has this key.
  bool modifies = false;  ///< The row is in the write set, and not only in the read set.
};

/// A member of a call's lock set, for protocols that take all locks before the body runs.
struct Lock {
  /// What the lock covers.
  enum class Extent : std::uint8_t {
    kRow,        ///< It covers the key. In an ordered table it covers the key's partition even so.
    kPartition,  ///< It covers every key of the partition that holds the key.
  };

  TableId table = 0;             ///< The key is in this table.
  Key key = 0;                   ///< The key need not have a row.
  bool modifies = false;         ///< The call may also modify, insert or erase, and not only read.
  Extent extent = Extent::kRow;  ///< This says whether it covers more than the key.
};

/// Data that a piece may use in any call. require_legal_chopping() finds conflicts from these.
struct Use {
  /// What the piece does to the data. Two reads commute, and so do two additions.
  enum class Mode : std::uint8_t { kRead, kWrite, kAdd };

  std::string data;         ///< This is any name for a table, or for some of its columns.
  Mode mode = Mode::kRead;  ///< The piece does this to the data.
};

/// A part of a procedure that chopping may run as a transaction of its own.
struct Piece {
  /// This is the body. It returns Verdict::kCommitted to commit.
  Verdict (*run)(Transaction&, Call&) = nullptr;
  /// This lists the rows of the read set and the write set that may be on other nodes, for
  /// protocols that fetch them before the body runs. It may be null if there are none. If a listed
  /// row is absent, the transaction ends as Verdict::kMissing.
  void (*declare)(const Call&, std::vector<RemoteUse>&) = nullptr;
  std::vector<Use> uses;       ///< These are needed only for chopping.
  bool may_roll_back = false;  ///< The body may return Verdict::kRolledBack.
};

/// A stored procedure. Its pieces run in order as one transaction, or with chopping as one each.
/// With chopping, the pieces after the first that writes must not fail.
struct Procedure {
  /// Runs all the pieces in `transaction`, and stops at the first verdict that is not kCommitted.
  /// It throws whatever they throw.
  Verdict run(Transaction& transaction, Call& call) const;

  std::string name;           ///< Error messages call the procedure by this name.
  std::vector<Piece> pieces;  ///< There is at least one.
  bool read_only = false;     ///< The procedure's write set is always empty.
  /// This lists all that a call may use in the tables of the node that runs it, for protocols such
  /// as Calvin. Keys of other nodes and of read-only tables are ignored. If it is null, such a
  /// protocol must run the body an extra time to find them.
  ///
  /// If the keys depend on data, it may read through the Transaction, which holds no locks. That is
  /// a reconnaissance query, and a call that it misleads is tried again. Any other call that uses
  /// a key outside its list ends as Verdict::kFailed.
  void (*declare_locks)(Transaction&, const Call&, std::vector<Lock>&) = nullptr;
};

/// All that a protocol needs to know about a workload. It is the same on every node.
struct Schema {
  std::vector<Table> tables;          ///< A TableId is a position here.
  std::vector<Procedure> procedures;  ///< Call::procedure is a position here.
};

/// Throws InputError, naming the pieces at fault, unless the pieces of every procedure can run as
/// transactions of their own and still be serializable, by the rules of Shasha et al. for
/// transaction chopping. No piece may roll back after another has written, and no chain of
/// conflicts may lead from one piece of a call to another.
void require_legal_chopping(std::span<const Procedure> procedures);

/// Copies one row into a node that is not yet running transactions.
using Loader = std::function<void(TableId, Key, const void* row)>;
/// Visits every row of one table on a node where no transaction is running. It visits an ordered
/// table in order of key.
using Inspector = std::function<void(TableId, const std::function<void(const Row&)>&)>;

/// Maps the name of each invariant to a term of a sum that wraps around. An invariant holds if the
/// terms of all nodes and all terminals add up to zero.
using Balances = std::map<std::string, std::uint64_t>;

/// One thread's source of calls. The word is TPC-C's.
class Terminal {
 public:
  Terminal() = default;
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  virtual ~Terminal() = default;

  /// Overwrites `call` with the next one to run.
  virtual void next(Call& call) = 0;
  /// Takes note of a call that has committed, with its output.
  virtual void committed(const Call& call) = 0;
  /// Returns the negative of what its committed calls must have added to the audit's terms.
  [[nodiscard]] virtual Balances balances() const = 0;
};

/// A schema with its first rows, its calls and its invariants.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// Passes each of a node's first rows to `add`, and throws whatever that throws.
  virtual void load(std::size_t node, const Loader& add) const = 0;
  /// Makes the terminal for one of a node's `threads` threads.
  [[nodiscard]] virtual std::unique_ptr<Terminal> terminal(std::size_t node, std::size_t thread,
                                                           std::size_t threads) const = 0;
  /// Reads a node's tables, and returns its term of each invariant.
  [[nodiscard]] virtual Balances audit(std::size_t node, const Inspector& inspect) const = 0;

  Schema schema;  ///< The derived class's constructor fills this in.
};

/// Keys of one table at which a transaction has found no row.
struct Gap {
  TableId table = 0;  ///< The keys are in this table.
  Key first = 0;      ///< This is the lowest.
  Key last = 0;       ///< This is the highest, which is `first` after a read of one key.
};

/// Appends the gaps that a scan has seen before, between and after the rows that it has `found`.
/// The scan was of `range`, and had `room` for so many rows. If it filled that, it saw nothing
/// after its last row.
void list_gaps(const Gap& range, std::span<const Row> found, std::size_t room,
               std::vector<Gap>& gaps);

/// One entry in the record of a committed transaction. HistoryRecorder makes them.
struct Operation {
  /// What the entry says, and what its `row` and `version` then hold.
  enum Kind : std::uint8_t {
    kRow,      ///< The row is in the read set or the write set.
    kInsert,   ///< The write of the entry before has inserted the key `row` into table `version`.
    kErase,    ///< The write of the entry before has erased the key `row` from table `version`.
    kGapFrom,  ///< A Gap of table `version` starts at the key `row`.
    kGapTo,    ///< The Gap of the entry before ends at the key `row`.
    kClock,    ///< It committed at about the time `row`, which only guides the search for an order.
  };

  std::uint64_t row = 0;  ///< No other row, on any node or in any table, has this number.
  /// The transaction saw this version. Each committed write adds 1 to a row's version.
  std::uint64_t version : 59 = 0;
  std::uint64_t wrote : 1 = 0;               ///< The transaction wrote the next version.
  std::uint64_t starts_transaction : 1 = 0;  ///< This is the transaction's first operation.
  /// This is a Kind. The other fields are described for kRow.
  std::uint64_t kind : 3 = kRow;
};

/// The operations of committed transactions, with those of each transaction together. The order of
/// the transactions does not matter, so histories can be joined end to end.
using History = std::vector<Operation>;

/// Says why no serial order explains the history, or returns nothing if one does. It finds lost
/// updates, reads of versions that were never committed, and cycles of dependencies. From the gaps,
/// inserts and erasures it also finds phantoms: rows that a scan or a read should have found. If
/// its search for an order takes too long, it says that the history proves nothing.
std::optional<std::string> find_anomaly(std::span<const Operation> history);

/// Writes one thread's History, for a protocol that knows its rows by table and key.
class HistoryRecorder {
 public:
  /// Starts the record of a transaction. Call it only for one that is sure to commit, and best
  /// while it still holds its locks.
  void begin_transaction() { is_first_ = true; }
  /// Records a row once for the transaction, with the version that the transaction saw. An insert
  /// and an erasure each modify the row.
  void add(TableId table, Key key, std::uint64_t version, Transaction::Intent intent);
  /// Says that the write which add() has just recorded gave a row to a key that had none.
  void mark_insert(TableId table, Key key);
  /// Says that the write which add() has just recorded removed the key's row.
  void mark_erase(TableId table, Key key);
  /// Records keys at which a scan or a read found no row. It may include the transaction's own
  /// inserts and erasures.
  void add_gap(const Gap& gap);
  /// Returns all that has been recorded.
  [[nodiscard]] const History& history() const { return history_; }

 private:
  void append(const Operation& operation);

  History history_;
  bool is_first_ = true;
};

/// One node's tables in ordinary maps, for trying out a protocol before writing its storage. They
/// are several times slower than tables that are built for speed, and never become full.
///
/// Any number of threads may call the functions at once. Each call is atomic, and the rest of
/// concurrency control is left to the protocol. A function throws std::out_of_range if the schema
/// has no such table.
class PlainTables {
 public:
  /// A copy of what a key holds.
  struct Value {
    std::uint64_t version = 0;     ///< The key has been written this often, erasures included.
    std::vector<std::byte> bytes;  ///< These are empty if the row is absent.
  };

  /// Makes empty tables.
  explicit PlainTables(const Schema& schema);
  ~PlainTables();

  /// Returns a copy of a row.
  [[nodiscard]] Value get(TableId table, Key key) const;
  /// Inserts or overwrites a row, or erases it if `bytes` is empty, and adds 1 to its version. It
  /// throws InputError if `bytes` has any other size than the table's rows.
  void put(TableId table, Key key, std::span<const std::byte> bytes);
  /// Returns the lowest key that has a row and is not below `key`, if there is one.
  [[nodiscard]] std::optional<Key> lower_bound(TableId table, Key key) const;

  /// Returns a function that adds rows to these tables, which must outlive it.
  [[nodiscard]] Loader loader();
  /// Returns a function that visits these tables, which must outlive it.
  [[nodiscard]] Inspector inspector() const;

 private:
  struct Rows;

  std::vector<std::unique_ptr<Rows>> tables_;
};

/// Whether a call used only its own node, or also others.
enum class Scope : std::uint8_t { kLocal, kDistributed };

/// The benchmark's side of one thread: it hands out calls, and counts and times those that end.
/// Use it only within the Protocol::poll() that was given it.
///
/// A call's latency runs from the start of the poll that took it to the end of the poll that
/// finished it, so take a call only when you can start on it.
class Client {
 public:
  /// A call that the protocol is to run.
  struct Request {
    Call call;              ///< The protocol may work on the call in place.
    std::uint64_t tag = 0;  ///< The protocol gives this back to finish().
    PhaseTimer timer;       ///< The protocol may mark the call's phases on this, until finish().
  };
  /// The benchmark's own state.
  struct State;
  /// Only the benchmark makes one.
  explicit Client(State& state) : state_(state) {}

  /// Returns the next call, which lasts until next() is called again. It returns null when the time
  /// is up, when 65,536 calls are in flight, and for the rest of a poll that has finished a call.
  [[nodiscard]] Request* next();
  /// Reports that a call has ended, with its output. Call it once for each call, after any retries.
  /// It throws Error for any verdict but kCommitted and kRolledBack, and if no call is in flight.
  void finish(const Call& call, std::uint64_t tag, Verdict verdict, Scope scope);

 private:
  State& state_;
};

/// What a rank's clients counted in the timed part.
struct Totals {
  std::uint64_t committed = 0;    ///< This many calls committed.
  std::uint64_t rolled_back = 0;  ///< This many calls were rolled back by their own bodies.
};

/// One rank's node under some protocol, loaded and connected, for one case. Each of the rank's
/// threads calls poll() and is_idle() with its own number, all at once. The other functions are
/// called from one thread, while no rank is polling. Whatever a function throws fails the case.
class Protocol {
 public:
  Protocol() = default;
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;
  virtual ~Protocol() = default;

  /// Does one batch of a thread's work. It serves other nodes, takes as many calls from `client` as
  /// it can start, and reports those that have ended. It may return with calls in flight, and is
  /// called until every thread of every rank has finished. While it waits for another node it must
  /// keep serving, since that node may be waiting for this one.
  virtual void poll(std::size_t thread, Client& client) = 0;
  /// Returns false while work remains from calls that have been reported, such as unlocking.
  [[nodiscard]] virtual bool is_idle(std::size_t /*thread*/) const { return true; }

  /// Tells the protocol that the timed part comes next, so that it can clear its own counts. The
  /// timed part will be `scale` times as long as the warm-up was. With warmup=0, `scale` is 0.
  virtual void end_warm_up(double /*scale*/) {}
  /// Adds the protocol's own metrics, checks and notes, and `abort_rate` if it counts aborts.
  virtual void report(const Totals& /*totals*/, Outcome& /*outcome*/) {}

  /// Returns the means for the workload's audit to read this node's rows.
  [[nodiscard]] virtual Inspector inspector() const = 0;
  /// Counts the locks that are held on this node. The check `consistent` requires that none is.
  [[nodiscard]] virtual std::size_t locks_held() const = 0;
  /// Returns what a thread has committed since loading. It is called only with history=true, and
  /// the check `serializable` then requires a transaction for every committed call.
  [[nodiscard]] virtual const History& history(std::size_t thread) const = 0;
};

/// What a Protocol is made from. This object and all that it refers to outlive the protocol.
struct ProtocolSetup {
  Rank& rank;              ///< The node's number is rank.index(), and it has a thread for each CPU.
  fabric::Fabric& fabric;  ///< The case's parameters chose this fabric.
  const Params& params;    ///< These include the protocol's own parameters.
  const Schema& schema;    ///< These are the workload's tables and procedures.
  std::function<void(const Loader&)> load;  ///< This passes the node's first rows to a Loader.
  bool records_history = false;             ///< The case has history=true.
};

/// What one node takes from its host, so that a case which cannot fit is refused before it runs.
struct NodeDemand {
  std::uint64_t memory = 0;  ///< The node needs this many bytes.
  double extra_seconds = 0;  ///< Loading and connecting take about this long.
};

/// Declares a protocol to the benchmarks. Only `name`, `summary` and `make` are required.
struct ProtocolType {
  std::string name;     ///< The parameter `protocol` takes this word, which is in lower case.
  std::string summary;  ///< The help of that parameter says "NAME is SUMMARY".
  /// Only this protocol's cases have these, so a sweep of one repeats no other protocol's case.
  /// Protocols share a parameter by declaring it alike.
  std::vector<Parameter> parameters;
  std::vector<Metric> metrics;        ///< Protocol::report() may set these.
  std::vector<std::string> headline;  ///< Tables show these metrics after the common ones.
  std::vector<Check> checks;          ///< Protocol::report() may set these.
  std::vector<Figure> figures;        ///< These are drawn beside the common ones.
  /// This corrects a case of the protocol, or throws InputError to leave it out.
  std::function<void(Params&)> reconcile;
  /// Without this, a node is taken to need the bytes of its tables' rows at their capacity.
  std::function<NodeDemand(const Params&, const Schema&)> demand;
  /// All ranks call this at once for each case, so it may connect them. It throws Unavailable to
  /// skip the case.
  std::function<std::unique_ptr<Protocol>(const ProtocolSetup&)> make;
  /// The protocol marks these on Client::Request::timer. A call is in the first until it is marked.
  /// If there are none, all its time in the protocol is `time_in_protocol`.
  std::vector<TimedPhase> phases;
};

/// Makes `protocol` a further value of the parameter `protocol` in the catalog's transaction
/// benchmarks, which are drtm/tpcc, drtm/smallbank and drtm/counters. Pointers into the catalog do
/// not survive it. It throws Error, and changes nothing, if the catalog has none of them, if the
/// name is taken, or if a parameter, a metric or a figure contradicts one of the same name.
void add_protocol(Catalog& catalog, const ProtocolType& protocol);

}  // namespace hetbench::txn
