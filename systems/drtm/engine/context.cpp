#include "systems/drtm/engine/context.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace hetbench::drtm {

void Context::begin(txn::Call& call, std::span<const txn::Piece> pieces, std::uint64_t own_lock) {
  call_ = &call;
  first_output_ = call.output_words;
  pieces_ = pieces;
  lock = own_lock;
  used_ = 0;
  remote_rows.clear();
  read_set.clear();
  write_set.clear();
  failure_.clear();
  first_verdict_ = Verdict::kCommitted;
  try {
    if (node_.options.nodes > 1) declare_remote_rows();
  } catch (...) {
    fail_with_exception();
    first_verdict_ = Verdict::kFailed;
    pieces_ = {};
    remote_rows.clear();
    used_ = 0;
  }
  kept_ = used_;
}

void Context::declare_remote_rows() {
  uses_.clear();
  std::size_t values_size = 0;
  for (const txn::Piece& piece : pieces_) {
    if (piece.declare != nullptr) piece.declare(*call_, uses_);
  }
  std::erase_if(uses_, [&](const txn::RemoteUse& use) { return is_local(use.key); });
  // A row that is named twice would block on itself.
  std::ranges::sort(uses_, {}, [](const txn::RemoteUse& use) {
    return std::tuple(use.key, use.table, !use.modifies);
  });
  for (const txn::RemoteUse& use : uses_) {
    if (!remote_rows.empty() && remote_rows.back().key == use.key &&
        remote_rows.back().table == use.table)
      continue;
    if (txn::node_of(use.key) >= node_.options.nodes || use.table >= store_.tables() ||
        !store_.table(use.table).hash || (use.modifies && store_.table(use.table).spec.read_only) ||
        remote_rows.size() == kMaxRemotes) {
      throw InputError(
          "key {:x} cannot be declared: a transaction has at most {} remote rows, in hashed tables "
          "of nodes that exist",
          use.key, kMaxRemotes);
    }
    RemoteRow& row = remote_rows.emplace_back(RemoteRow{use.table, use.key, use.modifies});
    row.fetched = static_cast<FetchBuffer*>(
        allocate(sizeof(FetchBuffer) + store_.table(use.table).layout.image_size()));
    row.bucket = static_cast<Bucket*>(allocate(sizeof(Bucket)));
    row.before =
        std::exchange(values_size, values_size + store_.table(use.table).layout.value_size);
  }
  if (values_before_.size() < values_size) values_before_.resize(values_size);
  // The fallback handler must find room for the buffer of its loopback rows.
  allocate(sizeof(FetchBuffer));
  used_ -= sizeof(FetchBuffer);
}

Verdict Context::run_body(txn::Transaction& view) {
  restore_output();
  read_set.clear();
  write_set.clear();
  index_versions_.clear();
  announced_.clear();
  gaps_.clear();
  maybe_written_.reset();
  for (RemoteRow& row : remote_rows) row.dirty = false;
  doomed = false;
  verdict_ = first_verdict_;
  try {
    for (const txn::Piece& piece : pieces_) {
      const Verdict verdict = piece.run(view, *call_);
      if (verdict_ == Verdict::kCommitted) verdict_ = verdict;
      if (verdict_ != Verdict::kCommitted || doomed) break;
    }
  } catch (...) {
    fail_with_exception();
  }
  return verdict_;
}

Verdict Context::execute(txn::Transaction& view) {
  // The fallback handler's loopback rows were allocated before the body, and must outlast it.
  if (loopback_rows.empty()) used_ = kept_;
  in_place_ = false;
  return run_body(view);
}

Verdict Context::fail(std::string_view what) {
  failure_ = fmt::format("{} {}", node_.procedure_of(*call_).name, what);
  return verdict_ = Verdict::kFailed;
}

void Context::fail_with_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    fail(fmt::format("failed: {}", error.what()));
  } catch (...) {
    fail("threw something that is no std::exception");
  }
}

RemoteRow& Context::add_loopback_row(TableId table, EntryId id, FetchBuffer* buffer) {
  if (buffer == nullptr) buffer = static_cast<FetchBuffer*>(allocate(sizeof(FetchBuffer)));
  return loopback_rows.emplace_back(RemoteRow::at_entry(node_.options.node, table, id, buffer));
}

[[gnu::noinline]] void* Context::refuse(std::string_view what) {
  fail(what);
  return nullptr;
}

[[gnu::noinline]] void Context::lock_gaps(TableId table, Key first, Key last) {
  const txn::Table& spec = store_.table(table).spec;
  for (std::size_t at = spec.partition_of(first); at <= spec.partition_of(last); ++at)
    node_.gap_lock.add(table, at);
}

