#include <cstring>

#include "systems/drtm/engine/context.hpp"

// These methods run inside an HTM region. The region reads each row's locks, so another node that
// takes one aborts it, and its own writes appear all at once. It locks and validates nothing.
namespace hetbench::drtm {

Image* Context::take_in_place(LocalRow& row, Key key, Intent intent) {
  row.image = &row.entry->image;
  const std::uint64_t word = *row.state;
  // A time from before the region is safe for telling that a lease has expired.
  const bool leased = intent == Intent::kModify && word != 0 &&
                      !node_.clock.has_expired(state::end_of(word), time_before_htm_);
  doomed |= state::is_lock(word) || leased || row.entry->handshake != 0 || row.image->key != key ||
            version::is_present(row.seen) == (row.mode == LocalRow::Mode::kInsert);
  return doomed ? nullptr : row.image;
}

void* Context::insert_in_place(LocalRow& row, Key key) {
  row.entry->image.key = key;
  if (take_in_place(row, key, Intent::kModify) != nullptr &&
      row.table->link(key, row.id, index_versions_) != 0)
    verdict_ = Verdict::kExists;
  return std::memset(row.image->value(), 0, row.table->layout.value_size);
}

Verdict Context::execute_in_place(std::uint64_t time) {
  forget_local_rows();
  in_place_ = true;
  time_before_htm_ = time;
  if (run_body(*this) != Verdict::kCommitted || doomed) return verdict_;
  stamp_versions();
  for (const LocalRow& row : write_set) {
    if (row.mode == LocalRow::Mode::kErase) row.table->unlink(row.image->key);
  }
  return Verdict::kCommitted;
}

}  // namespace hetbench::drtm
