#pragma once

#include <mutex>
#include <thread>

#include <hetbench/drtm.hpp>

#include "tests/drtm/sabotage.hpp"
#include "tests/support/fabrics.hpp"
#include "workloads/tpcc/tpcc.hpp"

namespace hetbench::test {

using txn::Call;
using txn::Key;
using txn::key_on;
using txn::Verdict;

inline tpcc::Options small_tpcc(std::size_t nodes) {
  return {.nodes = nodes,
          .remote_line = 0.3,
          .remote_payment = 0.5,
          .room = 6000,
          .items = 40,
          .customers = 30};
}

inline void add_to(txn::Balances& total, const txn::Balances& more) {
  for (const auto& [name, value] : more) total[name] += value;
  std::erase_if(total, [](const auto& balance) { return balance.second == 0; });
}

/// Tables and procedures with which a test can do one thing at a time.
class Toy final : public txn::Workload {
 public:
  enum Tables : txn::TableId { kCells, kMembers };
  enum Procedures : std::uint8_t { kCopyPlusOne, kGet, kInsert, kErase, kJoin, kReplaceAll, kPeek };
  static constexpr std::size_t kLoadedCells = 4;
  static constexpr std::uint64_t kMostMembers = 3;

  struct Input {
    Key key = 0;
    Key other = 0;
    std::uint64_t table = kCells;
  };

  Toy() {
    schema = {{{.name = "cells", .capacity = 200},
               {.name = "members", .kind = txn::Table::Kind::kOrdered, .capacity = 200}},
              {{"copy", {{copy_plus_one, declare_both}}},
               {"get", {{get, declare_first}}, true},
               {"insert", {{insert}}},
               {"erase", {{erase}}},
               {"join", {{join}}},
               {"replace", {{replace_all}}},
               {"peek", {{get}}, true}}};
  }

  static Call call(Procedures procedure, const Input& input) {
    Call made{.procedure = procedure};
    made.set_input(input);
    return made;
  }

  void load(std::size_t node, const txn::Loader& add) const override {
    for (std::uint64_t cell = 0, zero = 0; cell < kLoadedCells; ++cell)
      add(kCells, key_on(node, cell), &zero);
  }
  /// All its calls are joins.
  [[nodiscard]] std::unique_ptr<txn::Terminal> terminal(std::size_t node, std::size_t thread,
                                                        std::size_t /*threads*/) const override {
    return std::make_unique<Joiner>(node, thread);
  }
  [[nodiscard]] txn::Balances audit(std::size_t /*node*/,
                                    const txn::Inspector& inspect) const override {
    std::uint64_t members = 0;
    inspect(kMembers, [&](const txn::Row& /*row*/) { ++members; });
    return {{"members", members}};
  }

 private:
  class Joiner final : public txn::Terminal {
   public:
    Joiner(std::size_t node, std::size_t thread) : node_(node), random_(mix(node, thread)) {}
    void next(Call& next) override {
      next = call(kJoin, {key_on(node_, mix(++random_) >> 8), key_on(node_, 0)});
    }
    void committed(const Call& done) override {
      members_ += done.output<std::uint64_t>() < kMostMembers ? 1 : -1;
      crowded_ += done.output<std::uint64_t>() > kMostMembers ? 1 : 0;
    }
    [[nodiscard]] txn::Balances balances() const override {
      return {{"members", -members_}, {"never too many", crowded_}};
    }

   private:
    std::size_t node_;
    std::uint64_t random_;
    std::uint64_t members_ = 0;
    std::uint64_t crowded_ = 0;
  };

  static std::uint64_t& number_in(void* row) { return *static_cast<std::uint64_t*>(row); }
  static txn::TableId table_of(const Call& call) {
    return static_cast<txn::TableId>(call.input<Input>().table);
  }
  static void declare_first(const Call& call, std::vector<txn::RemoteUse>& uses) {
    uses.push_back({kCells, call.input<Input>().key, false});
  }
  static void declare_both(const Call& call, std::vector<txn::RemoteUse>& uses) {
    declare_first(call, uses);
    uses.push_back({kCells, call.input<Input>().other, true});
  }

