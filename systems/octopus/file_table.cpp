#include "systems/octopus/file_table.hpp"

#include <algorithm>
#include <cstring>

#include "core/names.hpp"

namespace hetbench::octopus {
namespace {

/// From this many extents on, a file takes a quarter more than it has whenever it needs another.
/// Files that grow in turns would otherwise run out of extents while they are still small.
constexpr std::size_t kExtentsBeforeReserving = 16;

std::uint64_t blocks_for(std::uint64_t size) {
  return size / kBlock + (size % kBlock != 0 ? 1 : 0);
}

template <class... Args>
[[noreturn]] void refuse(Refused::Cause cause, fmt::format_string<Args...> text, Args&&... args) {
  throw Refused(cause, fmt::format(text, std::forward<Args>(args)...));
}

std::string shown(std::string_view path) { return "'" + printable(std::string(path)) + "'"; }

}  // namespace

FileTable::FileTable(pmem::Memory& memory, const ServerOptions& options)
    : memory_(memory),
      superblock_(read_superblock(memory)),
      slots_(slots_in(memory, superblock_.slots)),
      free_(static_cast<std::uint32_t>(superblock_.blocks)) {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const std::string_view fault = recover_slot(index);
    if (fault.empty()) continue;
    damage_.push_back(
        fmt::format("slot {} at byte {} {}", index, kBlock + index * sizeof(Slot), fault));
  }
  if (!damage_.empty() && !options.salvage) {
    throw Damaged("{} of the file slots of {} are damaged: {}; salvage serves the other files",
                  damage_.size(), memory.name(), damage_.front());
  }
  std::ranges::reverse(free_slots_);
  // A server that was killed may have left a seal in a cache, and clients are about to rely on it.
  memory.persist(memory.bytes().first(metadata_size(slots_.size())));
}

std::string_view FileTable::recover_slot(std::size_t index) {
  const Slot& slot = slots_[index];
  if (slot.holds() > Slot::Holds::kNothing || slot.seal != slot.seal_for(slot.holds(), index)) {
    return "fails its checksum";
  }
  if (slot.holds() == Slot::Holds::kNothing) {
    free_slots_.push_back(index);
    return {};
  }
  const Inode& inode = slot.copies[static_cast<std::size_t>(slot.holds())];
  if (inode.extent_count > kMaxExtents || blocks_for(inode.size) > inode.blocks()) {
    return "is longer than its extents";
  }
  if (paths_.contains(inode.path.text())) return "has another file's path";
  for (const Extent& extent : inode.used()) {
    if (!free_.take(extent)) return "has blocks of another file, or outside the pool";
  }
  add(inode, index);
  return {};
}

FileTable::Id FileTable::add(const Inode& inode, std::size_t slot) {
  files_.emplace(++last_id_, Entry{inode, slot});
  paths_.emplace(inode.path.text(), last_id_);
  return last_id_;
}

std::span<std::byte> FileTable::data() const {
  return memory_.bytes().subspan(metadata_size(slots_.size()), superblock_.blocks * kBlock);
}

FileTable::Id FileTable::find(std::string_view path) const {
  const auto found = paths_.find(path);
  if (found == paths_.end()) refuse(Refused::Cause::kNotFound, "there is no file {}", shown(path));
  return found->second;
}

FileTable::Id FileTable::create(std::string_view path, std::uint64_t size) {
  require_writable();
  if (path.empty()) refuse(Refused::Cause::kInvalid, "a file needs a path");
  if (paths_.contains(path)) refuse(Refused::Cause::kExists, "{} exists", shown(path));
  if (free_slots_.empty()) {
    refuse(Refused::Cause::kFull, "the pool was formatted for {} files; remove one to create {}",
           slots_.size(), shown(path));
  }
  const Inode inode = extended({.path = Path::of(path)}, size);
  const std::size_t slot = free_slots_.back();
  commit(slot, &inode);
  free_slots_.pop_back();
  return add(inode, slot);
}

