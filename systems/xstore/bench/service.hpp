#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

#include "hardware/pmem/slice.hpp"
#include "systems/xstore/bench/settings.hpp"

namespace hetbench::xstore::bench {

/// Holds one server's share of the records. Cases use it in turn until one inserts or deletes.
class LoadedStore {
 public:
  LoadedStore(Rank& rank, fabric::Fabric& fabric, const Settings& settings,
              const kv::Records& records);

  /// Returns whether it is still as a fresh one for this case would be, apart from updated values.
  [[nodiscard]] bool suits(const Settings& settings) const;
  [[nodiscard]] Server& server() const { return *server_; }

  double load_seconds = 0;

 private:
  Settings settings_;
  std::unique_ptr<pmem::Pool> pool_;
  std::vector<std::unique_ptr<pmem::Slice>> logs_;
  std::unique_ptr<Server> server_;
};

/// Runs the threads that serve one case. The rank's own thread stays free for the group's calls.
class Service {
 public:
  Service(Rank& rank, Server& server, std::size_t workers);

  [[nodiscard]] Server::Worker& worker(std::size_t number) {
    return threads_[number % workers_].worker;
  }
  void start();
  /// Throws what a thread has thrown.
  void stop();
  /// Returns the time that all threads have spent on calls and on training so far.
  [[nodiscard]] double busy_seconds() const;

 private:
  struct alignas(2 * kCacheLine) Thread {
    explicit Thread(Server& server) : worker(server) {}
    Server::Worker worker;
    std::atomic<Ticks> busy{0};
  };

  void serve(std::size_t number, const std::stop_token& stop);

  Rank& rank_;
  Server& server_;
  std::size_t workers_;
  std::deque<Thread> threads_;
  std::exception_ptr error_;
  std::jthread running_;
};

}  // namespace hetbench::xstore::bench