void* Context::remote_row(TableId table, Key key, Intent intent) {
  const bool modifies = intent == Intent::kModify;
  for (RemoteRow& row : remote_rows) {
    if (row.key != key || row.table != table || (modifies && !row.modifies)) continue;
    if (modifies && !std::exchange(row.dirty, true)) {
      std::memcpy(&values_before_[row.before], row.image().value(),
                  store_.table(table).layout.value_size);
    }
    return row.image().value();
  }
  return refuse(fmt::format("uses key {:x} of another node without having declared that", key));
}

inline LocalRow* Context::own_write(TableId table, Key key) {
  if (!maybe_written_[filter_bit(table, key)]) return nullptr;
  const auto found = std::ranges::find_if(
      write_set.rbegin(), write_set.rend(),
      [&](const LocalRow& row) { return row.table_id == table && row.image->key == key; });
  return found == write_set.rend() ? nullptr : &*found;
}

inline EntryId Context::look_up(TableId table, Key key) {
  Table& in = table_at(table);
  if (!announced_.empty()) prefetch_rows();
  // Only one entry at a time is present with a key, so a hint that shows the key needs no search.
  if (const Hint& hint = hints_[filter_bit(table, key) % hints_.size()];
      hint.table == table && hint.tag == static_cast<std::uint16_t>(key) && !in_place_) {
    const Image& image = in.entry(hint.entry).image;
    if (load(image.key) == key && version::is_present(load(image.version))) return hint.entry;
  }
  IndexVersion searched;
  const EntryId id = in.find(key, searched);
  if (id == 0 && !in.spec.read_only) {
    index_versions_.push_back(searched);
    if (holds_gap_lock) lock_gaps(table, key, key);
    if (node_.options.history) gaps_.push_back({table, key, key});
  }
  return id;
}

[[gnu::flatten]] Image* Context::take(TableId table, EntryId id, Key key, std::size_t bytes,
                                      Intent intent) {
  const bool modifies = intent == Intent::kModify;
  Table& in = store_.table(table);
  Entry& entry = in.entry(id);
  if (in.spec.read_only)
    return modifies ? static_cast<Image*>(refuse("writes to the read-only table " + in.spec.name))
                    : &entry.image;
  LocalRow& row =
      (modifies ? write_set : read_set).emplace_back(in, table, id, LocalRow::Mode::kModify);
  if (modifies) maybe_written_.set(filter_bit(table, key));
  if (in_place_) [[unlikely]] {
    return take_in_place(row, key, intent);
  }
  row.image =
      static_cast<Image*>(allocate(modifies ? in.layout.image_size() : sizeof(Image) + bytes));
  row.image->key = key;
  // The copy is whole if the row was unlocked before and after it, and its version is the same.
  const bool was_free = is_free_or_mine(row);
  const bool has_key = load(entry.image.key) == key && version::is_present(row.seen);
  load_words(row.image->value(), entry.image.value(), bytes);
  if (was_free && has_key && is_free_or_mine(row) && load(entry.image.version) == row.seen)
      [[likely]] {
    return row.image;
  }
  doomed = true;
  return nullptr;
}

const void* Context::read_row(TableId table, Key key, std::size_t bytes) {
  if (!is_local(key)) return remote_row(table, key, Intent::kRead);
  if (const LocalRow* own = own_write(table, key))
    return own->mode == LocalRow::Mode::kErase ? nullptr : own->image->value();
  const EntryId id = look_up(table, key);
  const Image* image =
      id != 0 ? take(table, id, key, std::min(bytes, store_.table(table).layout.value_size),
                     Intent::kRead)
              : nullptr;
  return image != nullptr ? image->value() : nullptr;
}

void* Context::modify_row(TableId table, Key key) {
  if (!is_local(key)) return remote_row(table, key, Intent::kModify);
  if (const LocalRow* own = own_write(table, key))
    return own->mode == LocalRow::Mode::kErase ? nullptr : own->image->value();
  const EntryId id = look_up(table, key);
  Image* image = id != 0
                     ? take(table, id, key, store_.table(table).layout.value_size, Intent::kModify)
                     : nullptr;
  return image != nullptr ? image->value() : nullptr;
}

