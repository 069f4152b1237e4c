#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <hetbench/detail/silence.hpp>
#include <hetbench/error.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/kv.hpp>
#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/rpc.hpp>
#include <hetbench/task.hpp>
#include <hetbench/units.hpp>

/// XStore is an ordered key-value store. A Server keeps a B+tree, the XTree, in registered memory
/// and does the writes. A Client reads it one-sidedly, and an Index in its Cache tells it where.
/// Link `hetbench::xstore`, or `hetbench::xstore_bench` for ycsb_benchmark().
namespace hetbench::xstore {

using kv::Bytes;
using kv::Key;
using kv::kMaxDepth;
using kv::kMaxValue;
using kv::Pair;
using kv::Status;
using kv::to_string;

/// The leaves of a server are numbered from 0, and the number of a merged leaf is used again. The
/// paper calls this the actual leaf number.
using LeafId = std::uint32_t;
/// No leaf has this number.
inline constexpr LeafId kNoLeaf = UINT32_MAX;

/// This is the largest key, and is as legal as any other.
inline constexpr Key kMaxKey = UINT64_MAX;
/// A leaf takes this many bytes of the server's region.
inline constexpr std::size_t kLeafBytes = 424;

/// Says which keys one server has, and where things are in its region. It is plain data, so send
/// it to the clients as bytes. A server has a new one each time that it is loaded or recovered.
struct Layout {
  /// The 64-bit word at this offset is one more than the highest number of a leaf so far.
  static constexpr std::uint64_t kLeafCountAt = 0;

  /// Returns the offset of a leaf's lowest key, which is 0 for the first leaf and for a free one.
  /// A FenceReader reads these, and follows their changes.
  [[nodiscard]] static std::uint64_t low_key_at(std::uint64_t leaf) {
    return 64 + leaf * sizeof(Key);
  }
  /// Returns the offset of a leaf.
  [[nodiscard]] std::uint64_t leaf_at(LeafId leaf) const {
    return leaves + std::uint64_t{leaf} * kLeafBytes;
  }

  std::uint64_t changes = 0;      ///< The latest changes of fences start at this offset.
  std::uint64_t inners = 0;       ///< The inner nodes start at this offset.
  std::uint64_t leaves = 0;       ///< The leaves start at this offset.
  std::uint64_t key_rows = 0;     ///< The rows of keys start at this offset, if there are any.
  std::uint64_t heap = 0;         ///< The values above 8 bytes start at this offset.
  std::uint64_t size = 0;         ///< The region has this many bytes.
  std::uint64_t max_inners = 0;   ///< There is room for this many inner nodes.
  std::uint64_t max_leaves = 0;   ///< There is room for this many leaves.
  std::uint64_t max_changes = 0;  ///< So many changes are kept. It is a power of two.
  std::uint64_t max_value = 0;    ///< No value has more bytes than this.
  Key first_key = 0;              ///< The server's range starts with this key.
  Key last_key = kMaxKey;         ///< The server's range ends with this key.
  /// It is 1 if another server could take this one's logs over, so that a read needs a lease.
  std::uint64_t has_lease = 0;
  fabric::RemoteRegion region;  ///< Clients may only read it.
};

/// The remote procedure calls of a server. Client::start_write() takes one of the first three.
enum Method : rpc::Method { kInsert, kUpdate, kErase, kGet, kGetWithModel, kScan, kModel, kLease };

/// What operations have taken. The counts are the same on any fabric.
struct Cost {
  /// Adds the counts of other operations.
  Cost& operator+=(const Cost& other) {
    round_trips += other.round_trips;
    reads += other.reads;
    calls += other.calls;
    bytes += other.bytes;
    return *this;
  }

