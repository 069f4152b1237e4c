#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/error.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/txn.hpp>

/// DrTM runs strictly serializable transactions over several nodes. Two rivals, OCC and Calvin, run
/// on the same tables and fabric. Link `hetbench::drtm`. The manual is docs/systems/drtm.md.
namespace hetbench::drtm {

using txn::Key;
using txn::TableId;
using txn::Verdict;

/// The concurrency control that a node runs.
enum class Protocol : std::uint8_t {
  kDrtm,    ///< Remote rows are locked or leased first, and the transaction then runs locally.
  kOcc,     ///< Rows are read without locks and validated at commit, as in DrTM+H.
  kCalvin,  ///< The nodes agree on an order of calls, and grant locks in that order.
};
/// These are the words of the parameter `protocol`, in the order of the enumerators.
inline constexpr std::array<std::string_view, 3> kProtocolNames = {"drtm", "occ", "calvin"};

/// How a node locks its own rows. Other nodes lock them through its adapter, whose atomics often do
/// not exclude the CPU's.
enum class Locking : std::uint8_t {
  kAuto,       ///< The node takes kCpu where that is safe, and kLoopback elsewhere.
  kCpu,        ///< The CPU swaps the state word. The fabric must have global atomics.
  kLoopback,   ///< The node swaps the state word through its own adapter.
  kHandshake,  ///< The CPU locks a second word, which other nodes read after taking the first.
};
/// These are the words of the parameter `locking`, in the order of the enumerators.
inline constexpr std::array<std::string_view, 4> kLockingNames = {"auto", "cpu", "loopback",
                                                                  "handshake"};

/// How a row on another node is reached.
enum class Via : std::uint8_t {
  kOneSided,  ///< The adapter of the row's node does the work.
  kRpc,       ///< A worker of the row's node does the work when it is polled.
  kHybrid,    ///< A read is one-sided if the row's location is cached, and an RPC otherwise.
};
/// These are the words of the parameter `read_by` and its like, in the order of the enumerators.
inline constexpr std::array<std::string_view, 3> kViaNames = {"one_sided", "rpc", "hybrid"};

/// How each phase of Protocol::kOcc reaches remote rows. Only `read` may be Via::kHybrid.
struct Phases {
  Via read = Via::kHybrid;        ///< This phase fetches the rows before the body runs.
  Via lock = Via::kOneSided;      ///< This phase locks the write set.
  Via validate = Via::kOneSided;  ///< This phase checks that the read set has not changed.
  Via commit = Via::kOneSided;    ///< This phase writes the changed rows back.
};

/// How a node stores its own committed rows. Any but kPlain needs Durability::memory, and excludes
/// RTM. They exist to time the hints for persistent memory, and do not change Node::survives().
enum class WriteBack : std::uint8_t {
  kPlain,     ///< Rows are stored, and not flushed.
  kFlushed,   ///< Rows are stored, and then flushed.
  kStreamed,  ///< Rows are written by pmem::Memory::copy(), which may bypass the caches.
};

/// A node has at most this many workers.
inline constexpr std::size_t kMaxWorkers = 1024;
/// No lease is longer than this many seconds.
inline constexpr double kLongestLease = 0.05;
/// Each copy of a worker's log needs at least this many bytes.
inline constexpr std::size_t kLeastLog = std::size_t{1} << 20;

/// The settings of one node. Give all nodes the same, except for `node` and `skew`. To recover a
/// node, give the `node`, `nodes`, `workers` and `protocol` that it was created with. All times are
/// in seconds.
struct Options {
  /// This node's number counts from 0. It is the top byte of the keys of its rows.
  std::size_t node = 0;
  /// There are this many nodes, up to txn::kMaxNodes.
  std::size_t nodes = 1;
  /// Each node has this many workers, and each worker needs a thread to poll it.
  std::size_t workers = 1;
  /// A worker has up to this many calls in flight: at most 256, or 65,536 with Protocol::kCalvin.
  std::size_t depth = 8;
  /// The nodes run this protocol.
  Protocol protocol = Protocol::kDrtm;
  /// If true, DrTM runs each body in an HTM region, which needs a CPU with Intel's RTM. If false,
  /// it buffers, locks and validates the local rows in software.
  bool rtm = false;
  /// The node locks its own rows in this way.
  Locking locking = Locking::kAuto;
  /// Protocol::kOcc reaches remote rows in these ways.
  Phases phases;
  /// If true, each piece of a procedure commits as a transaction of its own. The schema's chopping
  /// must then be legal, and the protocol must not be Protocol::kCalvin.
  bool chopping = false;