void* Context::insert_row(TableId table, Key key) {
  Table& into = table_at(table);
  LocalRow* const own = own_write(table, key);
  if (own != nullptr && own->mode == LocalRow::Mode::kErase) {
    own->mode = LocalRow::Mode::kModify;
    return std::memset(own->image->value(), 0, into.layout.value_size);
  }
  const bool allowed = is_local(key) && !into.spec.read_only;
  const bool is_new = allowed && own == nullptr;
  const EntryId id = !is_new     ? 0
                     : in_place_ ? into.free_entries.take_spare(worker_)
                                 : into.free_entries.take(worker_);
  if (id == 0) [[unlikely]] {
    if (verdict_ != Verdict::kFailed) verdict_ = own != nullptr ? Verdict::kExists : Verdict::kFull;
    if (!allowed)
      refuse(fmt::format("inserts key {:x} into {}, which is read-only or another node's", key,
                         into.spec.name));
    return std::memset(allocate(into.layout.value_size), 0, into.layout.value_size);
  }
  // A growing table is filled in order, so a later insert is likely to take this entry.
  if (id + 4 <= into.layout.capacity) prefetch_lines(&into.entry(id + 4), into.layout.stride);
  LocalRow& row = write_set.emplace_back(into, table, id, LocalRow::Mode::kInsert);
  maybe_written_.set(filter_bit(table, key));
  if (in_place_) [[unlikely]] {
    return insert_in_place(row, key);
  }
  row.image = static_cast<Image*>(allocate(into.layout.image_size()));
  row.image->key = key;
  return std::memset(row.image->value(), 0, into.layout.value_size);
}

bool Context::erase(TableId table, Key key) {
  if (!is_local(key)) return refuse(fmt::format("erases key {:x} of another node", key)) != nullptr;
  if (modify_row(table, key) == nullptr) return false;
  LocalRow& own = *own_write(table, key);
  if (own.mode == LocalRow::Mode::kModify) {
    own.mode = LocalRow::Mode::kErase;
  } else if (in_place_) {
    doomed = true;  // Erasing its own insert is so rare that it is left to the software path.
  } else {
    own.table->free_entries.give(worker_, own.id);
    write_set.erase(write_set.begin() + (&own - write_set.data()));
    if (const EntryId id = look_up(table, key);
        id != 0 && take(table, id, key, 0, Intent::kRead) != nullptr)
      verdict_ = Verdict::kExists;
  }
  return true;
}

std::span<txn::Row> Context::scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                                  Intent intent) {
  Table& in = table_at(table);
  if (!in.ordered || !is_local(first) || !is_local(last)) {
    refuse(fmt::format("scans {}, which is hashed or another node's", in.spec.name));
    return {};
  }
  if (holds_gap_lock) lock_gaps(table, first, last);
  const txn::Gap range{table, first, last};
  std::size_t count = 0;
  // The loop repeats only if the transaction has erased some of the rows that it finds.
  for (bool more = first <= last; more && count < rows.size();) {
    hits_.clear();
    in.ordered->scan(first, last, rows.size() - count, hits_, index_versions_);
    more = hits_.size() == rows.size() - count && hits_.back().key < last;
    if (more) first = hits_.back().key + 1;
    for (const OrderedIndex::Hit& hit : hits_)
      prefetch_lines(&in.entry(hit.entry), in.layout.stride);
    for (const OrderedIndex::Hit& hit : hits_) {
      const LocalRow* own = own_write(table, hit.key);
      if (own != nullptr && own->mode == LocalRow::Mode::kErase) continue;
      Image* const image = own != nullptr
                               ? own->image
                               : take(table, hit.entry, hit.key, in.layout.value_size, intent);
      if (image == nullptr) return {};
      rows[count++] = {hit.key, image->value()};
    }
  }
  if (node_.options.history && !in.spec.read_only)
    txn::list_gaps(range, rows.first(count), rows.size(), gaps_);
  return rows.first(count);
}

// Only the buckets or leaves are prefetched here. The next lookup prefetches the rows, by which
// time all the buckets are on their way.
void Context::prefetch(TableId table, std::span<const Key> keys, std::size_t bytes) {
  Table& in = table_at(table);
  if (in_place_) return;
  for (const Key key : keys) {
    if (in.ordered) {
      in.ordered->prefetch(key);
    } else {
      in.hash->prefetch(key);
      announced_.push_back({table, key, bytes});
    }
  }
}

void Context::prefetch_rows() {
  for (const Announced& row : announced_) {
    IndexVersion unused;
    const Table& in = store_.table(row.table);
    const EntryId id = in.hash->find(row.key, unused);
    prefetch_lines(&in.entry(id), sizeof(Entry) + row.bytes);
    hints_[filter_bit(row.table, row.key) % hints_.size()] = {id, row.table,
                                                              static_cast<std::uint16_t>(row.key)};
  }
  announced_.clear();
}

}  // namespace hetbench::drtm
