#pragma once

#include <hetbench/pmem.hpp>

#include "tests/drtm/support.hpp"

/// A schema whose calls each do one thing, and logged nodes that a test can take away.
namespace hetbench::test::ledger {

enum Tables : txn::TableId { kAccounts, kEntries, kTotals };
enum Procedures : std::uint8_t { kAdd, kChain, kRead, kInsert, kErase, kScan, kThrow, kAddMany };

struct Input {
  Key key = 0;
  Key other = 0;
  std::uint64_t count = 0;
  txn::TableId table = kAccounts;
};

inline Call call(Procedures procedure, const Input& input) {
  Call made{.procedure = procedure};
  made.set_input(input);
  return made;
}

inline Verdict add_one(txn::Transaction& tx, Call& call, txn::TableId table, Key key) {
  auto* const row = static_cast<std::uint64_t*>(tx.modify_row(table, key));
  if (row != nullptr) call.set_output(++*row);
  return row != nullptr ? Verdict::kCommitted : Verdict::kMissing;
}

inline Verdict add(txn::Transaction& tx, Call& call) {
  return add_one(tx, call, call.input<Input>().table, call.input<Input>().key);
}

inline Verdict add_to_total(txn::Transaction& tx, Call& call) {
  return add_one(tx, call, kTotals, call.input<Input>().other);
}

inline Verdict read(txn::Transaction& tx, Call& call) {
  const void* const row = tx.read_row(kAccounts, call.input<Input>().key, 8);
  if (row != nullptr) call.set_output(*static_cast<const std::uint64_t*>(row));
  return row != nullptr ? Verdict::kCommitted : Verdict::kMissing;
}

inline Verdict insert(txn::Transaction& tx, Call& call) {
  tx.insert_row(call.input<Input>().table, call.input<Input>().key);
  return Verdict::kCommitted;
}

inline Verdict erase(txn::Transaction& tx, Call& call) {
  return tx.erase(call.input<Input>().table, call.input<Input>().key) ? Verdict::kCommitted
                                                                      : Verdict::kMissing;
}

inline Verdict scan(txn::Transaction& tx, Call& call) {
  const auto in = call.input<Input>();
  std::vector<txn::Row> rows(in.count);
  call.set_output(
      tx.scan(kEntries, in.key, in.other, rows, txn::Transaction::Intent::kRead).size());
  return Verdict::kCommitted;
}

inline Verdict add_and_throw(txn::Transaction& tx, Call& call) {
  add(tx, call);
  tx.insert_row(kEntries, call.input<Input>().other);
  throw std::runtime_error("no such customer");
}

inline Verdict add_many(txn::Transaction& tx, Call& call) {
  Verdict verdict = Verdict::kCommitted;
  for (Key i = 0; i < call.input<Input>().count && verdict == Verdict::kCommitted; ++i)
    verdict = add_one(tx, call, kAccounts, call.input<Input>().key + i);
  return verdict;
}

template <bool Modifies>
void declare(const Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({kAccounts, call.input<Input>().key, Modifies});
}

/// With chopping it has only kAdd, and kChain, which adds to a local total and then to an account.
inline txn::Schema schema_for(const drtm::Options& options, std::size_t capacity) {
  const txn::Piece adds{add, declare<true>, {{"accounts", txn::Use::Mode::kAdd}}};
  txn::Schema schema{
      {{.name = "accounts", .capacity = capacity},
       {.name = "entries", .kind = txn::Table::Kind::kOrdered, .capacity = capacity},
       {.name = "totals", .capacity = 1}},
      {{"add", {adds}},
       {"chain", {{add_to_total, nullptr, {{"totals", txn::Use::Mode::kAdd}}}, adds}},
       {"read", {{read, declare<false>}}, true},
       {"insert", {{insert}}},
       {"erase", {{erase}}},
       {"scan", {{scan}}, true},
       {"throw", {{add_and_throw, declare<true>}}},
       {"add many", {{add_many}}}}};
  if (options.chopping) schema.procedures.resize(kRead);
  return schema;
}

/// Logged nodes, all of which this thread polls. Each has `accounts` accounts and one total.
class Cluster {
 public:
  Cluster(const fabric::Options& on, const drtm::Options& options, std::size_t accounts = 16)
      : options_(options), schema_(schema_for(options, 2 * accounts)), hosts_(options.nodes) {
    for (std::size_t node = 0; node < hosts_.size(); ++node) {
      Host& host = hosts_[node];
      host.fabric = fabric::open(on);
      host.tables = pmem::Pool::create({.size = drtm::Node::memory_size(schema_, options)});
      while (host.logs.size() < options.workers)
        host.logs.push_back(pmem::Pool::create({.size = drtm::kLeastLog}));
      const auto populate = [&](const txn::Loader& load) {
        const std::uint64_t zero = 0;
        for (Key key = 0; key < accounts; ++key) load(kAccounts, key_on(node, key), &zero);
        load(kTotals, key_on(node, 0), &zero);
      };
      host.node =
          drtm::Node::create(*host.fabric, schema_, options_of(node), populate, host.durability());
      join(node);
    }
  }

