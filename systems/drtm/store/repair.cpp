#include <cstring>

#include "systems/drtm/store/store.hpp"

// After a power cut, each word of a row has some value that it has had since the row was last
// flushed. If the row has changed since, its last write is still in some log, and that record has
// every word that has changed. So the rows are whole once every record has been redone whose
// version is no older than its row's, in any order and any number of times.
namespace hetbench::drtm {

void Store::redo(TableId id, EntryId entry, std::span<const std::byte> image) {
  const std::scoped_lock lock(mutex_);
  const Table& in = table(id);
  header_->high_water[id] = std::max<std::uint64_t>(header_->high_water[id], entry);
  Image& stored = in.entry(entry).image;
  std::uint64_t logged_version = 0;
  std::memcpy(&logged_version, image.data() + offsetof(Image, version), sizeof logged_version);
  if (version::writes(logged_version) < version::writes(stored.version)) return;
  std::memcpy(static_cast<void*>(&stored), image.data(), image.size());
  in.layout.seal(stored);
}

void Store::finish_redo(std::size_t more_logs) {
  logs_to_redo_ = more_logs + 1;
  count_redo();
}

void Store::count_redo() {
  if (--logs_to_redo_ > 0) return;
  rebuild();
  if (was_cut_) persist_word(header_->awaits_redo, 0);
  awaits_redo_.store(false, std::memory_order_release);
}

void Store::rebuild() {
  std::vector<IndexVersion> none;
  for (const auto& table : tables_) {
    const TableLayout& layout = table->layout;
    if (layout.hashed)
      std::memset(rows_->data() + layout.buckets, 0, layout.entries - layout.buckets);
    // A power cut can keep the lock of an insert, and lose that its entry was ever taken.
    const std::size_t last_used = was_cut_ ? layout.capacity : table->high_water();
    for (EntryId id = 1; id <= last_used; ++id) {
      Entry& entry = table->entry(id);
      // After a crash of the process, other nodes' locks stay until those come to finish their
      // work. After a power cut they have sent that work already.
      const bool stays =
          !was_cut_ && state::is_lock(entry.state) && state::node_of(entry.state) != node_;
      // A page of a file that is not stored to need not be written again.
      if (entry.state != 0 && !stays) entry.state = 0;
      if (entry.handshake != 0) entry.handshake = 0;
    }
    std::vector<EntryId> free;
    for (EntryId id = 1; id <= table->high_water(); ++id) {
      const Image& image = table->entry(id).image;
      if (!version::is_present(image.version)) {
        free.push_back(id);
      } else if (table->link(image.key, id, none) != 0) {
        throw InputError("key {:x} of {} is in {} twice, so that is damaged; load it again",
                         image.key, table->spec.name, memory_->name());
      }
    }
    table->free_entries.add(free);
  }
}

}  // namespace hetbench::drtm
