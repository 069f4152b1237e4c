#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include <hetbench/txn.hpp>

#include "core/pattern.hpp"

namespace hetbench::txn {
namespace {

struct Event {
  std::uint64_t row;
  std::uint64_t version;
  std::uint32_t transaction;
  bool wrote;
};

using Edge = std::pair<std::uint32_t, std::uint32_t>;

/// Counts the transactions that are in a cycle of dependencies, or come after one.
std::size_t count_unorderable(std::vector<Edge>& edges, std::size_t transactions) {
  std::ranges::sort(edges);
  std::vector<std::uint32_t> waits_for(transactions);
  for (const Edge& edge : edges) ++waits_for[edge.second];
  std::vector<std::uint32_t> ordered;
  for (std::uint32_t transaction = 0; transaction < transactions; ++transaction) {
    if (waits_for[transaction] == 0) ordered.push_back(transaction);
  }
  for (std::size_t next = 0; next < ordered.size(); ++next) {
    for (const Edge& edge : std::ranges::equal_range(edges, ordered[next], {}, &Edge::first)) {
      if (--waits_for[edge.second] == 0) ordered.push_back(edge.second);
    }
  }
  return transactions - ordered.size();
}

}  // namespace

void HistoryRecorder::add(TableId table, Key key, std::uint64_t version,
                          Transaction::Intent intent) {
  // Two keys of one table never share a number, and keys of two tables do once in 2^64 pairs.
  history_.push_back({mix(table, key), version % (std::uint64_t{1} << 62),
                      intent == Transaction::Intent::kModify, std::exchange(is_first_, false)});
}

std::optional<std::string> find_anomaly(std::span<const Operation> history) {
  std::vector<Event> events;
  events.reserve(history.size());
  std::uint32_t transactions = 0;
  for (const Operation& operation : history) {
    if (operation.starts_transaction != 0 || events.empty()) ++transactions;
    events.push_back({operation.row, operation.version, transactions - 1, operation.wrote != 0});
  }
  // Among the transactions that saw one version, the one that overwrote it sorts last.
  std::ranges::sort(events, [](const Event& left, const Event& right) {
    return std::tie(left.row, left.version, left.wrote) <
           std::tie(right.row, right.version, right.wrote);
  });

  std::vector<Edge> edges;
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
    for (const Event& event : std::span(events).subspan(first, end - first)) {
      if (author != nullptr && author->row == lead.row)
        edges.emplace_back(author->transaction, event.transaction);
      if (last.wrote && event.transaction != last.transaction)
        edges.emplace_back(event.transaction, last.transaction);
    }
    author = last.wrote ? &last : nullptr;
  }
  const std::size_t unorderable = count_unorderable(edges, transactions);
  if (unorderable == 0) return std::nullopt;
  return fmt::format(
      "the dependencies have a cycle, which leaves {} of {} transactions without an order",
      unorderable, transactions);
}

}  // namespace hetbench::txn