  std::uint64_t round_trips = 0;  ///< It waited for so many, one after the other.
  std::uint64_t reads = 0;        ///< It made so many one-sided requests.
  std::uint64_t calls = 0;        ///< It made so many calls, each of which takes the server's CPU.
  std::uint64_t bytes = 0;        ///< So much payload travelled, in both directions together.
};

class Index;
class Operation;
class StoreLog;
class Trainer;
class XTree;
struct PendingWrite;
struct Request;

/// The phases of an operation, which Remote marks as it waits and resumes.
namespace phase {

/// An operation is in this phase before its first step and after its last.
inline constexpr TimedPhase kBatch{
    "batch", "Time that an operation waits for the rest of its batch to start or to end"};
/// An operation's first step is in this phase.
inline constexpr TimedPhase kPredict{"predict",
                                     "Time in the client's cache, until the first request is made"};
/// An index gives this to Remote::arrival() when it reads inner nodes.
inline constexpr TimedPhase kTraverse{"traverse", "Time for one-sided reads of inner nodes"};
/// This is the default of Remote::arrival().
inline constexpr TimedPhase kReadLeaf{"read_leaf", "Time for one-sided reads of leaves"};
/// An index gives this to Remote::arrival() when it reads a value alone.
inline constexpr TimedPhase kReadValue{"read_value", "Time for one-sided reads of values"};
/// Remote::call() waits in this phase.
inline constexpr TimedPhase kRpc{"rpc", "Time for calls to the server: writes and fallbacks"};
/// Every step after a wait is in this phase.
inline constexpr TimedPhase kSearch{"search", "Time to check, search and copy what has arrived"};

}  // namespace phase

namespace detail {

/// The index for one life of one server. It lasts until no client is connected to that life.
struct CachedServer {
  Layout layout;
  std::unique_ptr<Index> index;
};

}  // namespace detail

/// One operation's access to a server, as an Index is given it. Reads are queued, and leave with
/// those of other operations under one doorbell. Only that operation's coroutine may use it.
class Remote {
 public:
  /// One round trip has at most this many reads.
  static constexpr std::size_t kMaxReads = 32;
  /// An operation can always read this many bytes at once.
  static constexpr std::size_t kLeafRoom = kMaxReads * round_up(kLeafBytes, kCacheLine);

  /// Returns the bytes of registered memory that a client keeps for each operation.
  static std::size_t buffer_size(std::size_t max_value) {
    return 2 * kLeafRoom + round_up(max_value, kCacheLine);
  }

  /// Returns the layout of the server that the operation is at.
  [[nodiscard]] const Layout& layout() const { return *connection_->layout; }

  /// Queues a read of the server's region, and returns where the bytes will be after arrival().
  /// Throws Error unless can_read().
  const std::byte* read(std::uint64_t offset, std::size_t length) {
    if (!can_read(length)) [[unlikely]] {
      throw Error("an operation reads more at once than its buffer holds");
    }
    std::byte* const into = buffer_.data + used_;
    used_ += round_up(length, kCacheLine);
    fabric::Request& request = connection_->queued.emplace_back();
    request.local = {into, static_cast<std::uint32_t>(length), buffer_.key};
    request.remote = layout().region.at(offset);
    request.id = id_;
    request.signalled = false;
    ++unsent_;
    cost.bytes += length;
    return into;
  }
  /// Queues a read of one object.
  template <class T>
  const T* read(std::uint64_t offset) {
    return reinterpret_cast<const T*>(read(offset, sizeof(T)));
  }
  /// Returns whether this round trip and the buffer have room for one more read.
  [[nodiscard]] bool can_read(std::size_t length) const {
    return unsent_ < kMaxReads && length <= buffer_.length - used_;
  }
  /// Returns the place in the buffer at which the next read will land.
  [[nodiscard]] std::size_t mark() const { return used_; }
  /// Frees the buffer from a mark on. What was read stays until then.
  void rewind(std::size_t mark = 0) { used_ = mark; }

  /// Awaiting this suspends the operation until the server's answer is there.
  struct Suspension : std::suspend_always {
    /// The compiler calls this to suspend the operation.
    void await_suspend(std::coroutine_handle<> operation) const { remote->waiting_ = operation; }
    /// The compiler calls this for the result, which after call() is the reply.
    Bytes await_resume() const { return remote->reply_; }  // NOLINT(modernize-use-nodiscard)
    Remote* remote;                                        ///< This is the access that waits.
  };
  /// Await the result to make one round trip with the queued reads. Throws Error if there is none.
  /// A breakdown counts the wait as `phase`.
  Suspension arrival(const TimedPhase& phase = phase::kReadLeaf) {
    if (unsent_ == 0) [[unlikely]] {
      throw Error("an operation waits for no read");
    }
    timer_.enter(phase);
    connection_->queued.back().signalled = true;
    cost.reads += std::exchange(unsent_, 0);
    ++cost.round_trips;
    awaits_ = Awaited::kReads;
    return {{}, this};
  }
  /// Calls the server. Awaiting the result gives the reply, which lasts until the operation next
  /// waits or ends.
  Suspension call(Method method, Bytes request) {
    timer_.enter(phase::kRpc);
    // Otherwise the client ends the operation before its poll() returns.
    if (connection_->state == State::kUp) [[likely]] {
      connection_->calls->start(method, request, id_);
      connection_->has_calls_queued = true;
    }
    awaits_ = Awaited::kReply;
    ++cost.calls;
    ++cost.round_trips;
    cost.bytes += request.size();
    return {{}, this};
  }

