#include <algorithm>
#include <random>
#include <utility>

#include "hardware/pmem/blank.hpp"
#include "systems/drtm/store/store.hpp"

// These methods change the header of tables in persistent memory. Its words become durable in any
// order between two drains, so every drain here separates what a power cut must not reorder.
namespace hetbench::drtm {
namespace {

template <class T>
std::span<const std::byte> bytes_of_stored(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

void Store::persist_word(std::uint64_t& word, std::uint64_t value) {
  store(word, value);
  memory_->persist(bytes_of_stored(word));
}

void Store::prepare_for_new_tables(const Options& options) {
  if (memory_ == nullptr) return;
  if (!options.overwrite && !pmem::is_blank(memory_->bytes().first(layout_.size))) {
    throw InputError("{} holds tables or other data; recover it, or let it be overwritten",
                     memory_->name());
  }
  persist_word(header_->magic, 0);
}

void Store::require_populated() const {
  if (header_->format() == 0) {
    throw InputError("{} holds no tables that were loaded to the end, or those of a later hetbench",
                     memory_->name());
  }
  if (header_->fingerprint != layout_.fingerprint || header_->node != node_) {
    throw InputError(
        "{} holds the tables of node {} with another schema or options; give those that it was "
        "created with",
        memory_->name(), header_->node);
  }
}

/// Earlier formats flushed no row, and their logs do not reach back. So all rows are flushed, which
/// is as good as closing the tables, and that is what they say until the magic number has changed.
void Store::enter_latest_format(const Opening& opening) {
  const bool is_new = header_->format() == 0;
  if (!is_new) persist_all();
  persist_word(header_->may_be_torn, opening.may_be_torn ? 1 : 0);
  for (std::size_t worker = 0; worker < workers_; ++worker)
    checkpoint_word(worker) = is_new ? 1 : 0;
  header_->logs = opening.logs;
  header_->state = StoredHeader::kClosed;
  header_->is_covered = opening.is_covered ? 1 : 0;
  header_->awaits_redo = opening.was_cut ? 1 : 0;
  header_->peers = {};
  memory_->persist(memory_->bytes().first(layout_.first_table));
  persist_word(header_->magic, StoredHeader::magic_of(StoredHeader::kFormat));
}

void Store::open(const Opening& opening) {
  if (header_->format() != StoredHeader::kFormat) enter_latest_format(opening);
  // Changes from a time that the logs do not cover must be durable before the tables rely on them.
  if (opening.is_covered && header_->is_covered == 0) persist_all();
  was_cut_ = opening.was_cut;
  awaits_redo_ = was_cut_;
  opening_ = header_->opening = std::random_device()();
  store(header_->may_be_torn, opening.may_be_torn ? 1 : 0);
  store(header_->is_covered, opening.is_covered ? 1 : 0);
  store(header_->awaits_redo, was_cut_ ? 1 : 0);
  memory_->persist(bytes_of_stored(*header_));
  store(header_->logs, opening.logs);
  store(header_->state, opening.state);
  memory_->persist(bytes_of_stored(*header_));
  stage_ = Stage::kOpen;
}

void Store::close() {
  if (stage_ == Stage::kNotOpen) return;
  // After a sync has failed, the kernel may drop the pages and let the next sync succeed.
  if (std::exchange(stage_, Stage::kFailedToClose) == Stage::kFailedToClose)
    throw Error("closing {} has failed before, so its tables still count as open", memory_->name());
  rows_->revoke();
  if (load(header_->opening) != opening_)
    throw Error("another node has recovered the tables in {}; close that one", memory_->name());
  persist_all();
  persist_word(header_->state, StoredHeader::kClosed);
  stage_ = Stage::kNotOpen;
}

/// An LSN is even, and the word has its lowest bit set unless it holds none.
std::uint64_t& Store::checkpoint_word(std::size_t worker) const {
  return *reinterpret_cast<std::uint64_t*>(std::to_address(htm_record(worker).end()));
}

std::array<std::span<const std::byte>, 2> Store::mark_checkpoint(std::size_t worker,
                                                                 std::uint64_t lsn) {
  store(checkpoint_word(worker), lsn | 1);
  return {bytes_of_stored(checkpoint_word(worker)), bytes_of_stored(header_->high_water)};
}

std::optional<std::uint64_t> Store::last_checkpoint(std::size_t worker) const {
  const std::uint64_t word = checkpoint_word(worker);
  if (header_->format() < 3 || word == 0) return std::nullopt;
  return word - 1;
}

std::uint64_t Store::name() const {
  return memory_ != nullptr ? header_->logs | 2 : StoredHeader::kUnlogged;
}

void Store::meet_peer(std::size_t node, std::uint64_t its_name) {
  if (!is_open() || node == node_) return;
  const std::scoped_lock lock(mutex_);
  std::uint64_t& known = header_->peers.at(node);
  if (known == its_name) return;
  if (known != 0 && awaits_redo()) {
    throw TornTables(
        "the tables in {} have lost power, and node {} no longer has the logs with its writes to "
        "them; recover that node from its own tables and logs, or set accept_torn_tables to copy "
        "out what is left",
        memory_->name(), node);
  }
  // Nobody will ask for a flush of what the node's predecessor has written.
  if (known != 0)
    memory_->persist(memory_->bytes().subspan(layout_.first_table, layout_.shared_size));
  persist_word(known, its_name);
}

bool Store::has_unlogged_peer() const {
  return std::ranges::any_of(header_->peers, [](const std::uint64_t& its_name) {
    return load(its_name) == StoredHeader::kUnlogged;
  });
}

}  // namespace hetbench::drtm