  static Verdict get(txn::Transaction& tx, Call& call) {
    const auto* row =
        static_cast<const std::uint64_t*>(tx.read_row(table_of(call), call.input<Input>().key, 8));
    if (row != nullptr) call.set_output(*row);
    return row != nullptr ? Verdict::kCommitted : Verdict::kMissing;
  }
  static Verdict copy_plus_one(txn::Transaction& tx, Call& call) {
    void* const to = get(tx, call) == Verdict::kCommitted
                         ? tx.modify_row(kCells, call.input<Input>().other)
                         : nullptr;
    if (to != nullptr) number_in(to) = call.output<std::uint64_t>() + 1;
    return to != nullptr ? Verdict::kCommitted : Verdict::kMissing;
  }
  static Verdict insert(txn::Transaction& tx, Call& call) {
    number_in(tx.insert_row(table_of(call), call.input<Input>().key)) = call.input<Input>().other;
    return Verdict::kCommitted;
  }
  static Verdict erase(txn::Transaction& tx, Call& call) {
    return tx.erase(table_of(call), call.input<Input>().key) ? Verdict::kCommitted
                                                             : Verdict::kMissing;
  }
  static std::span<txn::Row> members(txn::Transaction& tx, const Call& call,
                                     std::span<txn::Row> room) {
    const Key first = key_on(txn::node_of(call.input<Input>().key), 0);
    return tx.scan(kMembers, first, first + (key_on(1, 0) - 1), room,
                   txn::Transaction::Intent::kRead);
  }
  /// Two joins write no common row, so only the check for phantoms keeps them from both getting in.
  static Verdict join(txn::Transaction& tx, Call& call) {
    std::array<txn::Row, 8> room;
    const std::span<txn::Row> seen = members(tx, call, room);
    call.set_output(std::uint64_t{seen.size()});
    if (seen.size() >= kMostMembers)
      return tx.erase(kMembers, seen.front().key) ? Verdict::kCommitted : Verdict::kMissing;
    tx.insert_row(kMembers, call.input<Input>().key);
    return Verdict::kCommitted;
  }
  /// Erases the members one at a time, and then works on its own insert.
  static Verdict replace_all(txn::Transaction& tx, Call& call) {
    std::array<txn::Row, 1> room;
    for (int left = 200; left > 0 && !members(tx, call, room).empty(); --left)
      tx.erase(kMembers, room[0].key);
    const auto in = call.input<Input>();
    number_in(tx.insert_row(kMembers, in.key)) = 5;
    tx.insert_row(kMembers, in.other);
    void* const own = tx.modify_row(kMembers, in.key);
    if (own != nullptr) ++number_in(own);
    return tx.erase(kMembers, in.other) && tx.read_row(kMembers, in.other, 8) == nullptr
               ? Verdict::kCommitted
               : Verdict::kMissing;
  }
};

inline void connect_workers(drtm::Worker& near, std::size_t near_node, drtm::Worker& far,
                            std::size_t far_node) {
  const fabric::Address near_address = near.address(far_node);
  const fabric::Address far_address = far.address(near_node);
  near.connect(far_node, far_address, fmt::format("node {}", far_node));
  if (&near != &far) far.connect(near_node, near_address, fmt::format("node {}", near_node));
}

/// Nodes in this process.
class Nodes {
 public:
  Nodes(fabric::Options on, const txn::Workload& workload, const drtm::Options& options,
        const std::function<void(drtm::Options&)>& adjust = {})
      : workload_(workload), workers_(options.workers) {
    for (std::size_t node = 0; node < options.nodes; ++node, ++on.seed) {
      drtm::Options own = options;
      own.node = node;
      own.separate_clocks = false;
      own.location_cache = std::min<std::size_t>(own.location_cache, 8192);
      own.timeout = 60;
      if (adjust) adjust(own);
      fabrics_.push_back(fabric::open(on));
      nodes_.push_back(
          drtm::Node::create(*fabrics_.back(), workload.schema, own,
                             [&](const txn::Loader& add) { workload.load(node, add); }));
      for (std::size_t other = 0; other <= node; ++other) {
        for (std::size_t worker = 0; worker < workers_; ++worker)
          connect_workers((*this)[node].worker(worker), node, (*this)[other].worker(worker), other);
      }
    }
  }