  /// Gives a get its result. The bytes are copied, unless they are in the buffer.
  void found(Bytes value) {
    if (reinterpret_cast<std::uintptr_t>(value.data()) -
            reinterpret_cast<std::uintptr_t>(buffer_.data) >=
        buffer_.length) {
      value = {buffer_.data, std::copy_n(value.data(), value.size(), buffer_.data)};
    }
    value_ = value;
  }

  Cost cost;  ///< The operation has taken this much so far.

 private:
  friend class Client;
  friend class Operation;

  enum class State : std::uint8_t {
    kUp,
    kSilent,  ///< The server has yet to answer calls that timed out.
    kUnconnected,
    kLost,
  };
  enum class Awaited : std::uint8_t { kNothing, kReads, kReply };
  struct Watch {
    bool has_answered = false;
    double quiet_since = 0;
    hetbench::detail::Silence silence;
  };
  /// No other server answers anything until the lease has ended, by this client's clock.
  struct Lease {
    double ends_at = 0;
    double renews_at = 0;
    double requested_at = 0;
    bool is_requested = false;
    /// So many of the queued reads are older than the request, whose reply lets them go however
    /// late it comes.
    std::size_t vouched = 0;
  };
  /// One thread's two endpoints to one server.
  struct Connection {
    std::unique_ptr<fabric::Endpoint> reads;
    std::unique_ptr<rpc::Client> calls;
    std::vector<fabric::Request> queued;
    bool has_calls_queued = false;
    int absences = 0;  ///< It rises with each get that finds nothing, and falls with the others.
    State state = State::kUnconnected;
    const Layout* layout = nullptr;
    Index* index = nullptr;
    std::shared_ptr<const detail::CachedServer> cached;  ///< It owns `layout` and `index`.
    std::exception_ptr failure;                          ///< It is set unless the state is kUp.
    Watch read_watch;
    Watch call_watch;
    bool is_probing = false;
    Lease lease;
  };

  Remote(fabric::LocalBuffer buffer, std::uint64_t id) : buffer_(buffer), id_(id) {}

  Connection* connection_ = nullptr;
  fabric::LocalBuffer buffer_;
  std::uint64_t id_;
  std::size_t used_ = 0;
  std::size_t unsent_ = 0;
  Awaited awaits_ = Awaited::kNothing;
  std::coroutine_handle<> waiting_;
  Bytes reply_;
  Bytes value_;
  PhaseTimer timer_;
};

/// A leaf's fence is the lowest key that it owns. It owns all keys from there to the next fence.
struct Fence {
  Key low = 0;            ///< This is the fence.
  LeafId leaf = kNoLeaf;  ///< It is kNoLeaf if a merge has removed the fence.
};

/// Follows the fences of one server for an Index, by one-sided reads. Use it in Index::refresh().
class FenceReader {
 public:
  /// What has become of the fences since the last read.
  struct News {
    /// If it is set, `fences` has them all, from that of key 0 on. That is so at first, and when
    /// the reader has fallen far behind.
    bool replaces_all = false;
    std::vector<Fence> fences;  ///< They ascend, and no key comes twice.
  };

  /// Fetches the news. It rewinds the buffer.
  Task<News> read(Remote& remote);
  /// Takes what Index::heard_of_changes() was given, and returns whether there is news. Any thread
  /// may call it.
  [[nodiscard]] bool is_behind(std::uint32_t changes) const {
    return static_cast<std::int32_t>(changes - known_.load(std::memory_order_relaxed)) > 0;
  }

