#include <mutex>

#include <hetbench/error.hpp>
#include <hetbench/txn.hpp>

namespace hetbench::txn {

struct PlainTables::Rows {
  Table table;
  std::mutex mutex;
  std::map<Key, Value> present;
  /// An erased key keeps its version here, where scans need not step over it.
  std::map<Key, Value> erased;
};

PlainTables::PlainTables(const Schema& schema) {
  for (const Table& table : schema.tables)
    tables_.emplace_back(std::make_unique<Rows>())->table = table;
}

PlainTables::~PlainTables() = default;

PlainTables::Value PlainTables::get(TableId table, Key key) const {
  Rows& rows = *tables_.at(table);
  const std::scoped_lock lock(rows.mutex);
  for (const auto* values : {&rows.present, &rows.erased}) {
    if (const auto found = values->find(key); found != values->end()) return found->second;
  }
  return {};
}

void PlainTables::put(TableId table, Key key, std::span<const std::byte> bytes) {
  Rows& rows = *tables_.at(table);
  if (!bytes.empty() && bytes.size() != rows.table.row_size) {
    throw InputError("a row of {} has {} bytes, not {}", rows.table.name, rows.table.row_size,
                     bytes.size());
  }
  const std::scoped_lock lock(rows.mutex);
  auto& values = bytes.empty() ? rows.erased : rows.present;
  values.insert((bytes.empty() ? rows.present : rows.erased).extract(key));
  Value& value = values[key];
  value = {value.version + 1, {bytes.begin(), bytes.end()}};
}

std::optional<Key> PlainTables::lower_bound(TableId table, Key key) const {
  Rows& rows = *tables_.at(table);
  const std::scoped_lock lock(rows.mutex);
  const auto found = rows.present.lower_bound(key);
  return found == rows.present.end() ? std::nullopt : std::optional(found->first);
}

Loader PlainTables::loader() {
  return [this](TableId table, Key key, const void* row) {
    put(table, key, {static_cast<const std::byte*>(row), tables_.at(table)->table.row_size});
  };
}

Inspector PlainTables::inspector() const {
  return [this](TableId table, const std::function<void(const Row&)>& visit) {
    for (auto& [key, value] : tables_.at(table)->present) visit({key, value.bytes.data()});
  };
}

}  // namespace hetbench::txn
