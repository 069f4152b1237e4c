#include "hardware/pmem/mounts.hpp"

#include <mntent.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include <hetbench/detail/posix.hpp>

#include "core/names.hpp"

namespace hetbench::pmem {
namespace {

namespace fs = std::filesystem;

/// Inside a container, a path that the kernel reports can lead back to the layer that named it.
constexpr int kMostLayers = 8;

constexpr std::array<std::string_view, 4> kTypesInMemory = {"tmpfs", "ramfs", "hugetlbfs",
                                                            "devtmpfs"};
/// These file systems name no block device, yet promise that a sync reaches stable storage.
constexpr std::array<std::string_view, 9> kTypesThatSync = {
    "nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "zfs"};

class Layers {
 public:
  explicit Layers(const std::string& root) : root_(root), mounts_(read_mounts(root)) {}

  [[nodiscard]] Backing under_file(const std::string& path, int depth) const {
    const Mount* const mount = mount_of(path);
    if (mount == nullptr || depth > kMostLayers) return Backing::kUnknown;
    if (std::ranges::count(kTypesInMemory, mount->type) > 0) return Backing::kMemory;
    if (std::ranges::count(kTypesThatSync, mount->type) > 0) return Backing::kDisk;
    if (mount->type == "overlay") return under_overlay(*mount, depth);
    if (mount->type.starts_with("fuse") || !mount->source.starts_with("/dev/"))
      return Backing::kUnknown;
    std::error_code error;
    return under_device(fs::weakly_canonical(root_ + mount->source, error).filename(), depth);
  }

 private:
  [[nodiscard]] const Mount* mount_of(const std::string& path) const {
    const Mount* deepest = nullptr;
    for (const Mount& mount : mounts_) {
      const bool holds_it =
          mount.directory == "/" || (path + "/").starts_with(mount.directory + "/");
      if (holds_it && (deepest == nullptr || mount.directory.size() >= deepest->directory.size()))
        deepest = &mount;
    }
    return deepest;
  }

  /// A path that this process cannot see belongs to another mount namespace.
  [[nodiscard]] Backing under_reported_path(const std::string& path, int depth) const {
    std::error_code error;
    return fs::exists(root_ + path, error) ? under_file(path, depth + 1) : Backing::kUnknown;
  }

  [[nodiscard]] Backing under_overlay(const Mount& mount, int depth) const {
    constexpr std::string_view kUpper = "upperdir=";
    Backing backing = Backing::kUnknown;
    for (const std::string& option : mount.options) {
      // Such an overlay ignores every sync.
      if (option == "volatile" || option == "fsync=volatile") return Backing::kMemory;
      if (option.starts_with(kUpper))
        backing = under_reported_path(option.substr(kUpper.size()), depth);
    }
    return backing;
  }

  [[nodiscard]] Backing under_device(const std::string& name, int depth) const {
    if (name.starts_with("zram") || name.starts_with("ram")) return Backing::kMemory;
    std::error_code error;
    fs::path device = fs::canonical(root_ + "/sys/class/block/" + name, error);
    if (error) return name.starts_with("loop") ? Backing::kUnknown : Backing::kDisk;
    if (fs::exists(device / "partition", error)) device = device.parent_path();
    if (const std::string file = read_setting(device / "loop/backing_file"); !file.empty())
      return under_reported_path(file, depth);
    Backing weakest = Backing::kDisk;
    for (const fs::directory_entry& part : fs::directory_iterator(device / "slaves", error))
      weakest = std::min(weakest, under_device(part.path().filename(), depth));
    return weakest;
  }

  std::string root_;
  std::vector<Mount> mounts_;
};

}  // namespace

std::vector<Mount> read_mounts(const std::string& root) {
  std::vector<Mount> mounts;
  if (FILE* table = setmntent((root + "/proc/self/mounts").c_str(), "r")) {
    mntent mount{};
    std::vector<char> text(1 << 16);
    while (getmntent_r(table, &mount, text.data(), static_cast<int>(text.size())) != nullptr)
      mounts.push_back(
          {mount.mnt_fsname, mount.mnt_dir, mount.mnt_type, split(mount.mnt_opts, ',')});
    endmntent(table);
  }
  return mounts;
}

Backing backing_of(const std::string& path, const std::string& root) {
  return Layers(root).under_file(path, 0);
}

}  // namespace hetbench::pmem