  /// If false, DrTM locks the remote rows that it only reads, instead of leasing them.
  bool leases = true;
  /// A lease is this long at first. It doubles whenever one lapses, up to kLongestLease.
  double lease = 400e-6;
  /// Leave this true if the nodes may be on different hosts. Leases are then taken only while the
  /// nodes' clocks are measured to agree within twice `skew_allowance`, which the first worker of
  /// each node must be polled for. If false, all nodes must be on one host, and share its clock.
  bool separate_clocks = true;
  /// A reader stops relying on a lease this long before its end, and a writer waits this long
  /// after it.
  double skew_allowance = 200e-6;
  /// This is added to the node's clock, for experiments on skew. It needs `separate_clocks`.
  double skew = 0;

  /// The node's workers share a cache of other nodes' hash buckets that has this many bytes.
  std::size_t location_cache = 1 << 20;
  /// Protocol::kCalvin holds a batch open for at most this long.
  double epoch = 10e-3;
  /// The node stores its own committed rows in this way.
  WriteBack write_back = WriteBack::kPlain;
  /// If true, the state words of hashed rows are in DRAM, apart from the rows. Such a node cannot
  /// be recovered.
  bool locks_in_dram = false;
  /// If true, each worker records the versions that its transactions read and write, for
  /// Worker::history(). The record grows without limit.
  bool history = false;
  /// If true, Node::create() may destroy what its memory and logs hold.
  bool overwrite = false;
  /// If true, Node::recover() opens tables that it would refuse as torn, so that their rows can be
  /// copied out. After a power cut the node then does without the other nodes' logs.
  bool accept_torn_tables = false;
  /// A call that has waited this long for other transactions' rows ends as kUnavailable. A node
  /// that has not answered for half as long counts as down, until it answers.
  double timeout = 10;
  /// If set, a worker calls this in each poll and while it waits for its log. A thread that keeps a
  /// wal::Replica of another node's log polls it here, so that two nodes never wait for each other.
  std::function<void(std::size_t worker)> serve;
};

/// What one worker has done. A transaction is a call or, with chopping, one piece of a call.
struct Stats {
  /// Adds another worker's counts to these.
  Stats& operator+=(const Stats& more);

  std::uint64_t attempts = 0;      ///< Transactions were tried this often, in HTM or in software.
  std::uint64_t aborts = 0;        ///< This many attempts had to be repeated.
  std::uint64_t fallbacks = 0;     ///< This many transactions left HTM or ran the fallback handler.
  std::uint64_t remote_reads = 0;  ///< DrTM's start phase took this many rows only to read.
  std::uint64_t leased_reads = 0;  ///< This many of those rows were leased, and not locked.
  std::uint64_t lapsed_leases = 0;     ///< This many attempts outlasted one of their leases.
  std::uint64_t blocked_by_lease = 0;  ///< This many attempts met another transaction's lease.
  std::uint64_t lookups = 0;           ///< This many remote rows had to be located.
  std::uint64_t bucket_reads = 0;      ///< Locating them took this many reads or RPCs.
  std::uint64_t round_trips = 0;       ///< Calls waited for this many, not counting the log's.
  std::uint64_t logged_bytes = 0;      ///< The records that were logged had this many bytes.
  std::uint64_t checkpoints = 0;  ///< The worker flushed its rows and truncated its log this often.
  std::uint64_t htm_attempts = 0;         ///< This many HTM regions were begun.
  std::uint64_t htm_commits = 0;          ///< This many HTM regions committed.
  std::uint64_t htm_conflict_aborts = 0;  ///< This many HTM regions met a conflicting access.
  std::uint64_t htm_capacity_aborts = 0;  ///< This many HTM regions overflowed the cache.
  /// Protocol::kCalvin read rows without locks this often, to predict a call's lock set.
  std::uint64_t reconnaissances = 0;
};

/// Node::recover() throws this if the tables may hold parts of transactions, or lack some that were
/// acknowledged. Neither the tables nor the logs have been changed.
class TornTables : public InputError {
 public:
  using InputError::InputError;
};

/// How a call has ended.
struct Result {
  std::uint64_t tag = 0;                  ///< This is what Worker::start() was given.
  Verdict verdict = Verdict::kCommitted;  ///< This says whether it committed, or why not.
  bool distributed = false;               ///< This is true if the call involved another node.
  txn::Call call;                         ///< This is the call, with its output.
  /// If this is not 0, Worker::explain() can say more than the verdict does.
  std::uint32_t reason = 0;
};

/// Bounds on the difference between two nodes' clocks, as round trips can tell it.
struct Skew {
  double at_least = 0;  ///< The clocks differ by at least this many seconds.
  double at_most = 0;   ///< The clocks differ by at most this many seconds.
};

class Engine;
struct NodeState;

/// One thread's part of a node. It runs calls, and serves the worker of the same number on every
/// other node, so keep polling it while any of those is at work. One thread at a time may use a
/// worker. A method throws only what its comment says, and std::out_of_range for the number of a
/// node that does not exist.
class Worker {
 public:
  /// Only Node makes workers. Get one from Node::worker().
  explicit Worker(std::unique_ptr<Engine> engine);
  ~Worker();

