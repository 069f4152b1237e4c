#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include <hetbench/txn.hpp>

#include "tests/support/sanitized.hpp"

namespace hetbench::test {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr txn::Key kKeysInPlay = 4;

/// A table with one loaded row. Each insert takes a new entry, as in DrTM, so the versions do not
/// say in which order a key's rows came and went.
struct Entries {
  struct Entry {
    std::uint64_t number = 0;
    std::uint64_t version = 0;
    bool operator==(const Entry&) const = default;
  };

  std::map<txn::Key, Entry> rows = {{1, {1, 0}}};
};

/// One scan, and then one write to a key that it has looked up.
struct Toggle {
  /// Returns what it sees, which is the rows in its range and the row at its key.
  [[nodiscard]] std::map<txn::Key, Entries::Entry> view_of(const Entries& table) const {
    auto rows = table.rows;
    std::erase_if(rows, [&](const auto& row) {
      return row.first != key && (row.first < first || row.first > last);
    });
    return rows;
  }
  void apply(Entries& table) const {
    if (!writes) return;
    if (!seen.contains(key)) {
      table.rows[key] = {number, 1};
    } else if (erases) {
      table.rows.erase(key);
    } else {
      table.rows[key] = {seen.at(key).number, seen.at(key).version + 1};
    }
  }
  void record(txn::HistoryRecorder& recorder) const {
    using enum txn::Transaction::Intent;
    recorder.begin_transaction();
    std::vector<txn::Row> found;
    for (const auto& [at, entry] : seen) {
      recorder.add(0, entry.number, entry.version, at == key && writes ? kModify : kRead);
      if (at == key && writes && erases) recorder.mark_erase(0, key);
      if (at >= first && at <= last) found.push_back({at});
    }
    std::vector<txn::Gap> gaps;
    txn::list_gaps({0, first, last}, found, SIZE_MAX, gaps);
    if (!seen.contains(key) && writes) {
      recorder.add(0, number, 0, kModify);
      recorder.mark_insert(0, key);
    } else if (!seen.contains(key)) {
      gaps.push_back({0, key, key});
    }
    for (const txn::Gap& gap : gaps) recorder.add_gap(gap);
  }

  std::uint64_t number = 0;
  txn::Key first = 0;
  txn::Key last = 0;
  txn::Key key = 0;
  bool writes = true;
  bool erases = true;
  std::map<txn::Key, Entries::Entry> seen;
};

/// Runs random transactions, each of which sees the table as it was up to `staleness` commits ago.
std::vector<Toggle> random_toggles(std::mt19937_64& random, std::size_t count,
                                   std::size_t staleness) {
  std::vector<Entries> past(1);
  std::vector<Toggle> toggles;
  while (toggles.size() < count) {
    const txn::Key first = random() % kKeysInPlay;
    Toggle& toggle =
        toggles.emplace_back(Toggle{10 + toggles.size(), first, first + random() % 2,
                                    random() % kKeysInPlay, random() % 4 != 0, random() % 4 != 0});
    toggle.seen =
        toggle.view_of(past[past.size() - 1 - random() % std::min(past.size(), staleness + 1)]);
    past.push_back(past.back());
    toggle.apply(past.back());
  }
  return toggles;
}

std::optional<std::string> anomaly_in(std::span<const Toggle> toggles) {
  txn::HistoryRecorder recorder;
  for (const Toggle& toggle : toggles) toggle.record(recorder);
  return txn::find_anomaly(recorder.history());
}

bool has_serial_order(const Entries& table, const std::vector<Toggle>& left) {
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (left[i].view_of(table) != left[i].seen) continue;
    Entries next = table;
    left[i].apply(next);
    std::vector<Toggle> rest = left;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
    if (has_serial_order(next, rest)) return true;
  }
  return left.empty();
}

TEST(Phantoms, TheCheckAgreesWithTryingEveryOrder) {
  std::mt19937_64 random(1);
  std::map<std::string, int> outcomes;
  for (int round = 0; round < (kSanitized ? 500 : 10'000); ++round) {
    std::vector<Toggle> toggles = random_toggles(random, 2 + random() % 7, round % 3);
    // The clocks then mislead the search.
    std::ranges::shuffle(toggles, random);
    const std::optional<std::string> anomaly = anomaly_in(toggles);
    ASSERT_EQ(!anomaly, has_serial_order({}, toggles)) << round << ": " << anomaly.value_or("none");
    ++outcomes[!anomaly ? "none" : anomaly->ends_with("in every order") ? "phantom" : "other"];
  }
  EXPECT_GT(outcomes["none"], 100);
  EXPECT_GT(outcomes["phantom"], 10);
}

TEST(Phantoms, ALongHistoryOfFewKeysIsOrderedThoughItsRecordsAreLate) {
  std::mt19937_64 random(2);
  std::vector<Toggle> toggles = random_toggles(random, kSanitized ? 1000 : 20'000, 0);
  for (std::size_t i = 0; i + 4 < toggles.size(); i += 5 + random() % 50)
    std::rotate(&toggles[i], &toggles[i + 1], &toggles[i + 2 + random() % 3]);
  EXPECT_EQ(anomaly_in(toggles), std::nullopt);
}

TEST(Phantoms, TwoThatEachMissTheOthersInsertAreFound) {
  const Toggle scans_2_inserts_3{.number = 10, .first = 2, .last = 2, .key = 3};
  const Toggle scans_3_inserts_2{.number = 11, .first = 3, .last = 3, .key = 2};
  EXPECT_THAT(anomaly_in(std::array{scans_2_inserts_3, scans_3_inserts_2}),
              Optional(HasSubstr("phantom in every order")));
  const Toggle inserts_3_too{.number = 11, .key = 3};
  EXPECT_THAT(anomaly_in(std::array{scans_2_inserts_3, inserts_3_too}),
              Optional(HasSubstr("key 3 of table 0")));
}

TEST(Phantoms, ARowThatATransactionErasesAndPutsBackIsNoneToIt) {
  txn::HistoryRecorder recorder;
  recorder.add(0, 5, 0, txn::Transaction::Intent::kModify);
  recorder.mark_insert(0, 5);
  recorder.begin_transaction();
  recorder.add(0, 5, 1, txn::Transaction::Intent::kModify);
  recorder.add_gap({0, 0, 9});
  EXPECT_EQ(txn::find_anomaly(recorder.history()), std::nullopt);
}

TEST(Phantoms, AScanSeesNothingBeyondTheRowThatFillsItsRoom) {
  const auto gaps_of = [](const txn::Gap& range, std::vector<txn::Row> found, std::size_t room) {
    std::vector<txn::Gap> gaps;
    txn::list_gaps(range, found, room, gaps);
    std::string text;
    for (const txn::Gap& gap : gaps) text += fmt::format("{:x}-{:x} ", gap.first, gap.last);
    return text;
  };
  EXPECT_EQ(gaps_of({0, 1, 9}, {{3}, {4}, {7}}, 4), "1-2 5-6 8-9 ");
  EXPECT_EQ(gaps_of({0, 1, 9}, {{3}, {4}, {7}}, 3), "1-2 5-6 ");
  EXPECT_EQ(gaps_of({0, 1, 9}, {}, 0), "");
  EXPECT_EQ(gaps_of({0, 9, 1}, {}, 1), "");
  EXPECT_EQ(gaps_of({0, 0, UINT64_MAX}, {{0}, {UINT64_MAX}}, 3), "1-fffffffffffffffe ");
}

}  // namespace
}  // namespace hetbench::test
