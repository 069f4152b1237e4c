#include "workloads/txn/serial_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

// A transaction that has found no row at a key came before that row's insert or after its erasure,
// and the history does not say which. Those choices make a polygraph (Papadimitriou, 1979), which
// is hard to order in general. This search runs the transactions in the order of their clocks, and
// makes a choice only where one meets a row that it did not see. If the choices close a cycle, it
// takes one of them back. A sound protocol's history needs few choices.
namespace hetbench::txn {
namespace {

/// Groups values by transaction.
template <class T>
class ByTransaction {
 public:
  ByTransaction() = default;
  /// `list(add)` calls `add(transaction, value)` for each value, and is called twice.
  template <class List>
  ByTransaction(std::size_t transactions, const List& list) : ends_(transactions + 1) {
    list([&](std::uint32_t transaction, const T& /*value*/) { ++ends_[transaction + 1]; });
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    values_.resize(ends_.back());
    list([&](std::uint32_t transaction, const T& value) { values_[ends_[transaction]++] = value; });
  }

  std::span<const T> operator[](std::uint32_t transaction) const {
    const std::size_t first = transaction == 0 ? 0 : ends_[transaction - 1];
    return std::span(values_).subspan(first, ends_[transaction] - first);
  }

 private:
  std::vector<std::size_t> ends_;
  std::vector<T> values_;
};

/// Knows which rows exist after the transactions that have run so far.
class Presence {
 public:
  /// It takes the lifetimes and the updates out of the constraints.
  Presence(Constraints& constraints, std::size_t transactions)
      : lifetimes_(std::move(constraints.lifetimes)),
        updates_(std::move(constraints.updates)),
        present_(lifetimes_.size() / 64 + 1) {
    std::ranges::sort(updates_);
    std::ranges::sort(lifetimes_, {}, name_of);
    changes_ = {transactions, [&](const auto& add) {
                  for (std::size_t i = 0; i < lifetimes_.size(); ++i) {
                    if (lifetimes_[i].inserter != kNoTransaction) add(lifetimes_[i].inserter, i);
                    if (lifetimes_[i].eraser != kNoTransaction) add(lifetimes_[i].eraser, i);
                  }
                }};
    unseen_ = {transactions, [&](const auto& add) { list_unseen(constraints.gaps, add); }};
    for (std::size_t i = 0; i < lifetimes_.size(); ++i) {
      if (lifetimes_[i].inserter == kNoTransaction) flip(i);
    }
  }

  /// Applies a transaction's inserts and erasures, or takes them back.
  void toggle(std::uint32_t transaction) {
    for (const std::size_t lifetime : changes_[transaction]) flip(lifetime);
  }
  /// Returns a row that exists now where the transaction has found none, or null.
  [[nodiscard]] const Lifetime* phantom_of(std::uint32_t transaction) const {
    for (const auto& [first, end] : unseen_[transaction]) {
      for (std::size_t i = first; i < end;) {
        const std::uint64_t rest = present_[i / 64] >> i % 64;
        if (rest % 2 != 0 && !has_written(transaction, lifetimes_[i])) return &lifetimes_[i];
        i += rest == 0 ? 64 - i % 64 : std::max(std::countr_zero(rest), 1);
      }
    }
    return nullptr;
  }

 private:
  using Range = std::pair<std::size_t, std::size_t>;

  static std::pair<TableId, Key> name_of(const Lifetime& row) { return {row.table, row.key}; }
  [[nodiscard]] bool has_written(std::uint32_t transaction, const Lifetime& lifetime) const {
    return lifetime.eraser == transaction ||
           std::ranges::binary_search(updates_, std::pair(lifetime.row, transaction));
  }
  void flip(std::size_t lifetime) { present_[lifetime / 64] ^= std::uint64_t{1} << lifetime % 64; }

  /// Gives each transaction the lifetimes that it must lie outside of.
  template <class Add>
  void list_unseen(std::span<const Constraints::SeenGap> gaps, const Add& add) const {
    const auto start = lifetimes_.begin();
    for (const auto& [transaction, gap] : gaps) {
      const Range range(
          std::ranges::lower_bound(lifetimes_, std::pair(gap.table, gap.first), {}, name_of) -
              start,
          std::ranges::upper_bound(lifetimes_, std::pair(gap.table, gap.last), {}, name_of) -
              start);
      if (range.first < range.second) add(transaction, range);
    }
    // An insert has found its key free.
    for (std::size_t first = 0, end = 0; first < lifetimes_.size(); first = end) {
      while (end < lifetimes_.size() && name_of(lifetimes_[end]) == name_of(lifetimes_[first]))
        ++end;
      for (std::size_t i = first; end - first > 1 && i < end; ++i) {
        if (lifetimes_[i].inserter != kNoTransaction)
          add(lifetimes_[i].inserter, Range(first, end));
      }
    }
  }

