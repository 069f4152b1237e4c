#pragma once

#include <set>

#include "tests/drtm/support.hpp"
#include "tests/support/shadowed_file.hpp"

// Nodes on memory with ADR, whose power can be cut, and a workload that shows any word that is
// lost.
namespace hetbench::test {

/// A transfer moves an amount between the same column of two accounts, leaves a receipt, and
/// inserts or erases a token. The receipts say which transfers have committed, and all else
/// follows.
struct Ledger {
  static constexpr std::size_t kAccounts = 6;
  static constexpr std::size_t kColumns = 24;
  static constexpr std::size_t kTokens = 3;

  struct Account {
    static constexpr txn::TableId kTable = 0;
    std::array<std::uint64_t, kColumns> columns;
  };
  struct Token {
    static constexpr txn::TableId kTable = 1;
    std::array<Key, 10> keys;
  };
  struct Transfer {
    static constexpr txn::TableId kTable = 2;
    [[nodiscard]] Key token() const { return key_on(txn::node_of(from), number % kTokens); }

    std::uint64_t number;
    Key from;
    Key to;
    std::uint64_t column;
  };

  /// Columns further back change more seldom, so the rows' changed parts keep growing.
  static Transfer transfer(std::uint64_t number, std::size_t node, std::size_t nodes) {
    return {number, key_on(node, mix(number, 1) % kAccounts),
            key_on(mix(number, 2) % nodes, mix(number, 3) % kAccounts),
            mix(number, 4) % std::min(1 + number / 4, kColumns)};
  }
  static Verdict debit(txn::Transaction& tx, Call& call) {
    const auto in = call.input<Transfer>();
    auto* const from = tx.modify<Account>(in.from);
    if (from == nullptr) return Verdict::kMissing;
    from->columns.at(in.column) -= mix(in.number);
    tx.insert<Transfer>(key_on(txn::node_of(in.from), in.number)) = in;
    if (!tx.erase(Token::kTable, in.token())) tx.insert<Token>(in.token()).keys.fill(in.token());
    return Verdict::kCommitted;
  }
  static void declare(const Call& call, std::vector<txn::RemoteUse>& uses) {
    uses.push_back({Account::kTable, call.input<Transfer>().to, true});
  }
  static Verdict credit(txn::Transaction& tx, Call& call) {
    const auto in = call.input<Transfer>();
    auto* const to = tx.modify<Account>(in.to);
    if (to == nullptr) return Verdict::kMissing;
    to->columns.at(in.column) += mix(in.number);
    return Verdict::kCommitted;
  }

  static inline const txn::Schema kSchema{
      .tables = {{.name = "accounts", .row_size = sizeof(Account), .capacity = kAccounts},
                 {.name = "tokens", .row_size = sizeof(Token), .capacity = 20},
                 {.name = "receipts",
                  .kind = txn::Table::Kind::kOrdered,
                  .row_size = sizeof(Transfer),
                  .capacity = 2000}},
      .procedures = {{.name = "transfer",
                      .pieces = {{debit, nullptr, {{"tokens", txn::Use::Mode::kWrite}}},
                                 {credit, declare, {{"columns", txn::Use::Mode::kAdd}}}}}}};
};

/// A copy of a log that answers as late as a replica would, so that other calls run, and make
/// checkpoints, between a commit's record and its writes.
class LateCopy final : public wal::Copy {
 public:
  explicit LateCopy(pmem::Memory& memory) : real_(std::move(wal::local_copy(memory).front())) {}

  [[nodiscard]] const std::string& name() const override { return real_->name(); }
  [[nodiscard]] std::size_t size() const override { return real_->size(); }
  [[nodiscard]] pmem::Survives survives() const override { return real_->survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return nullptr; }
  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline deadline) override {
    return real_->view(offset, length, deadline);
  }
  void start(std::span<const durable::Piece> pieces) override {
    real_->start(pieces);
    answered_at_.push_back(polls_ + 5);
  }
  std::size_t poll() override {
    ++polls_;
    std::erase_if(answered_at_, [&](std::size_t due) { return due <= polls_; });
    return answered_at_.size();
  }

