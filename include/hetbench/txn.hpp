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

/// Transactions over tables that are spread over nodes, written once for every protocol.
namespace hetbench::txn {

/// Its top byte is the node that has the row.
using Key = std::uint64_t;
using TableId = std::uint16_t;

inline constexpr int kNodeShift = 56;
inline constexpr std::size_t kMaxNodes = 256;
inline constexpr std::size_t kMaxRow = 4096;

constexpr Key key_on(std::size_t node, std::uint64_t rest) {
  return Key{node} << kNodeShift | rest;
}
constexpr std::size_t node_of(Key key) { return key >> kNodeShift; }

struct Table {
  enum class Kind : std::uint8_t {
    kHashed,   ///< Other nodes can reach its rows.
    kOrdered,  ///< It can be scanned, on its own node alone.
  };

  /// A range of keys that has its own tree, and that can be locked as a whole.
  [[nodiscard]] std::size_t partition_of(Key key) const {
    const std::uint64_t partition = (key % (Key{1} << kNodeShift)) >> partition_shift;
    return partition < partitions ? partition : partitions - 1;
  }

  std::string name;
  Kind kind = Kind::kHashed;
  std::size_t row_size = 8;
  std::size_t capacity = 0;  ///< Rows on each node.
  std::size_t partitions = 1;
  int partition_shift = kNodeShift;
  bool read_only = false;  ///< After loading. Its rows are then read with no concurrency control.
  double occupancy = 0.5;  ///< Of a hashed table's main buckets, at its capacity.
};

struct Row {
  template <class T>
  [[nodiscard]] T& as() const {
    return *static_cast<T*>(data);
  }

  Key key = 0;
  void* data = nullptr;
};

/// What a transaction's body works with. Rows last until the body returns. They may not fit
/// together, and one that is there may come back null, in a run that will not commit; so a body
/// must end on any data, and have no effect but through this and its output.
class Transaction {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// A row type names its table as `kTable`. A type that is only the front of the row reads less.
  template <class T>
  const T* read(Key key) {
    return static_cast<const T*>(read_row(T::kTable, key, sizeof(T)));
  }
  template <class T>
  T* modify(Key key) {
    return static_cast<T*>(modify_row(T::kTable, key));
  }
  /// A zeroed row on this node. If the key is taken, the transaction ends as kExists.
  template <class T>
  T& insert(Key key) {
    return *static_cast<T*>(insert_row(T::kTable, key));
  }

  virtual const void* read_row(TableId table, Key key, std::size_t bytes) = 0;
  virtual void* modify_row(TableId table, Key key) = 0;
  virtual void* insert_row(TableId table, Key key) = 0;
  /// Of a row on this node. False if there is none.
  virtual bool erase(TableId table, Key key) = 0;

  enum class Intent : std::uint8_t { kRead, kModify };
  /// Fills `rows` from the front with those from `first` to `last`, in order, and returns them. It
  /// may leave out the transaction's own inserts.
  virtual std::span<Row> scan(TableId table, Key first, Key last, std::span<Row> rows,
                              Intent intent) = 0;
  /// These rows will be used soon, so their cache misses may overlap.
  virtual void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) = 0;

 protected:
  Transaction() = default;
  ~Transaction() = default;
};

enum class Verdict : std::uint8_t {
  kCommitted,
  kRolledBack,   ///< By the body's own wish.
  kMissing,      ///< A row is not there.
  kExists,       ///< An inserted key is taken.
  kFull,         ///< A table is.
  kUnavailable,  ///< A node that it needs is down. It has had no effect.
  kUnknown,      ///< The node that it was shipped to went down, and may have committed it.
};
inline constexpr std::array<std::string_view, 7> kVerdictNames = {"committed",
                                                                  "rolled back",
                                                                  "a row is missing",
                                                                  "a key is taken",
                                                                  "a table is full",
                                                                  "a node is down",
                                                                  "its node went down meanwhile"};

inline std::string_view to_string(Verdict verdict) {
  return kVerdictNames.at(static_cast<std::size_t>(verdict));
}

/// A procedure with its arguments. It is sent and logged as bytes.
struct Call {
  static constexpr std::uint8_t kNoPrelude = 255;