  /// Returns the bytes that the worker of the same number on `node` must give to its connect().
  /// Each node gets an address of its own. Throws Error if the fabric cannot make an endpoint.
  [[nodiscard]] fabric::Address address(std::size_t node) const;
  /// Connects to the worker of the same number on `node`, given what its address() returned for
  /// this node. Connect every node, this one included, and start no call until the other ends have
  /// connected too. `name` stands for that node in messages. Throws InputError if that node has
  /// another number, schema or protocol options, and Error if the fabric cannot reach it. Throws
  /// TornTables if this node has lost power, and that one no longer has the logs that it had.
  void connect(std::size_t node, const fabric::Address& address, const std::string& name);
  /// Drops the connection to a node, so that its worker can no longer touch this node. After a
  /// node has crashed, call this before it recovers, and then exchange new addresses with it.
  /// Throws Timeout if that node is stopped in the middle of an access, and Unavailable if the
  /// fabric lacks `reset_fences`. Then make sure that its process has ended, and waive the fencing.
  void disconnect(std::size_t node, fabric::Fencing fencing = fabric::Fencing::kRequired);
  /// Returns false if the connection to a node has failed, or has not been made. Both workers must
  /// then disconnect, and connect with new addresses.
  [[nodiscard]] bool is_connected(std::size_t node) const;
  /// Returns why a node counts as down, or an empty string if it is up. One that is still connected
  /// has only stopped answering, and is up again once it answers.
  [[nodiscard]] const std::string& trouble_with(std::size_t node) const;
  /// Counts the rows that this worker may have to write back or unlock once that node is up.
  [[nodiscard]] std::size_t unsettled_rows(std::size_t node) const;

  /// Queues a call, whose result a later poll() returns with `tag`. The call runs on this node, or
  /// is shipped to `home`, which is how a row is inserted into or erased from another node. Throws
  /// Error if room() is 0, and InputError if the call names a procedure or a node that does not
  /// exist, or a prelude that is not read-only. The call's phases are marked on `timer`.
  void start(const txn::Call& call, std::uint64_t tag, std::optional<std::size_t> home = {},
             PhaseTimer timer = {});
  /// Advances this worker's calls, and serves the other nodes. Returns the calls that have ended,
  /// which stay valid until the next poll. A bad call, or a node that is down, shows in a verdict.
  /// Throws Error only if the worker's log fails, or with Protocol::kCalvin if its calls wait
  /// for four times Options::timeout because another worker is not polled. The worker then refuses
  /// to be polled, and its node must be recovered.
  std::span<const Result> poll();
  /// Starts one call, and polls until it has ended. Throws what start() and poll() throw, and Error
  /// if another call is in flight or the worker is still recovering. Throws Timeout if a later
  /// piece of a chopped call has waited Options::timeout for a node; the call goes on even so.
  Result run(const txn::Call& call, std::optional<std::size_t> home = {});
  /// Says why one of this worker's latest 1,024 calls has ended as it has, such as which rule it
  /// broke or which node is down. For an older one it returns the verdict in words.
  [[nodiscard]] std::string explain(const Result& result) const;

  /// Returns how many more calls may be started. It is 0 until the worker has finished recovering
  /// with the nodes that are up.
  [[nodiscard]] std::size_t room() const;
  /// Returns whether no call, recovery or message of this worker is under way. Work that no
  /// caller waits for, and that needs a node which is down, does not count.
  [[nodiscard]] bool is_idle() const;
  /// Polls until it has compared this node's clock with every other's, and returns the largest
  /// bounds. No call may be in flight, and the other nodes must be polling. Throws what poll()
  /// throws.
  Skew measure_skew();
  /// Returns the names of the copies of its log that have failed, and that it has gone on without.
  [[nodiscard]] std::vector<std::string> dropped_log_copies() const;
  /// Returns the counts since the last call of this method.
  Stats take_stats();
  /// Returns what the committed transactions read and wrote, if Options::history is set.
  [[nodiscard]] const txn::History& history() const;

 private:
  friend class Node;

