#pragma once

#include <vector>

#include "systems/drtm/calvin/lock_table.hpp"
#include "systems/drtm/engine/context.hpp"

namespace hetbench::drtm::calvin {

/// Runs a body on a context, and lists the local keys that it asks for, whether or not they have
/// rows. Those are the read and write sets that Calvin must lock.
class AccessRecorder final : public txn::Transaction {
 public:
  explicit AccessRecorder(const NodeState& node) : node_(node) {}
  virtual ~AccessRecorder() = default;

  Verdict execute(Context& context) {
    context_ = &context;
    accesses.clear();
    return context.execute(*this);
  }

  const void* read_row(TableId table, Key key, std::size_t bytes) override {
    record({table, key, false});
    return context_->read_row(table, key, bytes);
  }
  void* modify_row(TableId table, Key key) override {
    record({table, key, true});
    return context_->modify_row(table, key);
  }
  void* insert_row(TableId table, Key key) override {
    record({table, key, true});
    return context_->insert_row(table, key);
  }
  bool erase(TableId table, Key key) override {
    record({table, key, true});
    return context_->erase(table, key);
  }
  std::span<txn::Row> scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                           Intent intent) override {
    const txn::Table& spec = node_.schema.tables[table];
    for (Key part = spec.partition_of(first); part <= spec.partition_of(last); ++part)
      record({table, txn::key_on(node_.options.node, part << spec.partition_shift),
              intent == Intent::kModify});
    return context_->scan(table, first, last, rows, intent);
  }
  void prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) override {
    context_->prefetch(table, keys, bytes);
  }

  std::vector<Access> accesses;

 private:
  void record(const Access& access) {
    if (txn::node_of(access.key) == node_.options.node &&
        !node_.schema.tables[access.table].read_only)
      accesses.push_back(access);
  }

  const NodeState& node_;
  Context* context_ = nullptr;
};

}  // namespace hetbench::drtm::calvin
