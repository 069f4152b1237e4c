#include "systems/drtm/calvin/executor.hpp"

#include <algorithm>
#include <cstring>

namespace hetbench::drtm::calvin {

void Executor::begin(Sequenced& call, std::span<const txn::Piece> pieces) {
  call_ = &call;
  running_ = call.input;
  context_.begin(running_, pieces,
                 state::lock(node_.options.node, worker_, slot_.number, ++sequence_));
}

bool Executor::plan(Sequenced& call) {
  const txn::Procedure& procedure = node_.procedure_of(call.input);
  call.stage = Sequenced::Stage::kSubmitted;
  call.is_cancelled = call.is_mispredicted = call.has_written = false;
  call.is_dependent = procedure.declare_locks == nullptr;
  call.locks.clear();
  call.remote_rows.clear();
  call_ = &call;
  std::size_t words = 0;
  if (call.is_dependent || node_.options.nodes > 1) {
    begin(call, procedure.pieces);
    for (const RemoteRow& row : context_.remote_rows) {
      call.remote_rows.push_back({row.table, row.key, row.modifies});
      words += words_of_row(node_.store.layout(), row.table);
    }
  }
  call.rows.resize(words);
  call.job.result.distributed |= words > 0;
  // A call that reconnaissance has misled locks whole partitions where it went wrong, so each
  // further attempt comes closer to one that cannot fail. No other call is affected.
  for (const txn::Lock& lock : call.missed) call.locks.add(node_.schema.tables[lock.table], lock);
  if (procedure.declare_locks != nullptr) return declare_locks(call);
  run_whole_body_as_reconnaissance();
  return true;
}

/// The body runs without locks, and on blank remote rows. However it ends, its execution decides.
void Executor::run_whole_body_as_reconnaissance() {
  for (const RemoteRow& row : context_.remote_rows)
    std::memset(row.image().value(), 0, node_.store.layout().tables[row.table].value_size);
  mode_ = Mode::kRecord;
  ++stats_.reconnaissances;
  context_.execute(*this);
  context_.recycle_entries(Decision::kAbort);
}

bool Executor::declare_locks(Sequenced& call) {
  const txn::Procedure& procedure = node_.procedure_of(call.input);
  mode_ = Mode::kQuery;
  has_queried_ = false;
  declared_.clear();
  std::optional<std::string> error;
  try {
    procedure.declare_locks(*this, call.input, declared_);
  } catch (const std::exception& thrown) {
    error = thrown.what();
  } catch (...) {
    error = "it threw something that is no std::exception";
  }
  if (has_queried_) context_.recycle_entries(Decision::kAbort);
  stats_.reconnaissances += call.is_dependent ? 1 : 0;
  for (const txn::Lock& lock : declared_) {
    if (lock.table >= node_.schema.tables.size()) {
      error = fmt::format("there is no table {}", lock.table);
    } else if (txn::node_of(lock.key) == node_.options.node) {
      call.locks.add(node_.schema.tables[lock.table], lock);
    }
  }
  // A query that has read without locks may have been misled into anything.
  if (!error || call.is_dependent) return true;
  call.job.result.verdict = Verdict::kFailed;
  call.failure = "could not declare its locks: " + *error;
  return false;
}

inline bool Executor::admits(const txn::Lock& access) {
  if (mode_ == Mode::kQuery && !std::exchange(has_queried_, true)) [[unlikely]] {
    // Most calls declare their locks without a query, so the context is made ready only now.
    begin(*call_, {});
    context_.execute(context_);
  }
  // The context deals with other nodes' rows, and refuses what breaks its rules.
  if (txn::node_of(access.key) != node_.options.node || access.table >= node_.schema.tables.size())
    return true;
  const txn::Table& table = node_.schema.tables[access.table];
  if (table.read_only) return true;
  if (table.kind == txn::Table::Kind::kOrdered &&
      sabotage::has(sabotage::Flaw::kNoPhantomProtection))
    return true;
  if (mode_ == Mode::kEnforce) [[likely]] {
    if (call_->locks.covers(table, access)) return true;
    if (!lacked_) lacked_ = access;
    return false;
  }
  if (mode_ == Mode::kRecord) call_->locks.add(table, access);
  if (mode_ == Mode::kQuery) call_->is_dependent = true;
  return true;
}

const void* Executor::read_row(TableId table, Key key, std::size_t bytes) {
  return admits({table, key, false}) ? context_.read_row(table, key, bytes) : nullptr;
}

void* Executor::modify_row(TableId table, Key key) {
  return admits({table, key, true}) ? context_.modify_row(table, key) : nullptr;
}

void* Executor::insert_row(TableId table, Key key) {
  // The body must be given a row. One that has no lock stays in the context, and is never linked.
  admits({table, key, true});
  return context_.insert_row(table, key);
}

bool Executor::erase(TableId table, Key key) {
  return admits({table, key, true}) && context_.erase(table, key);
}

std::span<txn::Row> Executor::scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                                   Intent intent) {
  const bool modifies = intent == Intent::kModify;
  bool is_admitted = admits({table, first, modifies});
  if (table < node_.schema.tables.size() && txn::node_of(first) == txn::node_of(last)) {
    const txn::Table& spec = node_.schema.tables[table];
    for (Key at = spec.partition_of(first) + 1; is_admitted && at <= spec.partition_of(last); ++at)
      is_admitted =
          admits({table, txn::key_on(txn::node_of(first), at << spec.partition_shift), modifies});
  }
  return is_admitted ? context_.scan(table, first, last, rows, intent) : rows.first(0);
}