void FileTable::grow(Id id, std::uint64_t size) {
  Entry& entry = files_.at(id);
  if (size <= entry.inode.size) return;
  require_writable();
  if (!entry.slot) {
    refuse(Refused::Cause::kNotFound, "{} has been removed", shown(entry.inode.path.text()));
  }
  const Inode inode = extended(entry.inode, size);
  commit(*entry.slot, &inode);
  entry.inode = inode;
}

void FileTable::remove(std::string_view path) {
  require_writable();
  const Id id = find(path);
  Entry& entry = files_.at(id);
  commit(*entry.slot, nullptr);
  free_slots_.push_back(*entry.slot);
  entry.slot.reset();
  paths_.erase(paths_.find(path));
  blocks_of_removed_ += entry.inode.blocks();
  hold(id);
  release(id);
}

void FileTable::release(Id id) {
  Entry& entry = files_.at(id);
  if (--entry.holders > 0 || entry.slot) return;
  for (const Extent& extent : entry.inode.used()) free_.give(extent);
  blocks_of_removed_ -= entry.inode.blocks();
  files_.erase(id);
}

void FileTable::require_writable() const {
  if (!damage_.empty()) {
    refuse(Refused::Cause::kReadOnly, "the pool is damaged; copy its files to a new one");
  }
  if (changing_) {
    refuse(Refused::Cause::kReadOnly, "the medium failed in an earlier change; restart the server");
  }
}

Inode FileTable::extended(Inode inode, std::uint64_t size) {
  const Inode before = inode;
  std::uint64_t has = inode.blocks();
  const std::uint64_t needs = blocks_for(size);
  if (needs > has + free_.blocks()) refuse_for_space(before, size);
  std::vector<Extent> taken;
  while (has < needs) {
    Extent* last = inode.extent_count > 0 ? &inode.extents[inode.extent_count - 1] : nullptr;
    Extent more;
    if (last != nullptr && free_.run_at(last->end()) > 0) {
      more = {static_cast<std::uint32_t>(last->end()),
              static_cast<std::uint32_t>(std::min(free_.run_at(last->end()), needs - has))};
      last->blocks += more.blocks;
    } else if (inode.extent_count < kMaxExtents) {
      const bool reserves = before.extent_count >= kExtentsBeforeReserving && taken.empty();
      more = free_.best_for(std::max(needs - has, reserves ? has / 4 : 0));
      inode.extents[inode.extent_count++] = more;
    } else {
      for (const Extent& extent : taken) free_.give(extent);
      refuse_for_space(before, size);
    }
    free_.take(more);
    taken.push_back(more);
    has += more.blocks;
  }
  changing_ = true;
  for (const Extent& extent : taken) wipe(extent);
  inode.size = size;
  return inode;
}

void FileTable::refuse_for_space(const Inode& inode, std::uint64_t size) const {
  const bool scattered = blocks_for(size) <= inode.blocks() + free_.blocks();
  refuse(Refused::Cause::kFull, "{} cannot have {} bytes: {} are free{}; {}",
         shown(inode.path.text()), size, free_bytes(),
         scattered ? fmt::format(", but not within {} extents", kMaxExtents) : "",
         blocks_of_removed_ == 0
             ? "remove files"
             : fmt::format("removed files hold {} until their clients close them or are evicted",
                           blocks_of_removed_ * kBlock));
}

/// The zeros are drained with the inode, and so before the seal that shows them to anyone.
void FileTable::wipe(Extent extent) {
  const std::span<std::byte> bytes = data().subspan(extent.first * kBlock, extent.blocks * kBlock);
  std::memset(bytes.data(), 0, bytes.size());
  memory_.flush(bytes);
}

void FileTable::commit(std::size_t index, const Inode* inode) {
  using enum Slot::Holds;
  Slot& slot = slots_[index];
  const Slot::Holds next = inode == nullptr             ? kNothing
                           : slot.holds() == kFirstCopy ? kSecondCopy
                                                        : kFirstCopy;
  changing_ = true;
  if (inode != nullptr) {
    memory_.copy(reinterpret_cast<std::byte*>(&slot.copies[static_cast<std::size_t>(next)]),
                 bytes_of(*inode));
    memory_.drain();
  }
  persist_word(memory_, slot.seal, slot.seal_for(next, index));
  changing_ = false;
}

}  // namespace hetbench::octopus