 private:
  std::unique_ptr<wal::Copy> real_;
  std::size_t polls_ = 0;
  std::vector<std::size_t> answered_at_;
};

/// All its workers are polled on the caller's thread.
class CutCluster {
 public:
  /// A node's tables, and then a log for each worker.
  struct Machine {
    std::vector<std::unique_ptr<ShadowedFile>> memories;
    int boots = 0;
    std::unique_ptr<fabric::Fabric> fabric;
    std::unique_ptr<drtm::Node> node;
  };

  /// A worker makes a checkpoint, and asks for a flush, after so many bytes. 0 is as in the
  /// product.
  CutCluster(std::string backend, drtm::Options common, std::size_t checkpoint_interval)
      : options(std::move(common)),
        machines(options.nodes),
        backend_(std::move(backend)),
        checkpoint_interval_(checkpoint_interval) {
    options.separate_clocks = false;
    options.location_cache = 4096;
    options.timeout = 60;
  }
  ~CutCluster() { at_ordering_point = nullptr; }

  void create(std::size_t node) {
    machines[node] = {};
    std::vector<std::size_t> sizes(1 + options.workers, drtm::kLeastLog);
    sizes[0] = drtm::Node::memory_size(Ledger::kSchema, options);
    for (const std::size_t size : sizes)
      machines[node].memories.push_back(
          std::make_unique<ShadowedFile>(std::make_unique<ShadowMemory>(size)));
    open(node, [&](auto&&... arguments) { return create_node(node, arguments...); });
  }
  void create_all() {
    for (std::size_t node = 0; node < options.nodes; ++node) create(node);
  }
  void recover(std::size_t node) {
    open(node, [](fabric::Fabric& fabric, const drtm::Options& own, drtm::Durability& durability) {
      return drtm::Node::recover(fabric, Ledger::kSchema, own, std::move(durability));
    });
  }
  /// Returns a machine that has not yet started, with what a cut would now leave of that one.
  [[nodiscard]] Machine after_power_cut(std::size_t node) {
    Machine left{.boots = machines[node].boots + 1};
    for (const auto& memory : machines[node].memories)
      left.memories.push_back(memory->after_power_cut(random_));
    return left;
  }
  /// Ends a node, and puts another machine in its place.
  void replace(std::size_t node, Machine next) {
    for (const auto& memory : machines[node].memories) memory->shadow->at_ordering_point = nullptr;
    machines[node].node.reset();
    machines[node] = std::move(next);
    for (const Machine& other : machines) {
      for (std::size_t worker = 0; other.node && worker < options.workers; ++worker)
        other.node->worker(worker).disconnect(node);
    }
  }
  void cut(std::size_t node) { replace(node, after_power_cut(node)); }

  /// Polls each worker of each node that runs, after starting a call if `starts`. Returns whether
  /// all are idle.
  bool poll(bool starts) {
    bool is_idle = true;
    for (std::size_t node = 0; node < options.nodes; ++node) {
      for (std::size_t number = 0; machines[node].node && number < options.workers; ++number) {
        drtm::Worker& worker = machines[node].node->worker(number);
        if (starts && worker.room() > 0)
          start(worker, Ledger::transfer(++started, node, options.nodes));
        for (const drtm::Result& result : worker.poll()) {
          EXPECT_THAT(result.verdict, testing::AnyOf(Verdict::kCommitted, Verdict::kUnavailable));
          (result.verdict == Verdict::kCommitted ? acknowledged : refused).insert(result.tag);
        }
        is_idle &= worker.is_idle();
      }
    }
    return is_idle;
  }
  static void start(drtm::Worker& worker, const Ledger::Transfer& transfer) {
    Call call;
    call.set_input(transfer);
    worker.start(call, transfer.number);
  }
  /// A worker that is idle may be given work by one that is polled after it.
  void come_to_rest() {
    int idle_rounds = 0;
    Waiter(soon(), "the end of work on", "the nodes").until([&] {
      idle_rounds = poll(false) ? idle_rounds + 1 : 0;
      return idle_rounds == 2;
    });
  }