void Executor::prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) {
  if (mode_ != Mode::kQuery || has_queried_) context_.prefetch(table, keys, bytes);
}

bool Executor::execute(Sequenced& call, Journal* journal) {
  call.job.timer.enter(phase::kExecution);
  mode_ = Mode::kEnforce;
  ++stats_.attempts;
  const std::optional<Verdict> verdict = run(call, journal);
  call.is_mispredicted = verdict && lacked_ && call.is_dependent;
  if (!verdict || call.is_mispredicted) ++stats_.aborts;
  if (!verdict) return false;
  if (call.is_mispredicted) {
    call.missed.push_back(
        {lacked_->table, lacked_->key, lacked_->modifies, txn::Lock::Extent::kPartition});
  } else if (lacked_) {
    call.failure = fmt::format("{} key {:x} of {}, which its declared lock set does not permit",
                               lacked_->modifies ? "writes" : "reads", lacked_->key,
                               node_.schema.tables[lacked_->table].name);
  } else if (*verdict == Verdict::kFailed) {
    // The context's text starts with the procedure's name, which a report adds again.
    const std::size_t named = node_.procedure_of(call.input).name.size() + 1;
    call.failure = context_.failure().substr(std::min(named, context_.failure().size()));
  }
  call.job.result.verdict = *verdict;
  if (*verdict != Verdict::kFailed) call.job.result.call.output_words = running_.output_words;
  return true;
}

void Executor::replay(Sequenced& call, Journal& journal) {
  mode_ = Mode::kReplay;
  const std::optional<Verdict> verdict = run(call, &journal);
  if (verdict == Verdict::kCommitted) return;
  throw InputError(
      "a logged call of {} does not commit when it is run again ({}); its body must be the same, "
      "and "
      "depend only on its call and its rows",
      node_.procedure_of(call.input).name, to_string(verdict.value_or(Verdict::kFailed)));
}

std::optional<Verdict> Executor::run(Sequenced& call, Journal* journal) {
  begin(call, node_.procedure_of(call.input).pieces);
  lacked_.reset();
  call.writes.clear();
  if (!unpack_remote_rows(call)) return Verdict::kMissing;
  std::optional<Verdict> verdict = context_.execute(*this);
  call.job.timer.enter(phase::kCommit);
  context_.reach(Step::kExecuted);
  if (lacked_) verdict = Verdict::kFailed;

  // The order leaves only false conflicts, such as a neighbour's insert into the same bucket. The
  // rows are locked all the same, for reconnaissance, which is outside the order.
  if (verdict == Verdict::kCommitted && !context_.doomed) verdict = prepare_commit();
  if (!context_.validate()) verdict.reset();
  const bool commits = verdict == Verdict::kCommitted;
  if (commits) {
    commit(call, journal);
  } else {
    context_.unlink_inserts();
  }
  context_.unlock_by_cpu();
  context_.recycle_entries(commits ? Decision::kCommit : Decision::kAbort);
  return verdict;
}

std::optional<Verdict> Executor::prepare_commit() {
  try {
    return context_.lock_write_set() ? std::optional(context_.link_inserts()) : std::nullopt;
  } catch (const Context::TooLarge& error) {
    return context_.fail(fmt::format("failed: {}", error.what()));
  }
}

/// Copies the rows that the other nodes have lent. Returns false if one of them does not exist.
bool Executor::unpack_remote_rows(const Sequenced& call) {
  Words rest = call.rows;
  for (RemoteRow& row : context_.remote_rows) {
    const std::size_t words = words_of_row(node_.store.layout(), row.table);
    if (rest.size() < words || rest[0] == 0) return false;
    std::memcpy(&row.fetched->entry, rest.data(), 8 * words);
    row.entry = static_cast<EntryId>(rest[0]);
    if (!row.accept_image()) return false;
    rest = rest.subspan(words);
  }
  return true;
}

void Executor::commit(Sequenced& call, Journal* journal) {
  context_.reach(Step::kValidated);
  context_.stamp_versions();
  context_.install();
  call.has_written = context_.has_writes();
  if (node_.options.history && mode_ != Mode::kReplay) context_.record(history_);
  if (journal != nullptr) {
    for (const LocalRow& row : context_.write_set) journal->mark_changed(row.table_id, row.id);
  }
  for (const RemoteRow& row : context_.remote_rows) {
    if (!row.dirty) continue;
    const auto* const value = reinterpret_cast<const Word*>(row.image().value());
    call.writes.insert(call.writes.end(), {row.table, row.key});
    call.writes.insert(call.writes.end(), value,
                       value + node_.store.layout().tables[row.table].value_size / 8);
  }
}

}  // namespace hetbench::drtm::calvin