 private:
  std::atomic<std::uint64_t> known_{0};
  bool has_table_ = false;
};

/// What a get reads first, of the leaf that its index has predicted.
enum class FirstRead {
  kWholeLeaf,  ///< Index::get() does the whole get.
  /// The client reads the few slots that the key hashes to, and calls Index::get() only if the key
  /// is not there.
  kNeighbourhood,
};

/// How one attempt of Index::get() has ended.
enum class Lookup {
  kFound,      ///< The index has given the value to Remote::found().
  kAbsent,     ///< The key is certainly not in the store.
  kTorn,       ///< A write overlapped the read. The client tries again, and in the end calls.
  kAskServer,  ///< The index cannot tell, so the client calls the server.
};

/// How a client finds the leaf of a key on one server. An index of your own needs only the first
/// three functions. Leaves name their own range, so a wrong guess costs round trips and never gives
/// a wrong result, unless get() is overridden. What an index throws fails that operation, and what
/// refresh() throws comes out of Client::poll(). A coroutine may be destroyed at any `co_await`.
///
/// All threads of a client share one. To replace what others may be reading, swap an atomic pointer
/// and give the old object to Epochs::retire(); pointers are then good until the next `co_await`.
class Index {
 public:
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  virtual ~Index() = default;

  /// Returns the key's leaf or one just to its left, from the cache alone. Writes carry it to the
  /// server as a position hint.
  [[nodiscard]] virtual std::optional<LeafId> predict(Key key) const = 0;
  /// Fills the cache, or brings it up to date. It runs beside the operations whenever that has
  /// been requested, on one thread at a time. Returns whether there is more to do.
  virtual Task<bool> refresh(Remote& remote) = 0;
  /// Returns the memory that the index takes.
  [[nodiscard]] virtual std::size_t cache_bytes() const = 0;

  /// Writes the key's leaf and those after it, as far as they are known, and returns how many. With
  /// none, the server is asked. It may read, and rewind the buffer. By default it uses predict().
  virtual Task<std::size_t> locate(Remote& remote, Key key, std::span<LeafId> leaves);
  /// Looks a key up. By default it reads the whole leaf, and one more for each step to the right.
  virtual Task<Lookup> get(Remote& remote, Key key);
  /// Does predict() for a batch of keys, and writes kNoLeaf for none. By default it calls
  /// prefetch() for all, and then predict() for each.
  virtual void predict_all(std::span<const Key> keys, std::span<LeafId> leaves) const;
  /// The client calls this when an operation on the key is about to run.
  virtual void prefetch(Key /*key*/) const {}
  /// The client calls this when a guess for the key was wrong.
  virtual void missed(Key /*key*/) { request_refresh(); }
  /// The client calls this with the low 32 bits of the server's count of changed fences, which the
  /// reply to a write carries.
  virtual void heard_of_changes(std::uint32_t /*changes*/) {}

  const FirstRead first_read;  ///< It says how the client starts a get.

 protected:
  Index() : Index(FirstRead::kWholeLeaf) {}
  /// With FirstRead::kNeighbourhood, an index reads as little as learned_index() does.
  explicit Index(FirstRead first) : first_read(first) {}

  /// Has some thread of the client run refresh() soon.
  void request_refresh() {
    if (!wants_refresh_.load(std::memory_order_relaxed)) wants_refresh_ = true;
  }

 private:
  friend class Client;

  alignas(kCacheLine) std::atomic<bool> wants_refresh_{true};
  std::atomic<bool> refreshing_{false};
};

/// Makes the index for one server. Both arguments outlive the index.
using IndexFactory = std::function<std::unique_ptr<Index>(const Layout&, Epochs&)>;

/// This index keeps the lowest key of every leaf under small linear models, so a get takes one
/// read, of a part of one leaf. It is not in the paper.
IndexFactory learned_index();
/// This is the paper's XCache: the two-level XModel with its translation tables. A get takes two
/// round trips, and goes to the server if its window is wider than `max_window` leaves. The server
/// must have called Server::train(), and should have ServerOptions::key_rows.
IndexFactory paper_index(std::size_t max_window = 10);
/// This index keeps the top levels of the XTree. With none, every get walks down from the root.
IndexFactory tree_cache_index(std::size_t levels = SIZE_MAX);
/// This index keeps nothing, so the server does every operation.
IndexFactory rpc_index();

/// What the client threads of one process share: an index for each server. Any thread may use it,
/// and it must outlive its clients.
class Cache {
 public:
  /// Takes each server's Server::layout(), in order of key. Throws InputError unless every key has
  /// exactly one server.
  explicit Cache(const std::vector<Layout>& servers,
                 const IndexFactory& make_index = learned_index());