  /// Returns what is wrong with the tables of nodes at rest, or an empty string.
  [[nodiscard]] std::string fault() const {
    std::map<Key, Ledger::Account> accounts;
    std::set<Key> tokens;
    std::set<std::uint64_t> committed;
    bool is_torn = false;
    const auto toggle = [&](Key token) {
      if (tokens.erase(token) == 0) tokens.insert(token);
    };
    for (const Machine& machine : machines) {
      if (machine.node->locks_held() != 0) return "a row is locked";
      if (machine.node->may_be_torn()) return "the tables say that they may be torn";
      machine.node->inspector()(Ledger::Account::kTable, [&](const txn::Row& row) {
        accounts[row.key] = row.as<const Ledger::Account>();
      });
      machine.node->inspector()(Ledger::Token::kTable, [&](const txn::Row& row) {
        is_torn |= std::ranges::count(row.as<const Ledger::Token>().keys, row.key) != 10;
        toggle(row.key);
      });
    }
    if (accounts.size() != options.nodes * Ledger::kAccounts) return "an account is missing";
    for (std::size_t node = 0; node < options.nodes; ++node) {
      machines[node].node->inspector()(Ledger::Transfer::kTable, [&](const txn::Row& row) {
        const auto& done = row.as<const Ledger::Transfer>();
        is_torn |= row.key != key_on(node, done.number);
        committed.insert(done.number);
        accounts[done.from].columns.at(done.column) += mix(done.number);
        accounts[done.to].columns.at(done.column) -= mix(done.number);
        toggle(done.token());
      });
    }
    if (is_torn) return "a row is torn";
    if (!std::ranges::includes(committed, acknowledged)) return "an acknowledged call is lost";
    if (std::ranges::any_of(refused, [&](std::uint64_t call) { return committed.contains(call); }))
      return "a call that ended as unavailable has committed";
    for (const auto& [key, account] : accounts) {
      if (std::ranges::max(account.columns) != 0) return fmt::format("account {:x} is wrong", key);
    }
    return tokens.empty() ? "" : "a token is wrong";
  }

  drtm::Options options;
  std::vector<Machine> machines;
  /// It is given the node whose tables or log are about to be drained, or just have been.
  std::function<void(std::size_t node)> at_ordering_point;
  bool has_late_logs = false;
  std::uint64_t started = 0;
  std::set<std::uint64_t> acknowledged;
  std::set<std::uint64_t> refused;

 private:
  static std::unique_ptr<drtm::Node> create_node(std::size_t node, fabric::Fabric& fabric,
                                                 const drtm::Options& own,
                                                 drtm::Durability& durability) {
    const auto populate = [&](const txn::Loader& add) {
      const Ledger::Account empty{};
      for (Key key = 0; key < Ledger::kAccounts; ++key)
        add(Ledger::Account::kTable, key_on(node, key), &empty);
    };
    return drtm::Node::create(fabric, Ledger::kSchema, own, populate, std::move(durability));
  }
  template <class Make>
  void open(std::size_t node, const Make& make) {
    Machine& machine = machines[node];
    drtm::Durability durability{machine.memories[0].get()};
    for (const auto& memory : machine.memories) {
      if (memory.get() != durability.memory) {
        wal::Copies& log = durability.logs.emplace_back(wal::local_copy(*memory));
        if (has_late_logs) log.front() = std::make_unique<LateCopy>(*memory);
      }
      memory->shadow->at_ordering_point = [this, node] {
        if (at_ordering_point) at_ordering_point(node);
      };
    }
    drtm::Options own = options;
    own.node = node;
    machine.fabric = fabric::open({.backend = backend_, .seed = random_()});
    const Sabotage sabotage({.boot_id = fmt::format("boot {}", machine.boots),
                             .checkpoint_interval = checkpoint_interval_,
                             .skips_wait_for_leases = true});
    machine.node = make(*machine.fabric, own, durability);
    for (std::size_t other = 0; other < options.nodes; ++other) {
      for (std::size_t worker = 0; machines[other].node && worker < options.workers; ++worker)
        connect_workers(machine.node->worker(worker), node, machines[other].node->worker(worker),
                        other);
    }
  }

  std::string backend_;
  std::size_t checkpoint_interval_;
  std::mt19937_64 random_{1};
};

}  // namespace hetbench::test
