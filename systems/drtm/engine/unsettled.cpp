#include "systems/drtm/engine/unsettled.hpp"

namespace hetbench::drtm {

Unsettled::Transactions Unsettled::split(const LoggedTransaction& whole) {
  Transactions parts;
  for (const LoggedTransaction::Row& row : whole.rows) {
    LoggedTransaction& part = parts[place_of(row, whole.lock)];
    part.lock = whole.lock;
    part.rows.push_back(row);
  }
  return parts;
}

void Unsettled::add_locked_rows(const Context& context, Decision decision) {
  LoggedTransaction locked{context.lock};
  for (const std::vector<RemoteRow>* rows : {&context.remote_rows, &context.loopback_rows}) {
    for (const RemoteRow& row : *rows) {
      if (row.hold != RemoteRow::Hold::kLock) continue;
      locked.rows.push_back({{static_cast<std::uint16_t>(row.node()), row.table, row.entry}});
      if (decision == Decision::kAbort || !row.dirty) continue;
      const auto* const words = reinterpret_cast<const Word*>(&row.image());
      locked.rows.back().image.assign(
          words, words + node_.store.layout().tables[row.table].image_size() / 8);
    }
  }
  Transactions parts = split(locked);
  log_.keep_lock_ahead(state::slot_of(context.lock));
  transactions_.merge(parts);
}

// Two records of one transaction differ only in rows that have been settled, so either will do.
void Unsettled::restore(const LoggedTransaction& logged) {
  Transactions parts = split(logged);
  std::erase_if(parts,
                [&](const auto& part) { return std::get<0>(part.first) == node_.options.node; });
  transactions_.merge(parts);
}

void Unsettled::suspect_all_nodes() {
  for (std::size_t other = 0; other < node_.options.nodes; ++other) {
    if (other != node_.options.node) suspects_.insert(other);
  }
}

std::optional<std::size_t> Unsettled::due_node() const {
  for (auto first = transactions_.begin(); first != transactions_.end();) {
    const std::size_t node = std::get<0>(first->first);
    if (network_.is_up(node)) return node;
    first = transactions_.lower_bound({node + 1, false, 0});
  }
  for (const std::size_t node : suspects_) {
    if (network_.is_up(node)) return node;
  }
  return std::nullopt;
}

const LoggedTransaction* Unsettled::next_on(std::size_t node) const {
  const auto first = transactions_.lower_bound({node, false, 0});
  return first != transactions_.end() && std::get<0>(first->first) == node ? &first->second
                                                                           : nullptr;
}

void Unsettled::remove(const LoggedTransaction& settled) {
  transactions_.erase(place_of(settled.rows.front(), settled.lock));
}

std::size_t Unsettled::rows_on(std::size_t node) const {
  std::size_t rows = 0;
  for (const auto& [place, transaction] : transactions_)
    rows += std::get<0>(place) == node ? transaction.rows.size() : 0;
  return rows;
}

}  // namespace hetbench::drtm