  std::vector<Lifetime> lifetimes_;  ///< They are in order of table and key.
  decltype(Constraints::updates) updates_;
  std::vector<std::uint64_t> present_;  ///< Each lifetime has a bit.
  ByTransaction<std::size_t> changes_;
  ByTransaction<Range> unseen_;
};

class OrderSearch {
 public:
  explicit OrderSearch(Constraints constraints)
      : clocks_(std::move(constraints.clocks)),
        successors_(clocks_.size(),
                    [&](const auto& add) {
                      for (const Dependency& edge : constraints.dependencies)
                        add(edge.before, edge.after);
                    }),
        presence_(constraints, clocks_.size()),
        awaited_(clocks_.size()),
        place_(clocks_.size(), kUnplaced),
        last_choice_(clocks_.size(), kNoChoice),
        visited_(clocks_.size()),
        trails_(clocks_.size()) {
    for (const Dependency& edge : constraints.dependencies) ++awaited_[edge.after];
    for (std::uint32_t transaction = 0; transaction < clocks_.size(); ++transaction)
      offer(transaction);
  }

  std::optional<std::string> run() {
    while (const auto transaction = next_ready()) place(*transaction);
    if (order_.size() < clocks_.size()) {
      return fmt::format(
          "the dependencies have a cycle, which leaves {} of {} transactions without an order",
          clocks_.size() - order_.size(), clocks_.size());
    }
    unplace_from(0);
    while (steps_ < kStepsForEach * clocks_.size() + kLeastSteps) {
      const std::optional<std::uint32_t> transaction = next_ready();
      if (!transaction && order_.size() == clocks_.size()) return std::nullopt;
      const Lifetime* const unseen = transaction ? presence_.phantom_of(*transaction) : nullptr;
      if (transaction && unseen == nullptr) {
        place(*transaction);
        continue;
      }
      if (unseen != nullptr) culprit_ = unseen;
      Choice choice = transaction ? choice_for(*transaction, *unseen) : Choice();
      if ((!transaction && !retreat(choice, blame_for_deadlock())) || !make(std::move(choice)))
        return fmt::format("{}, which is a phantom in every order", describe_culprit());
    }
    return fmt::format(
        "{}, and the search for an order without a phantom was given up, so the history proves "
        "nothing",
        describe_culprit());
  }

 private:
  static constexpr std::uint32_t kUnplaced = UINT32_MAX;
  static constexpr std::uint32_t kNoChoice = UINT32_MAX;
  static constexpr std::size_t kStepsForEach = 64;
  static constexpr std::size_t kLeastSteps = 1 << 20;
  /// Looking for a cycle goes only so many transactions ahead. One that it misses shows later.
  static constexpr std::size_t kLookAhead = 64;

  using Timed = std::pair<std::uint64_t, std::uint32_t>;
  using ByClock = std::priority_queue<Timed, std::vector<Timed>, std::greater<>>;
  /// These are positions in `choices_`.
  using Blame = std::set<std::uint32_t>;

  /// A dependency that keeps a transaction outside the lifetime of a row that it did not see.
  struct Choice {
    Dependency taken;
    std::optional<Dependency> untried;
    const Lifetime* row = nullptr;
    Blame blame;                         ///< These earlier choices have ruled the other way out.
    std::uint32_t previous = kNoChoice;  ///< This earlier choice has the same `taken.before`.
  };

  /// The dependency by which a search has come to a transaction.
  struct Trail {
    std::uint32_t before = 0;
    std::uint32_t choice = kNoChoice;
  };

  [[nodiscard]] bool is_placed(std::uint32_t transaction) const {
    return place_[transaction] != kUnplaced;
  }
  /// Calls `visit(successor, choice)`, first for those that depend on no choice.
  template <class Visit>
  void for_each_successor(std::uint32_t transaction, const Visit& visit) const {
    for (const std::uint32_t successor : successors_[transaction]) visit(successor, kNoChoice);
    for (std::uint32_t at = last_choice_[transaction]; at != kNoChoice; at = choices_[at].previous)
      visit(choices_[at].taken.after, at);
  }
  void offer(std::uint32_t transaction) {
    if (awaited_[transaction] == 0) ready_.emplace(clocks_[transaction], transaction);
  }
  std::optional<std::uint32_t> next_ready() {
    for (; !ready_.empty(); ready_.pop()) {
      const std::uint32_t transaction = ready_.top().second;
      if (awaited_[transaction] == 0 && !is_placed(transaction)) return transaction;
    }
    return std::nullopt;
  }

  void place(std::uint32_t transaction) {
    ++steps_;
    place_[transaction] = static_cast<std::uint32_t>(order_.size());
    order_.push_back(transaction);
    presence_.toggle(transaction);
    for_each_successor(transaction, [&](std::uint32_t successor, std::uint32_t /*choice*/) {
      --awaited_[successor];
      offer(successor);
    });
  }
  void unplace_from(std::size_t place) {
    const std::vector undone(order_.begin() + static_cast<std::ptrdiff_t>(place), order_.end());
    order_.resize(place);
    for (const std::uint32_t transaction : undone) {
      place_[transaction] = kUnplaced;
      presence_.toggle(transaction);
      for_each_successor(transaction, [&](std::uint32_t successor, std::uint32_t /*choice*/) {
        ++awaited_[successor];
      });
    }
    for (const std::uint32_t transaction : undone) offer(transaction);
  }