  template <class T>
  [[nodiscard]] T input() const {
    return front_of<T>(input_words);
  }
  template <class T>
  [[nodiscard]] T output() const {
    return front_of<T>(output_words);
  }
  template <class T>
  void set_input(const T& value) {
    static_assert(sizeof value <= sizeof input_words);
    std::memcpy(input_words.data(), &value, sizeof value);
  }
  template <class T>
  void set_output(const T& value) {
    static_assert(sizeof value <= sizeof output_words);
    std::memcpy(output_words.data(), &value, sizeof value);
  }
  template <class T, class Words>
  static T front_of(const Words& words) {
    static_assert(sizeof(T) <= sizeof words && std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(static_cast<void*>(&value), words.data(), sizeof value);
    return value;
  }

  std::uint8_t procedure = 0;
  std::uint8_t piece = 0;  ///< The first that is still to run.
  /// A read-only procedure that runs first, as a transaction of its own at `prelude_node`, and
  /// leaves its findings in the output. It is how a key that depends on another node's data is
  /// found.
  std::uint8_t prelude = kNoPrelude;
  std::uint8_t prelude_node = 0;
  std::uint32_t unused = 0;
  std::array<std::uint64_t, 20> input_words{};
  std::array<std::uint64_t, 9> output_words{};  ///< A piece sees what those before it left.
};

struct RemoteUse {
  TableId table = 0;
  Key key = 0;
  bool modifies = false;
};

/// For the check of a chopping. Adding to a number that nobody reads commutes with itself.
struct Use {
  enum class Mode : std::uint8_t { kRead, kWrite, kAdd };

  std::string data;  ///< A table, or some of its columns.
  Mode mode = Mode::kRead;
};

struct Piece {
  /// Returns kCommitted to commit.
  Verdict (*run)(Transaction&, Call&) = nullptr;
  /// Optional. Lists the hashed rows that may be on other nodes. If one of those is absent, the
  /// transaction ends as kMissing.
  void (*declare)(const Call&, std::vector<RemoteUse>&) = nullptr;
  std::vector<Use> uses;
  bool may_roll_back = false;
};

/// Its pieces are one transaction, or with chopping one each. Those after the first that writes
/// must not fail.
struct Procedure {
  std::string name;
  std::vector<Piece> pieces;
  bool read_only = false;
};

struct Schema {
  std::vector<Table> tables;
  std::vector<Procedure> procedures;
};

/// Adds one row to a node that is not yet running.
using Loader = std::function<void(TableId, Key, const void* row)>;
/// Visits one table of a node that is at rest; in order of key, if the table is ordered.
using Inspector = std::function<void(TableId, const std::function<void(const Row&)>&)>;

/// Each invariant, by name, as a sum that wraps around. It holds if the sums of all nodes and all
/// terminals add up to zero.
using Balances = std::map<std::string, std::uint64_t>;

/// One thread's source of calls.
class Terminal {
 public:
  Terminal() = default;
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  virtual ~Terminal() = default;

  virtual void next(Call& call) = 0;
  virtual void committed(const Call& call) = 0;
  /// What its committed calls must have done to the tables.
  [[nodiscard]] virtual Balances balances() const = 0;
};

class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  virtual void load(std::size_t node, const Loader& add) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Terminal> terminal(std::size_t node, std::size_t thread,
                                                           std::size_t threads) const = 0;
  [[nodiscard]] virtual Balances audit(std::size_t node, const Inspector& inspect) const = 0;

  Schema schema;
};

/// Throws InputError, naming the pieces at fault, unless the pieces of every procedure can run as
/// transactions of their own without anyone being able to tell (Shasha et al.): no piece may
/// roll back after another has written, and no chain of conflicts may lead from one piece of a call
/// to another.
void require_legal_chopping(std::span<const Procedure> procedures);

/// A version of a row that a transaction saw, and whether it wrote the next.
struct Operation {
  std::uint64_t row = 0;  ///< Node, table and entry.
  std::uint64_t version : 62 = 0;
  std::uint64_t wrote : 1 = 0;
  std::uint64_t starts_transaction : 1 = 0;
};

/// Of committed transactions. Histories can be joined end to end.
using History = std::vector<Operation>;

/// Why no serial order explains the history; absent if one does.
std::optional<std::string> find_anomaly(std::span<const Operation> history);

}  // namespace hetbench::txn