  /// Returns the number of servers.
  [[nodiscard]] std::size_t servers() const { return last_keys_.size(); }
  /// Returns the number of the server that has this key.
  [[nodiscard]] std::size_t server_of(Key key) const {
    return last_keys_.size() == 1 ? 0
                                  : std::ranges::lower_bound(last_keys_, key) - last_keys_.begin();
  }
  /// Returns one server's layout. It and the index last until Client::reset() is given another.
  [[nodiscard]] const Layout& layout(std::size_t server) const { return current(server)->layout; }
  /// Returns the index for one server.
  [[nodiscard]] Index& index(std::size_t server) const { return *current(server)->index; }
  /// Returns what the indexes retire their old parts to.
  [[nodiscard]] Epochs& epochs() { return epochs_; }
  /// Returns the memory that all the indexes take.
  [[nodiscard]] std::size_t bytes();

 private:
  friend class Client;

  std::shared_ptr<const detail::CachedServer> make_cached(const Layout& layout);
  [[nodiscard]] std::shared_ptr<const detail::CachedServer> current(std::size_t server) const;
  /// The first client to bring a new layout starts its index, and the others share that.
  std::shared_ptr<const detail::CachedServer> renew(std::size_t server, const Layout& layout);

  std::vector<Key> last_keys_;
  IndexFactory make_index_;
  Epochs epochs_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const detail::CachedServer>> cached_;
};

/// The settings of a Client.
struct ClientOptions {
  std::size_t depth = 8;  ///< So many operations may be in flight, from 1 to kMaxDepth.
  double timeout = 10;    ///< A server may stay silent for so many seconds.
};

/// How one of a client's operations has ended. Its bytes last until the client is next polled.
struct Result {
  std::uint64_t tag = 0;        ///< The operation was started with this.
  Status status = Status::kOk;  ///< A scan gives kOk, even if it finds nothing.
  Bytes value;                  ///< A get that has found its key sets this.
  std::span<const Pair> pairs;  ///< A scan sets this.
  Cost cost;                    ///< The operation has taken this much.
};

/// What the operations that ended in Client::exchange() have taken.
struct Counters {
  std::uint64_t gets = 0;       ///< So many gets have ended.
  std::uint64_t fallbacks = 0;  ///< So many of those have called the server.
  std::uint64_t scans = 0;      ///< So many scans have ended.
  Cost get_cost;                ///< All gets have taken this much.
  Cost scan_cost;               ///< All scans have taken this much.
};

/// One thread's access to a store; only one thread may call it at a time. Operations on one key are
/// linearizable, and those in flight together may take effect in any order. A scan is in order, has
/// every key that was present throughout, and is no snapshot.
///
/// An operation fails with Timeout if its server stays silent, fabric::CompletionError if that has
/// died, and rpc::RemoteError if it refuses. The other operations and the client go on. A write
/// that has failed may have happened, or may yet.
class alignas(2 * kCacheLine) Client final : public kv::Session {
 public:
  /// The fabric and the cache must outlive the client. Throws InputError for a bad depth.
  Client(fabric::Fabric& fabric, Cache& cache, const ClientOptions& options = {});
  ~Client() override;

  /// Returns the address to give to Server::Worker::accept() of one worker of that server.
  [[nodiscard]] fabric::Address address(std::size_t server) const;
  /// Takes what that worker has returned. Error messages call the server `name`. Throws Error if
  /// the address is not a worker's, or cannot be reached.
  void connect(std::size_t server, const fabric::Address& worker, const std::string& name);
  /// Returns false before connect(), and once an operation has found the server dead or no longer
  /// serving. A server that is only silent stays connected, and is used again when it answers.
  [[nodiscard]] bool is_connected(std::size_t server) const;
  /// Ends the connection to one server, which fails the operations that wait for it, so that
  /// address() and connect() can be called again. `layout` is that of the server as it is now.
  /// Throws InputError if it has other keys, or longer values than any server had at first.
  void reset(std::size_t server, const Layout& layout);

  /// Starts a get, though nothing is sent until poll(). Throws Error if room() is 0.
  void start_get(Key key, std::uint64_t tag);
  /// Starts a kInsert, a kUpdate or a kErase likewise, and copies the value. Throws InputError if
  /// that is longer than the server's `max_value`.
  void start_write(Method method, Key key, Bytes value, std::uint64_t tag);
  /// Starts a scan likewise, of at most `count` pairs from the key `from` on.
  void start_scan(Key from, std::size_t count, std::uint64_t tag);

