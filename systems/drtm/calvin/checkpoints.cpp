#include "systems/drtm/calvin/checkpoints.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "hardware/pmem/blank.hpp"
#include "hardware/pmem/scattered.hpp"

namespace hetbench::drtm::calvin {
namespace {

constexpr std::uint64_t kCheckpointsMagic = 0x31564c41'43544548;  // "HETCALV1"
constexpr std::size_t kBlock = 4 * kKiB;

std::size_t room_for_rows(const TableLayout& table) {
  return round_up(table.capacity * table.image_size(), kBlock);
}

template <class T>
std::span<const std::byte> bytes_of(const T& object) {
  return std::as_bytes(std::span(&object, 1));
}

}  // namespace

struct Checkpoints::Header {
  std::uint64_t magic;  ///< It is set once both copies are whole. Its last byte is the format.
  std::uint64_t fingerprint;
  std::uint64_t node;
  std::uint64_t newer;
  Owner owner;
  std::uint64_t opening;  ///< Each node that opens the memory draws this anew.
};

struct Checkpoints::CopyHeader {
  std::uint64_t lsn;
  std::uint64_t link;
  std::array<std::uint64_t, kMaxTables> entries;
};

struct Checkpoints::StoredLedger {
  std::uint64_t sent;
  std::uint64_t applied;
  std::uint64_t length;
  std::array<std::uint64_t, Ledger::kMostOwed> owed;
};

std::size_t Checkpoints::offset_of_rows(std::size_t nodes) {
  return kBlock + round_up((nodes - 1) * sizeof(StoredLedger), kBlock);
}

std::size_t Checkpoints::copy_size(const Layout& layout, std::size_t nodes) {
  std::size_t size = offset_of_rows(nodes);
  for (const TableLayout& table : layout.tables) size += room_for_rows(table);
  return size;
}

std::size_t Checkpoints::size_for(const Layout& layout, std::size_t nodes) {
  return kBlock + 2 * copy_size(layout, nodes);
}

Checkpoints::Checkpoints(NodeState& node_state, pmem::Memory& memory)
    : node_(node_state),
      memory_(memory),
      copy_size_(copy_size(node_state.store.layout(), node_state.options.nodes)) {
  if (memory.bytes().size() < kBlock + 2 * copy_size_) {
    throw InputError("{} has {} bytes, and the checkpoints need {}", memory.name(),
                     memory.bytes().size(), kBlock + 2 * copy_size_);
  }
  std::size_t offset = offset_of_rows(node_.options.nodes);
  for (const TableLayout& table : node_.store.layout().tables) {
    table_offsets_.push_back(std::exchange(offset, offset + room_for_rows(table)));
    changed_.emplace_back(table.capacity + 1);
  }
}

Checkpoints::Header& Checkpoints::header() const {
  return *reinterpret_cast<Header*>(memory_.data());
}

Checkpoints::CopyHeader& Checkpoints::copy_header(std::uint64_t copy) const {
  return *reinterpret_cast<CopyHeader*>(memory_.data() + kBlock + copy * copy_size_);
}

Checkpoints::StoredLedger& Checkpoints::stored_ledger(std::uint64_t copy, std::size_t node) const {
  std::byte* const first = memory_.data() + kBlock + copy * copy_size_ + kBlock;
  return reinterpret_cast<StoredLedger*>(first)[node < node_.options.node ? node : node - 1];
}

std::byte* Checkpoints::image_in(std::uint64_t copy, TableId table, EntryId entry) const {
  return memory_.data() + kBlock + copy * copy_size_ + table_offsets_[table] +
         (entry - std::size_t{1}) * node_.store.layout().tables[table].image_size();
}

std::uint64_t Checkpoints::fingerprint() const {
  std::uint64_t sum = node_.options.nodes;
  for (const txn::Table& table : node_.schema.tables)
    sum = mix(sum, mix(table.row_size, 2 * table.capacity + static_cast<std::size_t>(table.kind)));
  return sum;
}

void Checkpoints::persist_word(std::uint64_t& word, std::uint64_t value) {
  store(word, value);
  memory_.persist(bytes_of(word));
}

void Checkpoints::require_blank() const {
  if (!node_.options.overwrite && !pmem::is_blank(memory_.bytes().first(kBlock + 2 * copy_size_))) {
    throw InputError("{} holds tables or other data; recover it, or let it be overwritten",
                     memory_.name());
  }
}

void Checkpoints::create(const Owner& owner, wal::Position start, std::span<const Ledger> ledgers) {
  persist_word(header().magic, 0);
  for (const std::uint64_t copy : {0, 1}) write_copy(copy, start, ledgers);
  header() = {.fingerprint = fingerprint(), .node = node_.options.node};
  open(owner);
  persist_word(header().magic, kCheckpointsMagic);
}

Checkpoints::Owner Checkpoints::stored_owner() const {
  if (header().magic != kCheckpointsMagic) {
    throw InputError(
        "{} holds no checkpoints of calvin that were written to the end, or those of a later "
        "hetbench",
        memory_.name());
  }
  if (header().fingerprint != fingerprint() || header().node != node_.options.node) {
    throw InputError(
        "{} holds the tables of node {} with another schema or options; give those that it was "
        "created with",
        memory_.name(), header().node);
  }
  return header().owner;
}

wal::Position Checkpoints::position() const {
  const CopyHeader& copy = copy_header(header().newer % 2);
  return {copy.lsn, static_cast<std::uint32_t>(copy.link)};
}

void Checkpoints::load(std::span<Ledger> ledgers) {
  const std::uint64_t copy = header().newer % 2;
  const auto require = [&](bool holds) {
    if (!holds) throw TornTables("the checkpoint in {} is damaged; restore a copy", memory_.name());
  };
  for (std::size_t node = 0; node < ledgers.size(); ++node) {
    if (node == node_.options.node) continue;
    const StoredLedger& stored = stored_ledger(copy, node);
    require(stored.length <= stored.owed.size());
    ledgers[node] = {
        stored.sent, stored.applied, {stored.owed.begin(), stored.owed.begin() + stored.length}};
  }
  node_.store.populate([&](const txn::Loader& add) {
    for (std::size_t table = 0; table < changed_.size(); ++table) {
      const auto id = static_cast<TableId>(table);
      require(copy_header(copy).entries[id] < changed_[id].size());
      for (EntryId entry = 1; entry <= copy_header(copy).entries[id]; ++entry) {
        const auto& image = *reinterpret_cast<const Image*>(image_in(copy, id, entry));
        if (version::is_present(image.version)) add(id, image.key, image.value());
      }
    }
  });
}

void Checkpoints::open(const Owner& owner) {
  store(header().owner.log_id, owner.log_id);
  store(header().owner.log_epoch, owner.log_epoch);
  store(header().owner.procedures, owner.procedures);
  store(header().opening, opening_ = std::random_device()());
  memory_.persist(bytes_of(header()));
}

void Checkpoints::write(wal::Position position, std::span<const Ledger> ledgers) {
  if (drtm::load(header().opening) != opening_)
    throw Error("another node has recovered the tables in {}; use that one", memory_.name());
  const std::uint64_t older = 1 - header().newer % 2;
  write_copy(older, position, ledgers);
  persist_word(header().newer, older);
}

void Checkpoints::write_copy(std::uint64_t copy, wal::Position position,
                             std::span<const Ledger> ledgers) {
  copy_header(copy).lsn = position.lsn;
  copy_header(copy).link = position.link;
  written_.assign(1, bytes_of(copy_header(copy)));
  for (std::size_t node = 0; node < ledgers.size(); ++node) {
    if (node == node_.options.node) continue;
    StoredLedger& stored = stored_ledger(copy, node);
    stored.sent = ledgers[node].sent;
    stored.applied = ledgers[node].applied;
    stored.length = ledgers[node].owed.size();
    std::ranges::copy(ledgers[node].owed, stored.owed.begin());
    written_.push_back(bytes_of(stored).first(offsetof(StoredLedger, owed) + 8 * stored.length));
  }
  for (std::size_t table = 0; table < changed_.size(); ++table)
    write_changed_rows(copy, static_cast<TableId>(table));
  pmem::persist_scattered(memory_, written_);
}

void Checkpoints::write_changed_rows(std::uint64_t copy, TableId id) {
  const Table& table = node_.store.table(id);
  const std::size_t size = table.layout.image_size();
  const EntryId last = table.high_water();
  const EntryId copied = std::exchange(copied_up_to_[copy][id], last);
  const auto bit = static_cast<std::uint8_t>(1U << copy);
  copy_header(copy).entries[id] = last;
  std::vector<std::uint8_t>& changed = changed_[id];
  for (EntryId entry = 1; entry <= last; ++entry) {
    if (entry <= copied && (changed[entry] & bit) == 0) continue;
    changed[entry] &= static_cast<std::uint8_t>(~bit);
    std::byte* const to = image_in(copy, id, entry);
    std::memcpy(to, &table.entry(entry).image, size);
    std::span<const std::byte>& previous = written_.back();
    if (previous.data() + previous.size() == to) {
      previous = {previous.data(), previous.size() + size};
    } else {
      written_.emplace_back(to, size);
    }
  }
}

}  // namespace hetbench::drtm::calvin
