#include "workloads/smallbank/smallbank.hpp"

#include <algorithm>
#include <utility>

#include <hetbench/error.hpp>

#include "workloads/txn/random.hpp"

namespace hetbench::smallbank {
namespace {

using txn::Call;
using txn::Key;
using txn::Transaction;
using txn::Verdict;

constexpr const char* kInvariant = "each customer has what the committed calls left";

struct Savings {
  static constexpr txn::TableId kTable = 0;
  std::int64_t cents;
};

struct Checking {
  static constexpr txn::TableId kTable = 1;
  std::int64_t cents;
};

struct Input {
  Key first = 0;
  Key second = 0;
  std::int64_t amount = 0;
};

/// `first` and `second` are what each of the two customers has gained.
struct Output {
  std::int64_t first = 0;
  std::int64_t second = 0;
  std::int64_t balance = 0;
};

Verdict finish(Call& call, const Output& output) {
  call.set_output(output);
  return Verdict::kCommitted;
}

Verdict balance(Transaction& tx, Call& call) {
  const auto* savings = tx.read<Savings>(call.input<Input>().first);
  const auto* checking = tx.read<Checking>(call.input<Input>().first);
  if (savings == nullptr || checking == nullptr) return Verdict::kMissing;
  return finish(call, {.balance = savings->cents + checking->cents});
}

template <class Account>
Verdict deposit(Transaction& tx, Call& call) {
  const auto in = call.input<Input>();
  auto* account = tx.modify<Account>(in.first);
  if (account == nullptr) return Verdict::kMissing;
  account->cents += in.amount;
  return finish(call, {in.amount});
}

Verdict write_check(Transaction& tx, Call& call) {
  const auto in = call.input<Input>();
  const auto* savings = tx.read<Savings>(in.first);
  auto* checking = tx.modify<Checking>(in.first);
  if (savings == nullptr || checking == nullptr) return Verdict::kMissing;
  const std::int64_t charge = in.amount + (savings->cents + checking->cents < in.amount ? 100 : 0);
  checking->cents -= charge;
  return finish(call, {-charge});
}

Verdict send_payment(Transaction& tx, Call& call) {
  const auto in = call.input<Input>();
  auto* from = tx.modify<Checking>(in.first);
  auto* to = tx.modify<Checking>(in.second);
  if (from == nullptr || to == nullptr) return Verdict::kMissing;
  if (from->cents < in.amount) return Verdict::kRolledBack;
  from->cents -= in.amount;
  to->cents += in.amount;
  return finish(call, {-in.amount, in.amount});
}

Verdict amalgamate(Transaction& tx, Call& call) {
  const auto in = call.input<Input>();
  auto* savings = tx.modify<Savings>(in.first);
  auto* checking = tx.modify<Checking>(in.first);
  auto* to = tx.modify<Checking>(in.second);
  if (savings == nullptr || checking == nullptr || to == nullptr) return Verdict::kMissing;
  const std::int64_t all = std::exchange(savings->cents, 0) + std::exchange(checking->cents, 0);
  to->cents += all;
  return finish(call, {-all, all});
}

void declare_payee(const Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({Checking::kTable, call.input<Input>().second, true});
}

/// How a procedure uses an account.
enum Access : std::uint8_t { kUnused, kRead, kModified };

template <Access OwnSavings, Access OwnChecking, Access PayeesChecking = kUnused>
void lock_accounts(Transaction& /*tx*/, const Call& call, std::vector<txn::Lock>& locks) {
  const auto in = call.input<Input>();
  const auto lock = [&](txn::TableId table, Key key, Access access) {
    if (access != kUnused) locks.push_back({table, key, access == kModified});
  };
  lock(Savings::kTable, in.first, OwnSavings);
  lock(Checking::kTable, in.first, OwnChecking);
  lock(Checking::kTable, in.second, PayeesChecking);
}

std::int64_t opening_balance(txn::TableId table, Key key) {
  return 1'000'000 + static_cast<std::int64_t>(mix(table, key) % 4'000'001);
}

class BankTerminal final : public txn::Terminal {
 public:
  BankTerminal(const Options& options, std::size_t node, std::size_t thread)
      : options_(options), node_(node), random_(mix(options.seed, mix(node, thread))) {}

  void next(Call& call) override {
    // Send-payment has 25%, and the other five 15% each.
    constexpr std::array<std::int64_t, 6> kAmounts = {0, 130, 2020, 500, 0, 500};
    call = {.procedure = static_cast<std::uint8_t>(std::min(random_.below(100) / 15, 5U))};
    Input in{customer_on(node_), 0, kAmounts[call.procedure]};
    if (call.procedure >= 4) {
      const std::size_t node = options_.nodes > 1 && random_.chance(options_.remote)
                                   ? random_.other_than(node_, options_.nodes)
                                   : node_;
      do {
        in.second = customer_on(node);
      } while (in.second == in.first);
    }
    call.set_input(in);
  }