  /// Calls `on_result(const Result&)` for each operation that has ended, or `on_failure(tag,
  /// std::exception_ptr)` if it has failed, and returns how many have ended. The callbacks may
  /// start other operations.
  template <class OnResult, class OnFailure>
  std::size_t poll(OnResult&& on_result, OnFailure&& on_failure) {
    advance();
    std::size_t count = 0;
    for (std::exception_ptr error; !ended_.empty(); ++count) {
      const Result result = release_ended(error);
      if (error) [[unlikely]] {
        on_failure(result.tag, std::exchange(error, nullptr));
      } else {
        on_result(result);
      }
    }
    throw_refresh_error();
    return count;
  }
  /// Does the same, but throws the error of an operation that has failed. The next poll() goes on
  /// with the other operations.
  template <class OnResult>
  std::size_t poll(OnResult&& on_result) {
    return poll(on_result, [](std::uint64_t /*tag*/, const std::exception_ptr& error) {
      std::rethrow_exception(error);
    });
  }
  /// Starts a batch and polls once, as kv::Session describes. No operation that was started in
  /// another way may be in flight. It throws the error of an operation that has failed.
  std::size_t exchange(std::span<const kv::Request> requests,
                       std::span<kv::Result> results) override;

  /// Gets one value and waits for it. This and the next four throw the operation's error if it
  /// fails, and Error if another is in flight.
  Result get(Key key);
  /// Adds a key and waits. Returns kOk, kExists or kFull.
  Status insert(Key key, Bytes value) { return write(kInsert, key, value); }
  /// Replaces a value and waits. Returns kOk, kAbsent or kFull.
  Status update(Key key, Bytes value) { return write(kUpdate, key, value); }
  /// Removes a key and waits. Returns kOk or kAbsent.
  Status erase(Key key) { return write(kErase, key, {}); }
  /// Returns at most `count` pairs from the key `from` on. They last until the next operation.
  std::span<const Pair> scan(Key from, std::size_t count);

  /// Waits for the indexes' pending work, which at first is to fill the cache. Without it that
  /// happens during the first operations. Call it too before this thread stops polling for long.
  /// It passes over servers that are away.
  void settle() override;

  /// Returns how many more operations can be started.
  [[nodiscard]] std::size_t room() const { return free_.size(); }
  /// Returns how many operations have been started and not yet reported.
  [[nodiscard]] std::size_t in_flight() const { return options_.depth - free_.size(); }
  /// Returns what refreshing the cache has taken so far. That is on no operation's path.
  [[nodiscard]] const Cost& upkeep() const;

  Counters counters;  ///< exchange() adds to these, and the caller may reset them.

 private:
  /// The operations for one server that are to start without a coroutine, and their keys.
  struct Batch {
    std::vector<Operation*> operations;
    std::vector<Key> keys;
  };

  Operation& next_operation(Method method, std::uint64_t tag);
  Operation& queue_get(Key key, std::uint64_t tag);
  Operation& queue_write(Method method, Key key, Bytes value, std::uint64_t tag);
  Operation& queue_scan(Key from, std::size_t count, std::uint64_t tag);
  void queue_direct(Operation& operation, std::size_t server, Key key);
  void queue_task(Operation& operation, Key key, Task<Status> task);
  void start_batch(std::size_t server);
  void start_direct(Remote::Connection& connection, std::span<Operation* const> operations,
                    const Key* keys);
  void run_task(Operation& operation);
  Operation& take_ended();
  Result release_ended(std::exception_ptr& error);
  void advance();
  void resume(Operation& operation);
  void start_refresh();
  void end_refresh();
  void throw_refresh_error() {
    if (refresh_error_) [[unlikely]] {
      std::rethrow_exception(std::exchange(refresh_error_, nullptr));
    }
  }
  void require_idle();
  Result finish_alone();
  Status write(Method method, Key key, Bytes value);

  // These are in connections.cpp. None throws for a server's failure.
  [[nodiscard]] Remote::Connection make_connection(
      std::size_t server, std::shared_ptr<const detail::CachedServer> cached) const;
  void send(Remote::Connection& connection);
  /// Returns how many of the queued reads may leave, and asks for a lease in good time.
  std::size_t leased_reads(Remote::Connection& connection) const;
  void receive(Remote::Connection& connection);
  void take_reply(Remote::Connection& connection, const rpc::Reply& reply);
  void watch_for_silence(Remote::Connection& connection, double now);
  void lose(Remote::Connection& connection, const std::exception_ptr& error);
  void abandon_stranded(Remote::Connection& connection);
  void abandon(Operation& operation, const std::exception_ptr& error);

