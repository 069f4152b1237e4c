#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include <hetbench/txn.hpp>

#include "core/pattern.hpp"
#include "workloads/txn/serial_order.hpp"

namespace hetbench::txn {
namespace {

using Kind = Operation::Kind;

struct Event {
  std::uint64_t row;
  std::uint64_t version;
  std::uint32_t transaction;
  bool wrote;
  const Operation* change = nullptr;  ///< This is set if the write is an insert or an erasure.
};

/// Lists the uses of rows, and fills in the transactions' clocks and gaps.
std::vector<Event> read_history(std::span<const Operation> history, Constraints& constraints) {
  std::vector<Event> events;
  events.reserve(history.size());
  for (const Operation& operation : history) {
    if (operation.starts_transaction != 0 || constraints.clocks.empty())
      constraints.clocks.push_back(0);
    const auto transaction = static_cast<std::uint32_t>(constraints.clocks.size() - 1);
    const auto table = static_cast<TableId>(operation.version);
    if (operation.kind == Kind::kRow) {
      events.push_back({operation.row, operation.version, transaction, operation.wrote != 0});
    } else if (operation.kind == Kind::kClock) {
      constraints.clocks.back() = operation.row;
    } else if (operation.kind == Kind::kGapFrom) {
      constraints.gaps.push_back({transaction, {table, operation.row, operation.row}});
    } else if (operation.kind == Kind::kGapTo) {
      if (!constraints.gaps.empty()) constraints.gaps.back().keys.last = operation.row;
    } else if (!events.empty()) {
      events.back().change = &operation;
    }
  }
  // Among the transactions that saw one version, the one that overwrote it sorts last.
  std::ranges::sort(events, [](const Event& left, const Event& right) {
    return std::tie(left.row, left.version, left.wrote) <
           std::tie(right.row, right.version, right.wrote);
  });
  return events;
}

/// A store may give the place of an erased row to another key, which orders nothing.
bool only_reuses_place(const Event& author, const Event& event) {
  return author.change != nullptr && event.change != nullptr &&
         author.change->kind == Kind::kErase && author.change->row != event.change->row;
}

/// Adds the dependencies through the rows, or says why their versions cannot be right.
std::optional<std::string> add_dependencies(std::span<const Event> events,
                                            std::vector<Dependency>& dependencies) {
  const Event* author = nullptr;
  for (std::size_t first = 0, end = 0; first < events.size(); first = end) {
    const Event& lead = events[first];
    while (end < events.size() && events[end].row == lead.row &&
           events[end].version == lead.version)
      ++end;
    const Event& last = events[end - 1];
    if (end - first > 1 && events[end - 2].wrote)
      return fmt::format("two transactions overwrote version {} of row {:x}", lead.version,
                         lead.row);
    if (first > 0 && events[first - 1].row == lead.row &&
        (author == nullptr || author->version + 1 != lead.version)) {
      return fmt::format("no committed transaction wrote version {} of row {:x}", lead.version,
                         lead.row);
    }
    for (const Event& event : events.subspan(first, end - first)) {
      if (author != nullptr && author->row == lead.row && !only_reuses_place(*author, event))
        dependencies.push_back({author->transaction, event.transaction});
      if (last.wrote && event.transaction != last.transaction)
        dependencies.push_back({event.transaction, last.transaction});
    }
    author = last.wrote ? &last : nullptr;
  }
  return std::nullopt;
}

/// Pairs each insert with the next erasure of the same row.
std::vector<Lifetime> list_lifetimes(std::span<const Event> events) {
  std::vector<Lifetime> lifetimes;
  const Event* insert = nullptr;
  for (const Event& event : events) {
    if (event.change == nullptr) continue;
    const bool is_insert = event.change->kind == Kind::kInsert;
    if (is_insert || insert == nullptr || insert->row != event.row)
      lifetimes.push_back(
          {static_cast<TableId>(event.change->version), event.change->row, event.row});
    (is_insert ? lifetimes.back().inserter : lifetimes.back().eraser) = event.transaction;
    insert = is_insert ? &event : nullptr;
  }
  return lifetimes;
}

}  // namespace

void list_gaps(const Gap& range, std::span<const Row> found, std::size_t room,
               std::vector<Gap>& gaps) {
  Key next = range.first;
  for (const Row& row : found) {
    if (row.key > next) gaps.push_back({range.table, next, row.key - 1});
    if (row.key == range.last) return;
    next = row.key + 1;
  }
  if (found.size() < room && next <= range.last) gaps.push_back({range.table, next, range.last});
}

void HistoryRecorder::append(const Operation& operation) {
  if (std::exchange(is_first_, false)) {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    history_.push_back(
        {.row = static_cast<std::uint64_t>(now), .starts_transaction = 1, .kind = Kind::kClock});
  }
  history_.push_back(operation);
}

void HistoryRecorder::add(TableId table, Key key, std::uint64_t version,
                          Transaction::Intent intent) {
  // Two keys of one table never share a number, and keys of two tables do once in 2^64 pairs.
  append({mix(table, key), version % (std::uint64_t{1} << 59),
          intent == Transaction::Intent::kModify});
}

void HistoryRecorder::mark_insert(TableId table, Key key) {
  append({.row = key, .version = table, .kind = Kind::kInsert});
}

void HistoryRecorder::mark_erase(TableId table, Key key) {
  append({.row = key, .version = table, .kind = Kind::kErase});
}

void HistoryRecorder::add_gap(const Gap& gap) {
  append({.row = gap.first, .version = gap.table, .kind = Kind::kGapFrom});
  append({.row = gap.last, .kind = Kind::kGapTo});
}

std::optional<std::string> find_anomaly(std::span<const Operation> history) {
  Constraints constraints;
  {
    const std::vector<Event> events = read_history(history, constraints);
    if (auto anomaly = add_dependencies(events, constraints.dependencies)) return anomaly;
    constraints.lifetimes = list_lifetimes(events);
    for (const Event& event : events) {
      if (event.wrote && event.change == nullptr && !constraints.gaps.empty())
        constraints.updates.emplace_back(event.row, event.transaction);
    }
  }
  return why_no_serial_order(std::move(constraints));
}

}  // namespace hetbench::txn
