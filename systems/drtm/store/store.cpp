#include "systems/drtm/store/store.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>

#include <hetbench/durable.hpp>

#include "hardware/pmem/blank.hpp"

namespace hetbench::drtm {
namespace {

constexpr std::uint64_t kFormat1Magic = 0x314d5452'44544548;  // "HETDRTM1"
/// A program that knows only format 1 would change the rows and leave them marked as closed, so it
/// must refuse these.
constexpr std::uint64_t kStoreMagic = 0x324d5452'44544548;  // "HETDRTM2"
constexpr std::size_t kHeaderSize = 4 * kKiB;

TableLayout plan_table(const txn::Table& table, Checksums checksums) {
  if (table.row_size == 0 || table.row_size > txn::kMaxRow || table.capacity >= INT32_MAX ||
      table.partitions == 0 || table.partition_shift < 0 ||
      table.partition_shift > txn::kNodeShift || std::isnan(table.occupancy) ||
      table.occupancy < 0.01 || table.occupancy > 4) {
    throw InputError(
        "table {} needs rows of 1 to {} bytes, fewer than 2^31 of them, a partition, and an "
        "occupancy of 0.01 to 4",
        table.name, txn::kMaxRow);
  }
  TableLayout layout{.capacity = table.capacity,
                     .value_size = round_up(table.row_size, 8),
                     .hashed = table.kind == txn::Table::Kind::kHashed};
  layout.checksummed = layout.hashed && checksums == Checksums::kOnHashedRows;
  // A hashed row has whole cache lines, so that locking it aborts no HTM region that has read its
  // neighbour.
  layout.stride =
      round_up(offsetof(Entry, image) + layout.image_size(), layout.hashed ? kCacheLine : 8);
  if (!layout.hashed) return layout;
  layout.main_buckets = static_cast<std::size_t>(std::max(
      std::ceil(static_cast<double>(table.capacity) / table.occupancy / Bucket::kSlots), 1.0));
  layout.all_buckets = layout.main_buckets + table.capacity / Bucket::kSlots + 8;
  if (layout.all_buckets > UINT32_MAX)
    throw InputError("table {} has too many buckets; raise its occupancy", table.name);
  return layout;
}

}  // namespace

struct Store::Header {
  std::uint64_t magic;  ///< It is set once the tables are loaded. Its last byte is the format.
  std::uint64_t fingerprint;
  std::uint64_t node;
  std::array<std::uint64_t, kMaxTables> used;
  // Format 1 ends here.
  Provenance provenance;
  /// Each store that opens the tables draws this anew, and only that store may close them.
  std::uint64_t opening;
};

Layout::Layout(const txn::Schema& schema, const Options& options, Checksums checksums)
    : first_table(kHeaderSize + options.workers * kHtmRecordSize), size(first_table) {
  if (schema.tables.size() > kMaxTables)
    throw InputError("a schema has at most {} tables", kMaxTables);
  for (const txn::Table& table : schema.tables) tables.push_back(plan_table(table, checksums));
  for (const bool hashed : {true, false}) {
    for (TableLayout& table : tables) {
      if (table.hashed != hashed) continue;
      table.buckets = size - first_table;
      table.states = table.entries = table.buckets + table.all_buckets * sizeof(Bucket);
      table.state_stride = table.stride;
      size = round_up(first_table + table.entries + (table.capacity + 1) * table.stride, 4 * kKiB);
      fingerprint = mix(fingerprint, mix(first_table + table.entries,
                                         table.stride + table.value_size * table.main_buckets));
      if (!hashed || !options.locks_in_dram) continue;
      table.states = std::exchange(locks_size, locks_size + (table.capacity + 1) * 8);
      table.state_stride = 8;
    }
    if (hashed) shared_size = size - first_table;
  }
  fingerprint = mix(fingerprint, mix(size, mix(options.nodes, locks_size)));
}

Table::Table(const txn::Table& declared, const TableLayout& planned, std::byte* memory,
             std::byte* states, std::size_t workers, std::uint64_t& high_water)
    : spec(declared),
      layout(planned),
      free_entries(planned.capacity, workers, high_water),
      entries_(memory + (planned.entries - planned.buckets)),
      states_(states != nullptr ? states : entries_) {
  if (layout.hashed) {
    hash.emplace(std::span(reinterpret_cast<Bucket*>(memory), layout.all_buckets),
                 layout.main_buckets);
  } else {
    ordered.emplace(spec);
  }
}

Store::Store(fabric::Fabric& fabric, const txn::Schema& schema, const Options& options,
             Checksums checksums, pmem::Memory* memory)
    : layout_(schema, options, checksums), node_(options.node), memory_(memory) {
  if (memory == nullptr) {
    front_in_dram_ = Pages(layout_.first_table, {.huge = false, .populate = false});
    ordered_rows_ =
        Pages(layout_.size - layout_.first_table - layout_.shared_size, {.populate = false});
  } else if (memory->bytes().size() < layout_.size) {
    throw InputError("{} has {} bytes, and the tables need {}", memory->name(),
                     memory->bytes().size(), layout_.size);
  } else if (layout_.shared_size > 0) {
    fabric::ExternalMemory shared = durable::as_external(*memory);
    shared.bytes = shared.bytes.subspan(layout_.first_table, layout_.shared_size);
    shared.offset += layout_.first_table;
    rows_ = fabric.wrap(shared);
  }
  front_ = memory != nullptr ? memory->data() : front_in_dram_.data();
  // Other nodes read the first word to see that this one is alive, even if it has no hashed table.
  if (!rows_) rows_ = fabric.allocate(std::max<std::size_t>(layout_.shared_size, kCacheLine));
  if (layout_.locks_size > 0) locks_ = fabric.allocate(layout_.locks_size);
  for (const TableLayout& table : layout_.tables) {
    std::byte* const start = memory != nullptr ? front_ + layout_.first_table + table.buckets
                             : table.hashed
                                 ? rows_->data() + table.buckets
                                 : ordered_rows_.data() + (table.buckets - layout_.shared_size);
    std::byte* const states = table.hashed && locks_ ? locks_->data() + table.states : nullptr;
    tables_.push_back(std::make_unique<Table>(schema.tables[tables_.size()], table, start, states,
                                              options.workers, header().used[tables_.size()]));
  }
}

Store::Header& Store::header() const { return *reinterpret_cast<Header*>(front_); }

std::span<std::byte> Store::htm_record(std::size_t worker) const {
  return {front_ + kHeaderSize + worker * kHtmRecordSize, kHtmRecordSize};
}

std::vector<std::span<std::byte>> Store::all_memory() {
  std::vector<std::span<std::byte>> all = {memory_ != nullptr ? memory_->bytes() : rows_->bytes(),
                                           ordered_rows_.bytes()};
  for (const auto& table : tables_) {
    all.push_back(table->free_entries.memory());
    if (table->hash) all.push_back(table->hash->memory());
    if (table->ordered) std::ranges::copy(table->ordered->memory(), std::back_inserter(all));
  }
  return all;
}

void Store::prepare_for_new_tables(const Options& options) {
  if (memory_ == nullptr) return;
  if (!options.overwrite && !pmem::is_blank(memory_->bytes().first(layout_.size))) {
    throw InputError("{} holds tables or other data; recover it, or let it be overwritten",
                     memory_->name());
  }
  persist_word(header().magic, 0);
}

void Store::persist_word(std::uint64_t& word, std::uint64_t value) {
  store(word, value);
  memory_->persist(std::as_bytes(std::span(&word, 1)));
}

void Store::populate(const std::function<void(const txn::Loader&)>& population) {
  if (memory_ != nullptr) std::memset(memory_->data(), 0, layout_.size);
  std::vector<IndexVersion> none;
  population([&](TableId id, Key key, const void* row) {
    Table& to = *tables_.at(id);
    std::uint64_t& used = header().used[id];
    if (txn::node_of(key) != node_)
      throw InputError("key {:x} of {} is not of node {}", key, to.spec.name, node_);
    const EntryId obstacle =
        used < to.layout.capacity ? to.link(key, static_cast<EntryId>(used + 1), none) : kIndexFull;
    if (obstacle == kIndexFull)
      throw InputError("table {} is full after {} rows; raise its capacity", to.spec.name, used);
    if (obstacle != 0) throw InputError("key {:x} of {} is loaded twice", key, to.spec.name);
    Image& image = to.entry(static_cast<EntryId>(++used)).image;
    image = {key, version::reincarnated(0)};
    std::memcpy(image.value(), row, to.spec.row_size);
    if (to.layout.checksummed)
      image.word_at(to.layout.value_size) = image.checksum(to.layout.value_size);
  });
  header().fingerprint = layout_.fingerprint;
  header().node = node_;
  if (memory_ != nullptr) memory_->persist(memory_->bytes().first(layout_.size));
  unused_when_populated_ = unused();
}

std::vector<std::span<std::byte>> Store::unused() const {
  std::vector<std::span<std::byte>> ends;
  for (const auto& table : tables_) {
    if (!table->ordered) continue;
    ends.push_back(table->ordered->unused());
    if (memory_ != nullptr) continue;
    const EntryId last = table->high_water();
    ends.emplace_back(reinterpret_cast<std::byte*>(&table->entry(last)) + table->layout.stride,
                      (table->layout.capacity - last) * table->layout.stride);
  }
  return ends;
}

void Store::map_ahead(double times) {
  const std::vector<std::span<std::byte>> ends = unused();
  for (std::size_t i = 0; i < unused_when_populated_.size(); ++i) {
    const auto left = static_cast<double>(ends[i].size());
    const double grown = static_cast<double>(unused_when_populated_[i].size()) - left;
    // The room is generous, and all of it might not fit in memory.
    touch_pages(ends[i].first(static_cast<std::size_t>(std::min(times * grown, left / 2))));
  }
}

void Store::require_populated() const {
  if (header().magic != kStoreMagic && header().magic != kFormat1Magic) {
    throw InputError("{} holds no tables that were loaded to the end, or those of a later hetbench",
                     memory_->name());
  }
  if (header().fingerprint != layout_.fingerprint || header().node != node_) {
    throw InputError(
        "{} holds the tables of node {} with another schema or options; give those that it was "
        "created with",
        memory_->name(), header().node);
  }
}

std::optional<Provenance> Store::provenance() const {
  return header().magic == kStoreMagic ? std::optional(header().provenance) : std::nullopt;
}

void Store::open(const Provenance& provenance) {
  Header& stored = header();
  opening_ = stored.opening = std::random_device()();
  store(stored.provenance.may_be_torn, provenance.may_be_torn);
  store(stored.provenance.logs, provenance.logs);
  store(stored.provenance.log_epochs, 0);
  store(stored.provenance.state, provenance.state);
  memory_->persist(std::as_bytes(std::span(&stored, 1)));
  persist_word(stored.magic, kStoreMagic);
  stage_ = Stage::kOpen;
}

void Store::set_log_epochs(std::uint64_t sum) { persist_word(header().provenance.log_epochs, sum); }

void Store::close() {
  if (stage_ == Stage::kNotOpen) return;
  // After a sync has failed, the kernel may drop the pages and let the next sync succeed.
  if (std::exchange(stage_, Stage::kFailedToClose) == Stage::kFailedToClose)
    throw Error("closing {} has failed before, so its tables still count as open", memory_->name());
  rows_->revoke();
  if (load(header().opening) != opening_)
    throw Error("another node has recovered the tables in {}; close that one", memory_->name());
  memory_->persist(memory_->bytes().first(layout_.size));
  persist_word(header().provenance.state, Provenance::kClosed);
  stage_ = Stage::kNotOpen;
}

void Store::rebuild() {
  std::vector<IndexVersion> none;
  for (const auto& table : tables_) {
    const TableLayout& layout = table->layout;
    if (layout.hashed)
      std::memset(rows_->data() + layout.buckets, 0, layout.entries - layout.buckets);
    std::vector<EntryId> free;
    for (EntryId id = 1; id <= table->high_water(); ++id) {
      Entry& entry = table->entry(id);
      // Other nodes' locks stay, until those come back to finish their work.
      if (!state::is_lock(entry.state) || state::node_of(entry.state) == node_) entry.state = 0;
      entry.handshake = 0;
      if (!version::is_present(entry.image.version)) {
        free.push_back(id);
      } else if (table->link(entry.image.key, id, none) != 0) {
        throw InputError("key {:x} of {} is in {} twice, so that is damaged; load it again",
                         entry.image.key, table->spec.name, memory_->name());
      }
    }
    table->free_entries.add(free);
  }
}

}  // namespace hetbench::drtm
