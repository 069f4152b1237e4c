#include "systems/drtm/store/store.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <hetbench/durable.hpp>

namespace hetbench::drtm {
namespace {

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
    : layout_(schema, options, checksums),
      node_(options.node),
      workers_(options.workers),
      memory_(memory) {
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
  header_ = reinterpret_cast<StoredHeader*>(front_);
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
                                              options.workers,
                                              header_->high_water[tables_.size()]));
  }
}

std::span<std::byte> Store::htm_record(std::size_t worker) const {
  return {front_ + kHeaderSize + worker * kHtmRecordSize, kHtmRecordSize - 8};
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

void Store::populate(const std::function<void(const txn::Loader&)>& population) {
  if (memory_ != nullptr) std::memset(memory_->data(), 0, layout_.size);
  std::vector<IndexVersion> none;
  population([&](TableId id, Key key, const void* row) {
    Table& to = *tables_.at(id);
    std::uint64_t& used = header_->high_water[id];
    if (txn::node_of(key) != node_)
      throw InputError("key {:x} of {} is not of node {}", key, to.spec.name, node_);
    const EntryId obstacle =
        used < to.layout.capacity ? to.link(key, static_cast<EntryId>(used + 1), none) : kIndexFull;
    if (obstacle == kIndexFull)
      throw InputError("table {} is full after {} rows; raise its capacity", to.spec.name, used);
    if (obstacle != 0) throw InputError("key {:x} of {} is loaded twice", key, to.spec.name);
    Image& image = to.entry(static_cast<EntryId>(++used)).image;
    image = {key, version::kLoaded};
    std::memcpy(image.value(), row, to.spec.row_size);
    to.layout.seal(image);
  });
  header_->fingerprint = layout_.fingerprint;
  header_->node = node_;
  if (memory_ != nullptr) persist_all();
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

}  // namespace hetbench::drtm
