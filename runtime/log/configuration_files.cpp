#include "runtime/log/configuration_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <random>

#include <hetbench/detail/posix.hpp>

namespace hetbench::wal {

ConfigurationFiles::ConfigurationFiles(std::string directory, std::uint64_t log_id)
    : prefix_(fmt::format("log-{:016x}.", log_id)) {
  namespace fs = std::filesystem;
  try {
    directory_ = fs::absolute(directory);
    for (const fs::directory_entry& entry : fs::directory_iterator(directory_)) {
      const std::string name = entry.path().filename();
      std::uint64_t number = 0;
      if (name.starts_with(prefix_))
        std::from_chars(name.data() + prefix_.size(), name.data() + name.size(), number);
      number_ = std::max(number_, number);
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot read the configuration_directory {}: {}; make it, or mount it",
                     directory, error.code().message());
  }
  if (access(directory_.c_str(), W_OK) != 0)
    throw InputError("cannot write to the configuration_directory {}: {}", directory, last_error());
  if (number_ == 0) return;
  const std::string path = path_of(number_);
  const std::optional<std::string> bytes = read_file(path);
  if (!bytes) throw InputError("cannot read {}: {}", path, last_error());
  const std::optional<Superblock> block =
      bytes->size() == sizeof(Superblock) ? Superblock::read(std::as_bytes(std::span(*bytes)), path)
                                          : std::nullopt;
  if (!block || block->log_id != log_id) {
    throw InputError("{} is damaged; remove all files {}* from there, and recover from all copies",
                     path, prefix_);
  }
  latest_ = block->configuration;
}

std::string ConfigurationFiles::path_of(std::uint64_t number) const {
  return fmt::format("{}/{}{}", directory_, prefix_, number);
}

void ConfigurationFiles::add(Superblock block) {
  block.seal();
  const std::string path = path_of(number_ + 1);
  const std::string draft = fmt::format("{}/.{}{:x}", directory_, prefix_, std::random_device()());
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) throw Error("cannot write {}: {}", path, last_error());
  const bool is_added =
      write_all(file.get(), {reinterpret_cast<const char*>(&block), sizeof block}) &&
      fsync(file.get()) == 0 && link(draft.c_str(), path.c_str()) == 0;
  const bool is_taken = !is_added && errno == EEXIST;
  const std::string cause = last_error();
  unlink(draft.c_str());
  if (is_taken) throw Fenced("another writer has the log, as {} shows; this one must stop", path);
  if (!is_added) throw Error("cannot write {}: {}", path, cause);
  if (fsync(FileDescriptor(open(directory_.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
    throw Error("cannot make {} durable: {}", path, last_error());
  ++number_;
  latest_ = block.configuration;
}

}  // namespace hetbench::wal
