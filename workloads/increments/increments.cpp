#include "workloads/increments/increments.hpp"

#include <hetbench/detail/key_arithmetic.hpp>
#include <hetbench/error.hpp>

#include "workloads/txn/random.hpp"

namespace hetbench::increments {
namespace {

using txn::Key;

constexpr const char* kCounted = "each counter has its committed increments";

struct Counter {
  static constexpr txn::TableId kTable = 0;
  std::uint64_t count;
  std::uint64_t seal;  ///< This hash of key and count shows a row that is torn or misplaced.
};

struct Touches {
  [[nodiscard]] bool increments(std::size_t i) const { return (incremented >> i) % 2 != 0; }

  std::uint32_t count = 0;
  std::uint32_t incremented = 0;
  std::array<Key, kMaxTouched> keys{};
};

Key counter_key(std::size_t node, std::uint64_t row) {
  return txn::key_on(node, keys::shuffle_bits(row, txn::kNodeShift));
}

void declare_touches(const txn::Call& call, std::vector<txn::RemoteUse>& uses) {
  const auto in = call.input<Touches>();
  for (std::size_t i = 0; i < in.count; ++i)
    uses.push_back({Counter::kTable, in.keys[i], in.increments(i)});
}

void lock_touches(txn::Transaction& /*tx*/, const txn::Call& call, std::vector<txn::Lock>& locks) {
  const auto in = call.input<Touches>();
  for (std::size_t i = 0; i < in.count; ++i)
    locks.push_back({Counter::kTable, in.keys[i], in.increments(i)});
}

txn::Verdict touch(txn::Transaction& tx, txn::Call& call) {
  const auto in = call.input<Touches>();
  if (in.count > 1)
    tx.prefetch(Counter::kTable, std::span(in.keys).first(in.count), sizeof(Counter));
  std::uint64_t unsound = 0;
  for (std::size_t i = 0; i < in.count; ++i) {
    Counter* const changed = in.increments(i) ? tx.modify<Counter>(in.keys[i]) : nullptr;
    const Counter* const seen = in.increments(i) ? changed : tx.read<Counter>(in.keys[i]);
    if (seen == nullptr) return txn::Verdict::kMissing;
    unsound += seen->seal == mix(in.keys[i], seen->count) ? 0 : 1;
    if (changed != nullptr) *changed = {seen->count + 1, mix(in.keys[i], seen->count + 1)};
  }
  call.set_output(unsound);
  return txn::Verdict::kCommitted;
}

class CounterTerminal final : public txn::Terminal {
 public:
  CounterTerminal(const Options& options, std::size_t node, std::size_t thread)
      : options_(options), node_(node), random_(mix(options.seed, mix(node, thread))) {}

  void next(txn::Call& call) override {
    Touches in{static_cast<std::uint32_t>(options_.touched)};
    for (std::size_t i = 0; i < in.count; ++i) {
      const bool remote = options_.nodes > 1 && random_.chance(options_.remote);
      in.keys[i] = counter_key(remote ? random_.other_than(node_, options_.nodes) : node_,
                               random_.below(options_.rows));
      if (!random_.chance(options_.reads)) in.incremented |= 1U << i;
    }
    call = {.procedure = in.incremented != 0 ? std::uint8_t{0} : std::uint8_t{1}};
    call.set_input(in);
  }

  void committed(const txn::Call& call) override {
    const auto in = call.input<Touches>();
    for (std::size_t i = 0; i < in.count; ++i)
      increments_ += in.increments(i) ? mix(in.keys[i]) : 0;
    unsound_ += call.output<std::uint64_t>();
  }
  [[nodiscard]] txn::Balances balances() const override {
    return {{kCounted, -increments_}, {"every row read was whole and the right one", unsound_}};
  }

 private:
  Options options_;
  std::size_t node_;
  txn::Random random_;
  std::uint64_t increments_ = 0;
  std::uint64_t unsound_ = 0;
};

}  // namespace

Increments::Increments(const Options& options) : options_(options) {
  if (options.touched > kMaxTouched || options.row_size < sizeof(Counter)) {
    throw InputError("a transaction touches at most {} rows, of at least {} bytes", kMaxTouched,
                     sizeof(Counter));
  }
  schema = {{{.name = "counter",
              .row_size = options.row_size,
              .capacity = options.rows,
              .occupancy = options.occupancy}},
            {{.name = "increment",
              .pieces = {{touch, declare_touches, {{"counters", txn::Use::Mode::kWrite}}}},
              .declare_locks = lock_touches},
             {.name = "read",
              .pieces = {{touch, declare_touches, {{"counters", txn::Use::Mode::kRead}}}},
              .read_only = true,
              .declare_locks = lock_touches}}};
}

void Increments::load(std::size_t node, const txn::Loader& add) const {
  std::vector<std::uint64_t> row(options_.row_size / 8 + 1);
  for (std::uint64_t number = 0; number < options_.rows; ++number) {
    row[1] = mix(counter_key(node, number), 0);
    add(Counter::kTable, counter_key(node, number), row.data());
  }
}

std::unique_ptr<txn::Terminal> Increments::terminal(std::size_t node, std::size_t thread,
                                                    std::size_t /*threads*/) const {
  return std::make_unique<CounterTerminal>(options_, node, thread);
}

txn::Balances Increments::audit(std::size_t /*node*/, const txn::Inspector& inspect) const {
  std::uint64_t total = 0;
  inspect(Counter::kTable,
          [&](const txn::Row& row) { total += mix(row.key) * row.as<const Counter>().count; });
  return {{kCounted, total}};
}

}  // namespace hetbench::increments
