#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "systems/octopus/free_space.hpp"

namespace hetbench::octopus {

/// This is the metadata of one pool's files. A change is durable when it returns, and one that
/// throws Refused has changed nothing.
class FileTable {
 public:
  /// No identifier is used twice while the table is open.
  using Id = std::uint64_t;
  using Paths = std::map<std::string, Id, std::less<>>;

  /// Recovers the files. It reads only `salvage` of the options, and throws as Server's constructor
  /// does.
  explicit FileTable(pmem::Memory& memory, const ServerOptions& options = {});

  Id create(std::string_view path, std::uint64_t size);
  void grow(Id id, std::uint64_t size);
  void remove(std::string_view path);
  /// Throws Refused if no file has the path.
  [[nodiscard]] Id find(std::string_view path) const;

  /// A client that knows a file's extents can write to them at any time. So they go to no other
  /// file until the client has released them.
  void hold(Id id) { ++files_.at(id).holders; }
  void release(Id id);

  [[nodiscard]] const Inode& inode(Id id) const { return files_.at(id).inode; }
  [[nodiscard]] const Paths& paths() const { return paths_; }
  [[nodiscard]] const Superblock& superblock() const { return superblock_; }
  [[nodiscard]] std::span<std::byte> data() const;
  [[nodiscard]] std::uint64_t free_bytes() const { return free_.blocks() * kBlock; }
  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }

 private:
  struct Entry {
    Inode inode;
    std::optional<std::size_t> slot;  ///< It is absent once the file is removed.
    std::size_t holders = 0;
  };

  /// Returns what is wrong with the slot, or nothing if it is intact.
  std::string_view recover_slot(std::size_t index);
  Id add(const Inode& inode, std::size_t slot);
  void require_writable() const;
  [[nodiscard]] Inode extended(Inode inode, std::uint64_t size);
  [[noreturn]] void refuse_for_space(const Inode& inode, std::uint64_t size) const;
  void wipe(Extent extent);
  /// Stores an inode in its slot, durably and atomically. A null inode frees the slot.
  void commit(std::size_t index, const Inode* inode);

  pmem::Memory& memory_;
  Superblock superblock_;
  std::span<Slot> slots_;
  FreeSpace free_;
  std::vector<std::size_t> free_slots_;
  std::unordered_map<Id, Entry> files_;
  Paths paths_;
  Id last_id_ = 0;
  std::uint64_t blocks_of_removed_ = 0;
  std::vector<std::string> damage_;
  /// This stays set if the medium fails in a change, since nobody then knows what it holds.
  bool changing_ = false;
};

}  // namespace hetbench::octopus
