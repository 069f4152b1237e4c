#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include <hetbench/xstore.hpp>

#include "systems/xstore/trainer.hpp"
#include "tests/support/fabrics.hpp"

namespace hetbench::xstore {

/// Lets the tests look inside a server.
struct ServerParts {
  static const XTree& tree(const Server& server) { return *server.tree_; }
  static const Trainer& trainer(const Server& server) { return *server.trainer_; }
};

}  // namespace hetbench::xstore

namespace hetbench::test {

using xstore::Bytes;
using xstore::Key;
using xstore::kMaxKey;
using Answer = xstore::Status;
using Blob = std::vector<std::byte>;

inline constexpr std::array<const char*, 6> kIndexNames = {"learned",   "paper",     "tree_cache",
                                                           "top_level", "traversal", "rpc"};

inline xstore::IndexFactory index_named(const std::string& name) {
  if (name == "learned") return xstore::learned_index();
  if (name == "paper") return xstore::paper_index(40);
  if (name == "rpc") return xstore::rpc_index();
  return xstore::tree_cache_index(name == "traversal" ? 0 : name == "top_level" ? 1 : SIZE_MAX);
}

inline Blob value_for(std::uint64_t seed, std::size_t length = 8) {
  Blob value(length);
  fill_pattern(value, seed);
  return value;
}

inline bool same(Bytes left, Bytes right) { return std::ranges::equal(left, right); }

/// Each key with value_for(key).
inline xstore::Pairs pairs_of(std::span<const Key> keys, std::size_t length = 8) {
  return {keys, [keys, length, value = Blob()](std::size_t index) mutable {
            return Bytes(value = value_for(keys[index], length));
          }};
}

inline std::vector<Key> sorted_random_keys(std::size_t count, std::uint64_t seed = 1) {
  std::vector<Key> keys(count);
  for (std::size_t i = 0; i < count; ++i) keys[i] = mix(seed, i);
  std::ranges::sort(keys);
  return keys;
}

/// Servers in this process, with a thread for each of their workers.
class Servers {
 public:
  struct Shape {
    std::vector<Key> firsts = {0};  ///< Each server's first key.
    std::size_t workers = 1;
    std::size_t keys_per_model = 200;
    bool retrain = false;
    std::size_t value_length = 8;
    xstore::ServerOptions server = {
        .room = 5000, .max_value = 256, .heap_bytes = 512 * kKiB, .key_rows = true};
    std::function<std::vector<wal::Copies>()> make_logs;
  };

  Servers(const fabric::Options& options, std::span<const Key> keys, const Shape& shape)
      : server_fabric_(fabric::open(options)),
        client_fabric_(fabric::open(options)),
        workers_each_(shape.workers) {
    for (std::size_t i = 0; i < shape.firsts.size(); ++i) {
      xstore::ServerOptions own = shape.server;
      own.first_key = shape.firsts[i];
      own.last_key = i + 1 < shape.firsts.size() ? shape.firsts[i + 1] - 1 : kMaxKey;
      const std::span<const Key> share(std::ranges::lower_bound(keys, own.first_key),
                                       std::ranges::upper_bound(keys, own.last_key));
      xstore::Server& server = *servers.emplace_back(
          xstore::Server::load(*server_fabric_, own, pairs_of(share, shape.value_length),
                               shape.make_logs ? shape.make_logs() : std::vector<wal::Copies>()));
      server.train(shape.keys_per_model);
      for (std::size_t worker = 0; worker < shape.workers; ++worker) {
        Served& served = workers_.emplace_back(server);
        keep_doing([&served] {
          const std::scoped_lock lock(served.mutex);
          return served.worker.poll() > 0;
        });
      }
      if (shape.retrain) keep_doing([&server] { return server.retrain(); });
    }
  }

  [[nodiscard]] std::unique_ptr<xstore::Cache> cache(const xstore::IndexFactory& index) const {
    std::vector<xstore::Layout> layouts;
    layouts.reserve(servers.size());
    for (const auto& server : servers) layouts.push_back(server->layout());
    return std::make_unique<xstore::Cache>(layouts, index);
  }

  std::unique_ptr<xstore::Client> client(xstore::Cache& cache, std::size_t depth = 4) {
    auto client =
        std::make_unique<xstore::Client>(*client_fabric_, cache, xstore::ClientOptions{depth, 30});
    const std::size_t turn = clients_++ % workers_each_;
    for (std::size_t server = 0; server < servers.size(); ++server) {
      Served& served = workers_[server * workers_each_ + turn];
      const std::scoped_lock lock(served.mutex);
      client->connect(server, served.worker.accept(client->address(server), "a client"),
                      fmt::format("server {}", server));
    }
    client->settle();
    return client;
  }

  /// The first server's first worker answers no call while the result lives.
  [[nodiscard]] std::unique_lock<std::mutex> pause() {
    return std::unique_lock(workers_.front().mutex);
  }

 private:
  struct Served {
    explicit Served(xstore::Server& server) : worker(server) {}
    std::mutex mutex;
    xstore::Server::Worker worker;
  };

  void keep_doing(std::function<bool()> work) {
    threads_.emplace_back([work = std::move(work)](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (!work()) std::this_thread::yield();
      }
    });
  }

  std::unique_ptr<fabric::Fabric> server_fabric_;
  std::unique_ptr<fabric::Fabric> client_fabric_;

 public:
  std::vector<std::unique_ptr<xstore::Server>> servers;

 private:
  std::size_t workers_each_;
  std::size_t clients_ = 0;
  std::deque<Served> workers_;
  std::vector<std::jthread> threads_;
};

/// A client with a cache of its own.
struct User {
  User(Servers& servers, const xstore::IndexFactory& index)
      : cache(servers.cache(index)), client(servers.client(*cache)) {}
  xstore::Client* operator->() const { return client.get(); }

  std::unique_ptr<xstore::Cache> cache;
  std::unique_ptr<xstore::Client> client;
};

}  // namespace hetbench::test