  void committed(const Call& call) override {
    moved_ += mix(call.input<Input>().first) * call.output<Output>().first +
              mix(call.input<Input>().second) * call.output<Output>().second;
  }
  [[nodiscard]] txn::Balances balances() const override { return {{kInvariant, -moved_}}; }

 private:
  Key customer_on(std::size_t node) {
    return txn::key_on(
        node, random_.below(random_.chance(0.9) ? std::max<std::size_t>(options_.accounts / 25, 2)
                                                : options_.accounts));
  }

  Options options_;
  std::size_t node_;
  txn::Random random_;
  std::uint64_t moved_ = 0;
};

}  // namespace

SmallBank::SmallBank(const Options& options) : options_(options) {
  if (options.accounts < 2) throw InputError("each node needs two accounts; raise accounts");
  const std::vector<txn::Use> reads = {{"accounts", txn::Use::Mode::kRead}};
  const std::vector<txn::Use> writes = {{"accounts", txn::Use::Mode::kWrite}};
  schema = {{{.name = "savings", .capacity = options.accounts},
             {.name = "checking", .capacity = options.accounts}},
            {{.name = "balance",
              .pieces = {{balance, nullptr, reads}},
              .read_only = true,
              .declare_locks = lock_accounts<kRead, kRead>},
             {.name = "deposit_checking",
              .pieces = {{deposit<Checking>, nullptr, writes}},
              .declare_locks = lock_accounts<kUnused, kModified>},
             {.name = "transact_savings",
              .pieces = {{deposit<Savings>, nullptr, writes}},
              .declare_locks = lock_accounts<kModified, kUnused>},
             {.name = "write_check",
              .pieces = {{write_check, nullptr, writes}},
              .declare_locks = lock_accounts<kRead, kModified>},
             {.name = "amalgamate",
              .pieces = {{amalgamate, declare_payee, writes}},
              .declare_locks = lock_accounts<kModified, kModified, kModified>},
             {.name = "send_payment",
              .pieces = {{.run = send_payment,
                          .declare = declare_payee,
                          .uses = writes,
                          .may_roll_back = true}},
              .declare_locks = lock_accounts<kUnused, kModified, kModified>}}};
}

void SmallBank::load(std::size_t node, const txn::Loader& add) const {
  for (const txn::TableId table : {Savings::kTable, Checking::kTable}) {
    for (Key key = txn::key_on(node, 0); key < txn::key_on(node, options_.accounts); ++key) {
      const std::int64_t cents = opening_balance(table, key);
      add(table, key, &cents);
    }
  }
}

std::unique_ptr<txn::Terminal> SmallBank::terminal(std::size_t node, std::size_t thread,
                                                   std::size_t /*threads*/) const {
  return std::make_unique<BankTerminal>(options_, node, thread);
}

// Each gain is multiplied by a hash of its customer, so money that went to the wrong one shows too.
txn::Balances SmallBank::audit(std::size_t /*node*/, const txn::Inspector& inspect) const {
  std::uint64_t gained = 0;
  std::uint64_t missing = 2 * options_.accounts;
  for (const txn::TableId table : {Savings::kTable, Checking::kTable}) {
    inspect(table, [&](const txn::Row& row) {
      gained += mix(row.key) * (row.as<const std::int64_t>() - opening_balance(table, row.key));
      --missing;
    });
  }
  return {{kInvariant, gained}, {"every account is there", missing}};
}

txn::WorkloadType workload_type() {
  static constexpr param::CountOrWord kAccounts{
      .name = "accounts",
      .fallback = "auto",
      .min = 2,
      .max = 1e11,
      .help = "Customers on all ranks together; auto is 100,000 for each thread"};
  static constexpr param::Number kRemote{
      .name = "remote",
      .fallback = "0.01",
      .max = 1,
      .help =
          "Share of the transactions between two customers in which the second is on another rank"};
  return {.parameters = {kAccounts, kRemote},
          .transactions = {"balance", "deposit_checking", "transact_savings", "write_check",
                           "send_payment", "amalgamate"},
          .make = [](const Params& params) {
            const std::size_t ranks = params[txn::kRanks];
            const std::size_t accounts =
                params[kAccounts].value_or(Options{}.accounts * ranks * params[param::kThreads]);
            return std::make_unique<SmallBank>(Options{ranks, (accounts + ranks - 1) / ranks,
                                                       params[kRemote], params[param::kSeed]});
          }};
}

}  // namespace hetbench::smallbank