  drtm::Node& operator[](std::size_t node) const { return *nodes_[node]; }

  /// With every other worker polled on this thread meanwhile.
  drtm::Result run(std::size_t node, const Call& call, std::optional<std::size_t> home = {}) const {
    (*this)[node].worker(0).start(call, 0, home);
    std::optional<drtm::Result> ended;
    Waiter(soon(), "a result from", "the nodes").until([&] {
      bool idle = true;
      for (const auto& each : nodes_) {
        for (const drtm::Result& result : each->worker(0).poll()) ended = result;
        idle &= each->worker(0).is_idle();
      }
      return ended && idle;
    });
    return *ended;
  }

  /// A thread for each worker, with that many calls from its terminal. Throws what one has thrown.
  void work(std::size_t calls) {
    std::atomic<std::size_t> working = nodes_.size() * workers_;
    std::mutex mutex;
    std::exception_ptr error;
    std::atomic<bool> has_failed = false;
    const auto drive = [&](std::size_t node, std::size_t number) {
      drtm::Worker& worker = (*this)[node].worker(number);
      const auto terminal = workload_.terminal(node, number, workers_);
      Call call;
      bool done = false;
      for (std::size_t started = 0, ended = 0; working > 0 && !has_failed;) {
        for (; started < calls && worker.room() > 0; ++started) {
          terminal->next(call);
          worker.start(call, 0);
        }
        const std::span<const drtm::Result> results = worker.poll();
        for (const drtm::Result& result : results) {
          if (result.verdict == Verdict::kCommitted) terminal->committed(result.call);
          if (result.verdict == Verdict::kUnavailable) throw Timeout("{}", worker.explain(result));
          if (result.verdict > Verdict::kRolledBack) throw Error("{}", to_string(result.verdict));
        }
        ended += results.size();
        if (ended == calls && worker.is_idle() && !std::exchange(done, true)) --working;
        if (results.empty()) std::this_thread::yield();
      }
      const std::scoped_lock lock(mutex);
      add_to(ledger_, terminal->balances());
      stats += worker.take_stats();
    };
    {
      std::vector<std::jthread> threads;
      threads.reserve(nodes_.size() * workers_);
      for (std::size_t i = 0; i < nodes_.size() * workers_; ++i) {
        threads.emplace_back([&, i] {
          try {
            drive(i / workers_, i % workers_);
          } catch (const Error&) {
            if (!has_failed.exchange(true)) error = std::current_exception();
          }
        });
      }
    }
    if (error) std::rethrow_exception(error);
  }

  /// The invariants that do not hold.
  [[nodiscard]] txn::Balances broken() const {
    txn::Balances total = ledger_;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      add_to(total, workload_.audit(node, nodes_[node]->inspector()));
      add_to(total, {{"locks", nodes_[node]->locks_held()}});
    }
    return total;
  }

  [[nodiscard]] std::optional<std::string> anomaly() const {
    txn::History all;
    for (const auto& node : nodes_) {
      for (std::size_t worker = 0; worker < workers_; ++worker)
        std::ranges::copy(node->worker(worker).history(), std::back_inserter(all));
    }
    return all.empty() ? "no history" : txn::find_anomaly(all);
  }

  drtm::Stats stats;

 private:
  const txn::Workload& workload_;
  std::size_t workers_;
  std::vector<std::unique_ptr<fabric::Fabric>> fabrics_;
  std::vector<std::unique_ptr<drtm::Node>> nodes_;
  txn::Balances ledger_;
};

}  // namespace hetbench::test