  fabric::Fabric& fabric_;
  fabric::ThreadDomain domain_;
  Cache& cache_;
  ClientOptions options_;
  Epochs::Reader reader_;
  std::unique_ptr<fabric::Region> buffers_;
  std::vector<Remote::Connection> connections_;
  std::vector<std::unique_ptr<Operation>> operations_;  ///< The last is for refreshing.
  std::vector<Operation*> free_;
  std::vector<Operation*> ready_;
  std::vector<Operation*> ended_;
  std::vector<Key> unprefetched_;
  std::vector<Batch> batches_;
  std::array<LeafId, kMaxDepth> predicted_{};
  std::array<fabric::Completion, 32> completions_;
  std::optional<std::size_t> refreshing_;
  std::size_t next_to_refresh_ = 0;
  bool refresh_again_ = false;
  std::exception_ptr refresh_error_;
  std::size_t max_value_ = 0;
  std::uint64_t polls_ = 0;
};

/// The pairs that a server loads.
struct Pairs {
  std::span<const Key> keys;  ///< They must be in strictly ascending order.
  /// It returns the value of `keys[index]`. The bytes must last until the next call.
  std::function<Bytes(std::size_t index)> value_at;
};

/// The settings of a Server.
struct ServerOptions {
  Key first_key = 0;       ///< The servers of a store share all keys out in ranges.
  Key last_key = kMaxKey;  ///< The next server's range starts just above this.
  std::size_t fill = 14;   ///< Each loaded leaf gets this many keys, of 16.
  /// The server can always hold so many keys more than it was loaded with, whichever come and go.
  std::size_t room = 100'000;
  std::size_t max_value = 4 * kKiB;  ///< No value may be longer. It is from 8 to kMaxValue.
  /// This is the memory for values above 8 bytes, loaded and written. By default it is what is
  /// loaded and 1 MiB more.
  std::optional<std::size_t> heap_bytes;
  /// This keeps each leaf's keys in a row as well, for 40% more memory. paper_index() reads those
  /// as the paper does, and without them reads whole leaves.
  bool key_rows = false;
  double log_timeout = 10;  ///< A replica of a log may take so many seconds.
  bool overwrite = false;   ///< This lets load() destroy what its logs hold.
  /// An idle client is probed at intervals of so many seconds, to find out whether it has died.
  double probe_interval = rpc::kProbeInterval;
  /// At intervals of so many seconds the server checks that no other has taken over a log's
  /// replica.
  double fence_interval = 0.1;
  /// With a replica, clients read for at most so many seconds after the latest such check. A server
  /// that takes over waits as long before it serves, so no read is stale.
  double lease = 0.5;
  /// It says which copies of each log are enough to go on with, and to recover from.
  wal::Failover failover;
};

/// Serves one range of keys. It starts no thread: give each serving thread a Worker. Any thread may
/// call its functions. The fabric and the memory of the logs must outlive it.
///
/// Once one of its logs has failed, another server may have taken over. So it then serves nothing,
/// neither calls nor one-sided reads, on any worker.
class Server {
 public:
  /// Makes a server with these pairs. With logs, each write is acknowledged and shown only once it
  /// is durable. Each key has one of the logs, so give as many as there are workers. Throws
  /// InputError for bad options, unsorted keys, or a log that is too small or holds other data.
  static std::unique_ptr<Server> load(fabric::Fabric& fabric, const ServerOptions& options,
                                      const Pairs& pairs = {}, std::vector<wal::Copies> logs = {});
  /// Makes a server from all the logs that load() was given, in any order. Each needs the
  /// copies that `failover` asks for, and blank ones beside them are filled. Throws InputError if
  /// those are too few, or the logs are not those of one server, and wal::Damaged.
  static std::unique_ptr<Server> recover(fabric::Fabric& fabric, const ServerOptions& options,
                                         std::vector<wal::Copies> logs);
  ~Server();

  /// Returns the registered memory that load() takes for so many keys and such a heap.
  static std::uint64_t bytes_for(const ServerOptions& options, std::uint64_t keys,
                                 std::uint64_t heap_bytes);
  /// Returns the least size of a log that is to hold so many live pairs, none with a value longer
  /// than `max_value`, whose values have `value_bytes` together.
  static std::size_t log_bytes_for(std::uint64_t pairs, std::uint64_t value_bytes,
                                   std::size_t max_value);