  std::unique_ptr<Engine> engine_;
};

/// Where a node keeps what it needs to be recovered after a crash. The memory of the tables and of
/// the logs must outlive the node.
struct Durability {
  /// The tables live in this memory, which has at least Node::memory_size() bytes. Those of
  /// Protocol::kCalvin are in DRAM, and this has their checkpoints.
  pmem::Memory* memory = nullptr;
  /// There is one log for each worker, in the order of the workers, such as wal::local_copy() of a
  /// pool with kLeastLog bytes or more. A worker makes a checkpoint whenever it has filled half.
  /// Protocol::kCalvin has one log for the whole node, and makes a checkpoint when that is full.
  std::vector<wal::Copies> logs;
  /// This says how the logs outlive the loss of copies. By default more than half must remain.
  wal::Failover failover{};
};

/// One node's tables and workers. Any thread may call worker(), locking(), survives(),
/// may_be_torn() and awaits_other_nodes() at any time. The other methods need a node at rest: no
/// thread is using one of its workers, and no other node has a call in flight. A method throws only
/// what its comment says.
class Node {
 public:
  /// A function that gives each of the node's first rows to the loader.
  using Population = std::function<void(const txn::Loader&)>;

  /// Makes a node with new tables, which logs if it is given `durability`. The fabric and the
  /// schema must outlive the node. Throws InputError for bad options, tables or rows, and for
  /// memory or logs that hold data. Throws Unavailable if the fabric or the CPU lacks what the
  /// options need.
  static std::unique_ptr<Node> create(fabric::Fabric& fabric, const txn::Schema& schema,
                                      const Options& options, const Population& populate,
                                      Durability durability = {});
  /// Opens the tables and logs of a node that has crashed or was closed, and repairs its own rows.
  /// Then connect the workers, and poll each until Worker::is_idle(): they finish or undo what the
  /// crash left on other nodes. After a power cut that takes all other nodes. Throws TornTables if
  /// the tables cannot be trusted, wal::Damaged if a log cannot, InputError if the tables, logs,
  /// schema and options do not belong together, and Unavailable as create() does.
  static std::unique_ptr<Node> recover(fabric::Fabric& fabric, const txn::Schema& schema,
                                       const Options& options, Durability durability);
  /// Returns the bytes that Durability::memory needs. Throws InputError for a bad table.
  static std::size_t memory_size(const txn::Schema& schema, const Options& options);
  /// Calls close() if the tables are in a file with a name, but cannot report a failure.
  /// Protocol::kCalvin needs no closing, and is left as a crash would leave it.
  ~Node();

  /// Stops the workers, shuts the other nodes out, flushes the tables and marks them as closed, so
  /// that after a restart of the machine they need no other node and no particular medium. No
  /// thread may be using a worker, but calls may be in flight: they are left as a crash would leave
  /// them. Throws Error if the flush fails or another node has recovered the tables, which then
  /// still count as open.
  void close();

  /// Returns a worker. Throws std::out_of_range unless `number` is below Options::workers.
  [[nodiscard]] Worker& worker(std::size_t number) const { return *workers_.at(number); }
  /// Returns the way of locking that is in force, which is never Locking::kAuto.
  [[nodiscard]] Locking locking() const;
  /// Returns the worst failure that a committed call survives. That is power loss if the tables and
  /// logs survive it, every node that has connected has logs too, and RTM is off or has eADR.
  [[nodiscard]] pmem::Survives survives() const;
  /// Returns whether recover() has ever opened these tables without proof that they were whole,
  /// because they had format 1 or by Options::accept_torn_tables.
  [[nodiscard]] bool may_be_torn() const;
  /// Returns whether the node has lost power, and has yet to be sent the writes to its rows that
  /// the other nodes have logged. Until then it runs no call, and they count it as down.
  [[nodiscard]] bool awaits_other_nodes() const;
  /// Replaces Options::skew_allowance. Give every node the same.
  void set_skew_allowance(double seconds);

  /// Returns a function that visits the node's rows. It must not outlive the node. Throws Error
  /// while the node awaits the others.
  [[nodiscard]] txn::Inspector inspector() const;
  /// Counts the rows that are locked. It is 0 once all nodes are idle.
  [[nodiscard]] std::size_t locks_held() const;
  /// Ordered tables take pages as they grow. This takes the page faults ahead of time, for `times`
  /// the growth since the tables were loaded.
  void map_ahead(double times);

 private:
  Node(fabric::Fabric& fabric, const txn::Schema& schema, const Options& options,
       const Durability& durability);

  std::unique_ptr<NodeState> state_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace hetbench::drtm
