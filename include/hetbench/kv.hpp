#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/benchmark.hpp>
#include <hetbench/breakdown.hpp>
#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

/// Runs YCSB against any key-value store. Implement Session and Store, describe them in a
/// StoreType, and add_store() gives the store the driver, checks, metrics and figures that XStore
/// has. Link `hetbench::kv`.
namespace hetbench::kv {

/// Every 64-bit number is a legal key.
using Key = std::uint64_t;
/// A value is any string of bytes.
using Bytes = std::span<const std::byte>;

/// No value that the driver writes is longer than this many bytes.
inline constexpr std::size_t kMaxValue = std::size_t{1} << 20;
/// No session has more requests in flight than this.
inline constexpr std::size_t kMaxDepth = 256;

/// What a request asks of the store.
enum class Method : std::uint8_t {
  kInsert,  ///< It adds a key that is absent, and otherwise gives Status::kExists.
  kUpdate,  ///< It replaces the value of a key that is present.
  kErase,   ///< It removes a key that is present.
  kGet,     ///< It returns the value of a key that is present.
  kScan,    ///< It returns up to Request::count pairs in ascending order, from the key on.
};

/// How a request has ended.
enum class Status : std::uint8_t {
  kOk,      ///< It did what it was asked to.
  kAbsent,  ///< A get, an update or an erase did not find its key, and changed nothing.
  kExists,  ///< An insert found its key, and changed nothing.
  kFull,    ///< The store has no room for the write, and changed nothing.
  kFailed,  ///< The write was not acknowledged, and may or may not survive.
};

/// Returns "ok", "absent", "exists", "full" or "failed".
inline std::string_view to_string(Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"ok", "absent", "exists", "full", "failed"};
  return kNames.at(static_cast<std::size_t>(status));
}

/// A key with its value, as a scan returns it.
struct Pair {
  Key key = 0;  ///< The pairs of a scan ascend by this.
  Bytes value;  ///< The bytes belong to the session.
};

/// One operation that a session is to start.
struct Request {
  Method method = Method::kGet;  ///< It says which of the other fields apply.
  /// The result must carry this. It is below Case::depth, and no other request in flight has it.
  std::uint16_t tag = 0;
  std::uint32_t count = 0;  ///< A scan returns at most this many pairs.
  Key key = 0;              ///< A scan starts here, whether or not the key is present.
  Bytes value;              ///< An insert or an update writes this.
  PhaseTimer
      timer;  ///< The store may mark the request's phases on this, until it gives the result.
};

/// The answer to one request.
struct Result {
  std::uint16_t tag = 0;        ///< This is the request's tag.
  Status status = Status::kOk;  ///< A scan gives kOk, even if it finds nothing.
  Bytes value;                  ///< A get that has found its key sets this.
  std::span<const Pair> pairs;  ///< A scan sets this.
};

/// One client thread's access to a store. Only one thread calls it at a time, though that is not
/// always the thread that made it. Whatever it throws fails the case.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// Starts all `requests`, writes the results of those requests that have ended, from this call or
  /// from earlier ones, and returns how many it wrote. `results` has room for all that are in
  /// flight. This is the only call in the timed loop.
  ///
  /// Requests that are in flight together may take effect and end in any order. The values in
  /// `requests` last until this call returns, and the bytes and pairs in `results` must last until
  /// the next call.
  ///
  /// Prefer to return 0 rather than to wait: the driver calls again, perhaps with no request, and
  /// its wait has a deadline. A session that waits delays the arrivals of an open loop, and must
  /// bound that wait itself.
  virtual std::size_t exchange(std::span<const Request> requests, std::span<Result> results) = 0;

  /// Finishes any background work. The driver calls it, untimed and with nothing in flight, before
  /// it stops calling exchange() for a while.
  virtual void settle() {}
};

/// One case of the benchmark, with every `auto` resolved. The first `servers` ranks are the
/// store's, and the others are clients.
struct Case {
  /// Returns the number of sessions in all ranks together.
  [[nodiscard]] std::size_t client_threads() const { return clients * threads; }

  Params params;               ///< Read the store's own parameters from these.
  ycsb::Workload workload;     ///< The parameters have been applied to it.
  std::uint64_t records = 0;   ///< This many records are loaded.
  std::size_t value_size = 0;  ///< The longest value has this many bytes.
  std::size_t servers = 0;     ///< This many ranks are servers.
  std::size_t clients = 0;     ///< This many ranks are clients.
  std::size_t threads = 0;     ///< Each client has this many threads.
  std::size_t depth = 0;       ///< Each session has up to this many requests in flight.
  double rate = 0;  ///< So many operations arrive each second in all; 0 is a closed loop.
};

/// What a store that loads itself must hold when a case starts. Use it only during Store::open(),
/// and from one thread.
struct Records {
  const keys::KeySet& keys;  ///< KeySet::share() gives each server its part, sorted.
  std::function<std::size_t(Key)> length_of;  ///< It returns the length of a key's value.
  std::function<Bytes(Key)> value_of;         ///< The bytes last until the next call.
};

/// What the driver has counted, by which a store can divide its own counts.
struct Totals {
  double operations = 0;      ///< This rank ended so many operations in the timed part.
  std::uint64_t records = 0;  ///< The whole store should hold so many records at the end.
};