  [[nodiscard]] Choice choice_for(std::uint32_t transaction, const Lifetime& row) const {
    const Dependency before_insert{transaction, row.inserter};
    const Dependency after_erasure{row.eraser, transaction};
    if (row.inserter == kNoTransaction) return {.taken = after_erasure, .row = &row};
    if (row.eraser == kNoTransaction) return {.taken = before_insert, .row = &row};
    return clocks_[row.eraser] < clocks_[transaction] ? Choice{after_erasure, before_insert, &row}
                                                      : Choice{before_insert, after_erasure, &row};
  }

  /// Makes a choice, or turns the other way the latest one that prevents it. Returns false if there
  /// is none.
  bool make(Choice choice) {
    while (const std::optional<Blame> cycle = blame_for_cycle_with(choice.taken)) {
      if (!retreat(choice, *cycle)) return false;
    }
    const auto [before, after] = choice.taken;
    if (is_placed(after) && place_[before] > place_[after]) unplace_from(place_[after]);
    if (!is_placed(before)) ++awaited_[after];
    choice.previous =
        std::exchange(last_choice_[before], static_cast<std::uint32_t>(choices_.size()));
    choices_.push_back(std::move(choice));
    return true;
  }
  /// Replaces a choice that has failed by its other way or, if it has none, by that of the latest
  /// choice which is to blame. This is conflict-directed backjumping.
  bool retreat(Choice& choice, Blame blame) {
    while (true) {
      choice.blame.merge(blame);
      if (choice.row != nullptr) culprit_ = choice.row;
      if (choice.untried) break;
      if (choice.blame.empty()) return false;
      blame = std::move(choice.blame);
      const std::uint32_t latest = blame.extract(*blame.rbegin()).value();
      do {
        choice = pop();
      } while (choices_.size() > latest);
    }
    choice.taken = *std::exchange(choice.untried, std::nullopt);
    return true;
  }
  Choice pop() {
    Choice choice = std::move(choices_.back());
    choices_.pop_back();
    last_choice_[choice.taken.before] = choice.previous;
    if (!is_placed(choice.taken.before)) {
      --awaited_[choice.taken.after];
      offer(choice.taken.after);
    }
    return choice;
  }

  /// Lists the choices on the trail that leads from one transaction to another.
  [[nodiscard]] Blame blame_along(std::uint32_t from, std::uint32_t to) const {
    Blame blame;
    do {
      if (trails_[to].choice != kNoChoice) blame.insert(trails_[to].choice);
      to = trails_[to].before;
    } while (to != from);
    return blame;
  }
  /// Returns nothing unless it finds a cycle that the dependency would close.
  std::optional<Blame> blame_for_cycle_with(Dependency added) {
    ++visit_;
    ByClock open;
    open.emplace(0, added.after);
    for (std::size_t ahead = 0; !open.empty() && ahead < kLookAhead; ++steps_) {
      const std::uint32_t transaction = open.top().second;
      open.pop();
      ahead += is_placed(transaction) ? 0 : 1;
      for_each_successor(transaction, [&](std::uint32_t successor, std::uint32_t choice) {
        if (std::exchange(visited_[successor], visit_) == visit_) return;
        trails_[successor] = {transaction, choice};
        open.emplace(clocks_[successor], successor);
      });
      if (visited_[added.before] == visit_) return blame_along(added.after, added.before);
    }
    return std::nullopt;
  }
  /// Call it when no transaction is ready. Each that is left waits for another, so walking back
  /// from any of them ends in a cycle.
  Blame blame_for_deadlock() {
    std::uint32_t on_cycle = 0;
    for (std::uint32_t transaction = 0; transaction < clocks_.size(); ++transaction, ++steps_) {
      if (is_placed(transaction)) continue;
      on_cycle = transaction;
      for_each_successor(transaction, [&](std::uint32_t successor, std::uint32_t choice) {
        trails_[successor] = {transaction, choice};
      });
    }
    for (++visit_; std::exchange(visited_[on_cycle], visit_) != visit_;)
      on_cycle = trails_[on_cycle].before;
    return blame_along(on_cycle, on_cycle);
  }

  [[nodiscard]] std::string describe_culprit() const {
    return fmt::format("a transaction found no row at key {:x} of table {}", culprit_->key,
                       culprit_->table);
  }

  std::vector<std::uint64_t> clocks_;
  ByTransaction<std::uint32_t> successors_;
  Presence presence_;
  std::vector<std::uint32_t> awaited_;  ///< So many of a transaction's predecessors are unplaced.
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> place_;
  /// It has every transaction that is ready, and may have others.
  ByClock ready_;
  std::vector<Choice> choices_;
  std::vector<std::uint32_t> last_choice_;
  std::vector<std::uint64_t> visited_;
  std::vector<Trail> trails_;
  std::uint64_t visit_ = 0;
  std::size_t steps_ = 0;
  const Lifetime* culprit_ = nullptr;
};

}  // namespace

std::optional<std::string> why_no_serial_order(Constraints constraints) {
  return OrderSearch(std::move(constraints)).run();
}

}  // namespace hetbench::txn
