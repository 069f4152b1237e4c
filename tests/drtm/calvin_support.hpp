#pragma once

#include <random>

#include <hetbench/pmem.hpp>

#include "tests/drtm/support.hpp"

namespace hetbench::test {

/// Calvin's nodes, logged or not, whose workers this thread polls in a seeded order.
class CalvinNodes {
 public:
  enum class Logging : std::uint8_t { kOff, kOn };

  CalvinNodes(const txn::Workload& workload, drtm::Options options, Logging logging = Logging::kOff,
              const fabric::Options& on = {})
      : workload_(workload), options_(std::move(options)), hosts_(options_.nodes) {
    options_.protocol = drtm::Protocol::kCalvin;
    options_.location_cache = 0;
    for (std::size_t node = 0; node < hosts_.size(); ++node) {
      Host& host = hosts_[node];
      host.fabric = fabric::open(on);
      if (logging == Logging::kOn) {
        host.tables =
            pmem::Pool::create({.size = drtm::Node::memory_size(workload.schema, options_)});
        host.log = pmem::Pool::create({.size = drtm::kLeastLog});
      }
      options_.node = node;
      host.node = drtm::Node::create(
          *host.fabric, workload.schema, options_,
          [&](const txn::Loader& add) { workload.load(node, add); }, host.durability());
      join(node);
    }
  }

  drtm::Node& operator[](std::size_t node) const { return *hosts_[node].node; }
  [[nodiscard]] bool is_alive(std::size_t node) const { return hosts_[node].node != nullptr; }
  /// The others are not told.
  void crash(std::size_t node) { hosts_[node].node.reset(); }
  void recover(std::size_t node) {
    Host& host = hosts_[node];
    host.node.reset();
    options_.node = node;
    host.node = drtm::Node::recover(*host.fabric, workload_.schema, options_, host.durability());
    join(node);
  }
  /// Gives a node new connections, and loses what was on its way over the old ones.
  void join(std::size_t node) {
    for (std::size_t other = 0; other < hosts_.size(); ++other) {
      for (std::size_t number = 0; is_alive(other) && number < options_.workers; ++number) {
        (*this)[other].worker(number).disconnect(node);
        (*this)[node].worker(number).disconnect(other);
        connect_workers((*this)[node].worker(number), node, (*this)[other].worker(number), other);
      }
    }
  }
  void set_paused(std::size_t node, bool is_paused) { hosts_[node].is_paused = is_paused; }

  /// Returns the call's tag in `results`.
  std::uint64_t start(std::size_t node, const Call& call, std::size_t worker = 0) {
    (*this)[node].worker(worker).start(call, ++tags_);
    return tags_;
  }
  void poll(std::size_t node, std::size_t worker) {
    if (!is_alive(node) || hosts_[node].is_paused) return;
    for (const drtm::Result& result : (*this)[node].worker(worker).poll())
      results[result.tag] = result;
  }
  void poll_one() { poll(random() % hosts_.size(), random() % options_.workers); }
  void poll_until(const std::function<bool()>& condition) {
    Waiter(soon(), "progress of", "the nodes").until([&] {
      poll_one();
      return condition();
    });
  }
  void come_to_rest() {
    poll_until([&] {
      for (std::size_t i = 0; i < hosts_.size() * options_.workers; ++i) {
        const Host& host = hosts_[i / options_.workers];
        if (host.node && !host.is_paused && !host.node->worker(i % options_.workers).is_idle())
          return false;
      }
      return true;
    });
  }
  drtm::Result await(std::uint64_t tag) {
    poll_until([&] { return results.contains(tag); });
    return results.extract(tag).mapped();
  }
  drtm::Result run(std::size_t node, const Call& call) { return await(start(node, call)); }

  std::map<std::uint64_t, drtm::Result> results;
  std::mt19937_64 random{1};

 private:
  struct Host {
    [[nodiscard]] drtm::Durability durability() const {
      drtm::Durability made{tables.get()};
      if (log) made.logs.push_back(wal::local_copy(*log));
      return made;
    }

    std::unique_ptr<fabric::Fabric> fabric;
    std::unique_ptr<pmem::Pool> tables;
    std::unique_ptr<pmem::Pool> log;
    std::unique_ptr<drtm::Node> node;
    bool is_paused = false;
  };

  const txn::Workload& workload_;
  drtm::Options options_;
  std::vector<Host> hosts_;
  std::uint64_t tags_ = 0;
};

/// Returns the bytes of every row of a node, by table and key.
inline std::map<std::pair<txn::TableId, Key>, std::string> rows_of(const drtm::Node& node,
                                                                   const txn::Schema& schema) {
  std::map<std::pair<txn::TableId, Key>, std::string> rows;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    const auto id = static_cast<txn::TableId>(table);
    node.inspector()(id, [&](const txn::Row& row) {
      rows[{id, row.key}].assign(static_cast<const char*>(row.data), schema.tables[id].row_size);
    });
  }
  return rows;
}

}  // namespace hetbench::test
