#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <hetbench/rpc.hpp>

#include "systems/xstore/logging.hpp"
#include "systems/xstore/trainer.hpp"

/// XStore: an ordered key-value store whose clients read by one-sided access.
/// docs/systems/xstore.md is its manual. This is the server; client.hpp has the rest.
namespace hetbench::xstore {

struct ServerOptions {
  Key first_key = 0;  ///< The servers of a store share all keys out in ranges.
  Key last_key = kMaxKey;
  std::size_t fill = 14;             ///< Keys in each loaded leaf, of 16.
  std::size_t room = 100'000;        ///< At least this many keys can be inserted after loading.
  std::size_t max_value = 4 * kKiB;  ///< At most kMaxValue.
  /// For values above 8 bytes, loaded and written. By default, what is loaded and 1 MiB more.
  std::optional<std::size_t> heap_bytes;
  double log_timeout = 10;  ///< Seconds that a replica of a log may take.
  bool overwrite = false;   ///< Lets load() destroy what its logs hold.
  /// Seconds between two probes of an idle client, which show whether it has died.
  double probe_interval = rpc::kProbeInterval;
  /// Seconds between two checks that no other server has taken over a log with a replica.
  double fence_interval = 0.1;
};

/// One range of keys. It starts no thread: give each serving thread a Worker.
///
/// Once one of its logs has failed, another server may have taken over. So it then serves nothing,
/// neither calls nor one-sided reads, on any worker.
class Server {
 public:
  /// With logs, each write is acknowledged and shown only once it is durable. Each key has one of
  /// them, so give as many as there are workers. Throws InputError.
  static std::unique_ptr<Server> load(fabric::Fabric& fabric, const ServerOptions& options,
                                      const Pairs& pairs = {}, std::vector<wal::Copies> logs = {});
  /// From all the logs that load() was given. Throws InputError or wal::Damaged.
  static std::unique_ptr<Server> recover(fabric::Fabric& fabric, const ServerOptions& options,
                                         std::vector<wal::Copies> logs);

  /// The registered memory that loading takes.
  static std::uint64_t bytes_for(const ServerOptions& options, std::uint64_t keys,
                                 std::uint64_t heap_bytes);

  /// For the clients' Cache.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// Only the `paper` index needs it: train() it, and call retrain() from a background thread.
  [[nodiscard]] Trainer& trainer() { return trainer_; }
  [[nodiscard]] const Tree& tree() const { return tree_; }
  /// What an acknowledged write survives.
  [[nodiscard]] pmem::Survives survives() const;
  /// The part of load() or recover() that went into allocating and registering memory.
  [[nodiscard]] double allocation_seconds() const { return allocation_seconds_; }
  /// Ends the logs cleanly. Another server may then recover them, so one that has logs serves
  /// nothing afterwards.
  void close();

  /// One thread's service. It must not outlive its server.
  class Worker {
   public:
    explicit Worker(Server& server);

    /// Takes Client::address(), and returns the address for Client::connect().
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
    [[nodiscard]] std::size_t clients() const { return calls_.clients(); }
    /// Waits until every reply has left.
    void drain(Deadline deadline) { calls_.drain(deadline); }

   private:
    [[nodiscard]] Request take_request(Bytes& message) const;
    std::size_t on_write(Method method, Bytes message, std::span<std::byte> reply);
    std::size_t on_get(const Request& request, std::span<std::byte> reply) const;
    std::size_t on_scan(const Request& request, std::span<std::byte> reply) const;
    void answer_write(Status status, std::span<std::byte> reply) const;
    void commit_writes();
    void finish_calls();
    void watch_logs(std::size_t calls);

    Server& server_;
    rpc::Server calls_;
    std::vector<std::pair<PendingWrite, std::span<std::byte>>> pending_;
    std::vector<std::vector<PendingWrite*>> by_log_;
    std::size_t first_log_;
  };

 private:
  Server(fabric::Fabric& fabric, const ServerOptions& options, const Pairs& pairs,
         std::size_t logs);
  std::unique_ptr<fabric::Region> allocate_region();
  /// Any thread may call these. `failure` is null when the server is merely closed.
  void stop_serving(std::string_view why, const std::exception_ptr& failure);
  void check_fences();

  fabric::Fabric& fabric_;
  double probe_interval_;
  double fence_interval_;
  double allocation_seconds_ = 0;
  Layout layout_;
  std::unique_ptr<fabric::Region> region_;
  Tree tree_;
  Trainer trainer_;
  std::vector<std::unique_ptr<StoreLog>> logs_;
  std::atomic<std::size_t> workers_{0};
  bool has_replicas_ = false;
  std::atomic<double> next_fence_check_{0};

  std::mutex stopping_;  ///< Held until the region is revoked.
  /// Once it is set, the two members below never change.
  std::atomic<bool> stopped_{false};
  std::string refusal_;
  std::exception_ptr failure_;
};

}  // namespace hetbench::xstore