  drtm::Node& operator[](std::size_t node) const { return *hosts_[node].node; }
  [[nodiscard]] drtm::Worker& worker(std::size_t node) const { return (*this)[node].worker(0); }

  /// The others are not told.
  void crash(std::size_t node) { hosts_[node].node.reset(); }
  void recover(std::size_t node) {
    Host& host = hosts_[node];
    host.node.reset();
    host.node = drtm::Node::recover(*host.fabric, schema_, options_of(node), host.durability());
    join(node);
  }
  /// A node that is paused is not polled.
  void set_paused(std::size_t node, bool is_paused) { hosts_[node].is_paused = is_paused; }

  /// Returns the call's tag in `results`.
  std::uint64_t start(std::size_t node, const Call& call, std::optional<std::size_t> home = {}) {
    worker(node).start(call, ++tags_, home);
    return tags_;
  }
  /// Returns whether all the nodes that it has polled are idle.
  bool poll() {
    bool is_idle = true;
    for (Host& host : hosts_) {
      if (!host.node || host.is_paused) continue;
      for (const drtm::Result& result : host.node->worker(0).poll()) results[result.tag] = result;
      is_idle &= host.node->worker(0).is_idle();
    }
    return is_idle;
  }
  void poll_until(const std::function<bool()>& condition) {
    Waiter(soon(), "progress of", "the nodes").until([&] {
      poll();
      return condition();
    });
  }
  void poll_for(double seconds) {
    const Deadline end = Deadline::after(seconds);
    poll_until([&] { return end.expired(); });
  }
  void come_to_rest() {
    poll_until([&] { return poll(); });
  }
  drtm::Result await(std::uint64_t tag) {
    poll_until([&] { return results.contains(tag); });
    return results.extract(tag).mapped();
  }
  drtm::Result run(std::size_t node, const Call& call, std::optional<std::size_t> home = {}) {
    return await(start(node, call, home));
  }

  [[nodiscard]] std::uint64_t sum_of(std::size_t node, txn::TableId table = kAccounts) const {
    std::uint64_t sum = 0;
    (*this)[node].inspector()(table, [&](const txn::Row& row) { sum += row.as<std::uint64_t>(); });
    return sum;
  }

  std::map<std::uint64_t, drtm::Result> results;

 private:
  struct Host {
    [[nodiscard]] drtm::Durability durability() const {
      drtm::Durability made{tables.get()};
      for (const auto& log : logs) made.logs.push_back(wal::local_copy(*log));
      return made;
    }

    std::unique_ptr<fabric::Fabric> fabric;
    std::unique_ptr<pmem::Pool> tables;
    std::vector<std::unique_ptr<pmem::Pool>> logs;
    std::unique_ptr<drtm::Node> node;
    bool is_paused = false;
  };

  [[nodiscard]] drtm::Options options_of(std::size_t node) const {
    drtm::Options own = options_;
    own.node = node;
    own.location_cache = 8192;
    return own;
  }
  void join(std::size_t node) {
    for (std::size_t other = 0; other < hosts_.size(); ++other) {
      for (std::size_t number = 0; hosts_[other].node && number < options_.workers; ++number) {
        (*this)[other].worker(number).disconnect(node);
        connect_workers((*this)[node].worker(number), node, (*this)[other].worker(number), other);
      }
    }
  }

  drtm::Options options_;
  txn::Schema schema_;
  std::vector<Host> hosts_;
  std::uint64_t tags_ = 0;
};

/// A suite that runs with drtm and occ, on shm and hostile.
class OnBothFabrics : public testing::TestWithParam<std::tuple<drtm::Protocol, std::string>> {
 protected:
  static Cluster make_cluster(drtm::Options options, std::size_t accounts = 16) {
    options.protocol = std::get<0>(GetParam());
    return {{.backend = std::get<1>(GetParam())}, options, accounts};
  }
};

#define HETBENCH_ON_BOTH_FABRICS(suite)                                                          \
  INSTANTIATE_TEST_SUITE_P(                                                                      \
      Drtm, suite,                                                                               \
      testing::Combine(testing::Values(drtm::Protocol::kDrtm, drtm::Protocol::kOcc),             \
                       testing::Values("shm", "hostile")),                                       \
      [](const auto& each) {                                                                     \
        return fmt::format(                                                                      \
            "{}_{}", drtm::kProtocolNames.at(static_cast<std::size_t>(std::get<0>(each.param))), \
            std::get<1>(each.param));                                                            \
      })

/// Does something to the nodes when one of them next comes to a step.
class AtStep {
 public:
  void next(std::size_t node, Step step, std::function<void()> action) {
    awaited_ = {node, step};
    action_ = std::move(action);
  }

 private:
  std::pair<std::size_t, Step> awaited_;
  std::function<void()> action_;
  Sabotage sabotage_{{.at_step = [this](std::size_t node, std::size_t /*worker*/, Step step) {
    if (action_ && awaited_ == std::pair(node, step)) std::exchange(action_, {})();
  }}};
};

}  // namespace hetbench::test::ledger