  /// Returns what the clients need for their Cache.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// Trains the XModel, which only paper_index() needs. Throws InputError if `keys_per_model`, the
  /// mean number of keys in a sub-model, is 0.
  void train(std::size_t keys_per_model);
  /// Retrains the sub-models whose leaves have split or merged, and returns whether there were any.
  /// With paper_index() and inserts or erases, call it again and again from a background thread.
  bool retrain();
  /// Calls `visit` for each pair in ascending order, with its leaf locked against writers.
  void for_each(const std::function<void(Key, Bytes)>& visit) const;
  /// Returns what an acknowledged write survives.
  [[nodiscard]] pmem::Survives survives() const;
  /// Returns the names of the copies that its logs have gone on without, once for each log.
  [[nodiscard]] std::vector<std::string> dropped_copies() const;
  /// Returns the seconds of load() or recover() that went into allocating and registering memory.
  [[nodiscard]] double allocation_seconds() const { return allocation_seconds_; }
  /// Ends the logs cleanly, and throws what they throw. Another server may then recover them, so
  /// one that has logs serves nothing afterwards.
  void close();

  /// Serves the clients of one thread, and belongs to that thread. It must not outlive its server.
  class Worker {
   public:
    /// A worker starts with no clients.
    explicit Worker(Server& server);
    ~Worker();

    /// Takes Client::address(), and returns the address for Client::connect(). Throws Error if the
    /// client has another server's layout, or if the server has stopped serving.
    fabric::Address accept(const fabric::Address& client, std::string name);
    /// Serves what has come, drops the clients that have gone, and returns the number of calls.
    /// Once a log has failed it answers each call with an error, and throws what the log threw.
    std::size_t poll() {
      const std::size_t calls = calls_.poll();
      if (!by_log_.empty()) watch_logs(calls);
      return calls;
    }
    /// Drops the clients that were accepted under this name, and returns how many there were.
    std::size_t drop(std::string_view name) { return calls_.drop(name); }
    /// Returns the number of clients that are connected.
    [[nodiscard]] std::size_t clients() const { return calls_.clients(); }
    /// Waits until every reply has left. Throws Timeout.
    void drain(Deadline deadline) { calls_.drain(deadline); }

   private:
    [[nodiscard]] Request take_request(Bytes& message) const;
    std::size_t on_write(Method method, Bytes message, std::span<std::byte> reply);
    [[nodiscard]] std::size_t on_get(const Request& request, std::span<std::byte> reply) const;
    [[nodiscard]] std::size_t on_scan(const Request& request, std::span<std::byte> reply) const;
    void answer_write(Status status, std::span<std::byte> reply) const;
    void commit_writes();
    void finish_calls();
    void watch_logs(std::size_t calls);

    Server& server_;
    XTree& tree_;
    rpc::Server calls_;
    std::vector<PendingWrite> pending_;
    std::vector<std::vector<PendingWrite*>> by_log_;
    std::size_t first_log_;
  };

 private:
  friend struct ServerParts;

  Server(fabric::Fabric& fabric, const ServerOptions& options, const Pairs& pairs);
  std::unique_ptr<fabric::Region> allocate_region();
  /// `failure` is null when the server is merely closed.
  void stop_serving(std::string_view why, const std::exception_ptr& failure);
  /// Shows that no other server had taken over at `now`, or stops serving.
  void check_fences(double now);
  void check_fences_when_due();
  /// Returns for how many more seconds no other server will serve. It first checks the fences, if
  /// that is less than `share` of a whole lease.
  double lease_left(double share);

  fabric::Fabric& fabric_;
  double probe_interval_;
  double fence_interval_;
  double lease_;
  double allocation_seconds_ = 0;
  Layout layout_;
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<XTree> tree_;
  std::unique_ptr<Trainer> trainer_;
  std::vector<std::unique_ptr<StoreLog>> logs_;
  std::atomic<std::size_t> workers_{0};
  std::atomic<double> lease_ends_at_{0};
  std::atomic<double> next_fence_check_{0};

  std::mutex stopping_;  ///< It is held until the region is revoked.
  /// Once it is set, the two members below never change.
  std::atomic<bool> stopped_{false};
  std::string refusal_;
  std::exception_ptr failure_;
};

/// Indexes of your own, by the value that the parameter `index` takes for them, in lower case.
using Indexes = std::map<std::string, IndexFactory>;

/// Returns the benchmark xstore/ycsb, with any indexes of your own beside the built-in five. Throws
/// Error if a name is taken. Any thread may call it.
Benchmark ycsb_benchmark(const Indexes& own = {});

}  // namespace hetbench::xstore