/// One rank's part of a store, for all the cases that share a set-up. For each case the driver
/// calls the functions in the order below, on every rank and from the rank's own thread, so each
/// may make collective calls such as connect_all(). Throwing Unavailable skips the case, and
/// anything else fails it.
class Store {
 public:
  /// A client rank has a session for each of its threads, and a server rank has none.
  using Sessions = std::vector<std::unique_ptr<Session>>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// Makes the store ready for a case, and returns this rank's sessions. A server rank starts its
  /// own threads to serve them. No session is used until every rank has returned.
  ///
  /// With Loading::kByStore the store must then hold exactly the keys of `records`, each with the
  /// value given there or with one that an earlier case with the same lengths wrote.
  virtual Sessions open(const Case& what, const Records& records) = 0;
  /// Resets the store's counters, between the warm-up and the timed part.
  virtual void start_timing() {}
  /// Adds the store's own metrics after the timed part. It is not called if the store was full.
  virtual void report(const Totals& /*totals*/, Outcome& /*outcome*/) {}
  /// Calls `visit` for each key that this rank holds, and returns true. If every rank returns
  /// false, the driver reads each loaded record instead, which is slower and cannot see a key that
  /// should not be there.
  virtual bool list_keys(const std::function<void(Key)>& /*visit*/) { return false; }
  /// Ends the case, after the sessions have been destroyed.
  virtual void close() {}
  /// This is called only if a write gave Status::kFull. If it returns, the attempt is discarded
  /// and the case is opened again. `inserts` is how many the whole case is expected to make.
  virtual void make_room(const Case& /*what*/, double inserts) {
    throw Error("the store is full, and this case makes about {:.0f} inserts; give it more memory",
                inserts);
  }
};

/// Who puts the records into a store.
enum class Loading {
  kByDriver,  ///< The driver inserts them before each case, and erases its keys afterwards.
  kByStore,   ///< Store::open() loads them, or keeps them from an earlier case.
};

/// Whether a store can answer Method::kScan. If not, its cases with scans are left out.
enum class Scans { kSupported, kUnsupported };

/// The ranks that a store needs beside the clients.
struct Servers {
  /// The default is one rank that only sleeps. It stands for a server that runs outside hetbench,
  /// so that the clients are as many and on the same hosts as those of other stores. A store that
  /// lives in its one client's process has 0.
  std::size_t ranks = 1;
  std::size_t threads = 0;  ///< Each of these ranks keeps this many threads busy.
};

/// Declares a store as a value of the parameter `store`. Only `name` and `set_up` are required.
struct StoreType {
  std::string name;  ///< This is the value of `store`, in lower case.
  /// The cases of a store that does not list a parameter lack it, so a sweep of it neither repeats
  /// nor labels them. Several stores may list the same one.
  std::vector<Parameter> parameters;
  std::vector<Metric> metrics;        ///< Store::report() may set these.
  std::vector<std::string> headline;  ///< Tables show these metrics after the driver's.
  std::vector<Figure> figures;        ///< These are drawn beside the driver's.
  std::vector<std::string> needs;     ///< These are added to Benchmark::needs.
  /// In the first store, this may name the parameter that tells its curves of latency apart.
  std::string variant;
  Loading loading = Loading::kByDriver;  ///< It says who loads the records.
  Scans scans = Scans::kSupported;       ///< It says whether workloads with scans can run.

  /// Corrects the store's own parameters in a case, or throws InputError to leave the case out.
  std::function<void(Params&)> reconcile;
  /// Returns the store's ranks in a case. Without it, they are a default Servers.
  std::function<Servers(const Params&)> servers;
  /// For the parameter `fit`, this lowers the store's parameters to so many threads in a server.
  std::function<void(Params&, std::size_t)> fit;
  /// Adds the store's memory, further threads and time to what the driver needs.
  std::function<void(const Case&, Demand&)> demand;
  /// Runs once in each rank, with the set-up parameters only. It should name what the store runs on
  /// by Rank::use_backend(), as open_fabric() does.
  std::function<std::unique_ptr<Store>(Rank&, const Params&)> set_up;
  /// The store marks these on Request::timer. A request is in the first until it is marked. If
  /// there are none, all its time in the store is `time_in_store`.
  std::vector<TimedPhase> phases;
};

/// Makes `store` a further value of the parameter `store` in the catalog's YCSB benchmarks, such as
/// xstore/ycsb. Pointers into the catalog do not survive it. It throws Error, and changes nothing,
/// if the catalog has no such benchmark, if the store lacks its name or `set_up`, if the name is
/// taken, or if a parameter, a metric or a figure contradicts one of the same name. One thread at a
/// time may use the catalog.
void add_store(Catalog& catalog, const StoreType& store);

/// Returns YCSB over these stores, as a benchmark of that name, for a program without XStore. The
/// first store is the default. Its cases are stored without the parameter `store`, so that they
/// match those of a program that has no other.
///
/// Throws Error if there is no store, or if add_store() would refuse one. Any thread may call it.
Benchmark ycsb_benchmark(std::string name, std::string summary,
                         const std::vector<StoreType>& stores);

}  // namespace hetbench::kv
