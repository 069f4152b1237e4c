#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>

/// Files in a shared pool of persistent memory. Servers keep the metadata, and clients move the
/// data themselves. docs/systems/octopus.md has the promises and the limits.
namespace hetbench::octopus {

inline constexpr std::size_t kMaxPath = 255;

/// A request that was turned down. Nothing has changed, and the client is still good.
class Refused : public Error {
 public:
  enum class Cause : std::uint8_t { kNotFound, kExists, kFull, kInvalid, kReadOnly };

  Refused(Cause cause, std::string_view message) : Error("{}", message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// The metadata in a pool is not what was written.
class Damaged : public Error {
 public:
  using Error::Error;
};

/// Which server holds a path.
std::size_t server_of(std::string_view path, std::size_t servers);

/// `length`, rounded up to what an adapter and a module write without reading first. Records that
/// lie this far apart own their padding, so each can be written whole without touching another.
std::size_t padded_length(std::size_t length);

struct FormatOptions {
  std::size_t files = 1024;  ///< The most that this server can hold.
  std::size_t server = 0;    ///< Its place among the servers.
  std::size_t servers = 1;
  bool overwrite = false;  ///< Permits formatting memory that is not blank.
};

/// Throws InputError, with nothing written.
void format(pmem::Memory& memory, const FormatOptions& options = {});
/// The memory that holds this many files of one size.
std::size_t pool_size(std::size_t files, std::uint64_t file_size, const FormatOptions& options);

struct ServerOptions {
  /// Serves the intact files of a damaged pool. None can then be created, grown or removed.
  bool salvage = false;
  /// For a platform that is known better than it can be detected.
  std::optional<durable::Platform> platform;
  /// Seconds between two probes of an idle client, which show whether it has died.
  double probe_interval = 1;
};

/// Serves one formatted pool. One thread at a time may use it.
class Server {
 public:
  /// Recovers the files. Throws Damaged, or InputError for what is no pool of this version.
  Server(fabric::Fabric& fabric, pmem::Memory& memory, const ServerOptions& options = {});
  ~Server();

  /// Takes Client::address(), and returns the address for Client::connect().
  fabric::Address accept(const fabric::Address& client, std::string name);
  /// Answers the calls and flush requests that have come, and returns their number. It also drops
  /// the clients that have gone, as drop() does.
  std::size_t poll();
  /// Waits until every reply has left. Call it before the last poll() is followed by anything else.
  void drain(Deadline deadline);
  /// Shuts out the clients that were accepted under this name, and then closes their files. Returns
  /// how many there were.
  std::size_t drop(std::string_view name);
  /// Shuts out every client so far, and frees the removed files that they held open.
  void evict_clients();

  [[nodiscard]] std::size_t clients() const;
  [[nodiscard]] std::size_t files() const;
  [[nodiscard]] std::uint64_t free_bytes() const;
  /// What salvage had to leave out.
  [[nodiscard]] const std::vector<std::string>& damage() const;

  /// Told why, whenever a client's connection fails.
  std::function<void(const Error&)> on_drop;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// A file that one client has open.
enum class File : std::uint64_t {};

struct FileInfo {
  std::string path;
  std::uint64_t size = 0;

  bool operator==(const FileInfo&) const = default;
};

struct ClientOptions {
  std::size_t servers = 1;
  durable::InitiatorOptions transfers;  ///< The flush method, and reads or writes in flight.
  double timeout = 10;                  ///< Seconds that a server may leave the client waiting.
  /// Called in every wait, so that a thread which is also a server can poll.
  std::function<void()> while_waiting;
};

/// One thread's access to the files. Any error but Refused ends all its connections; what was in
/// flight may or may not have happened.
class Client {
 public:
  explicit Client(fabric::Fabric& fabric, const ClientOptions& options = {});
  /// The servers then close its files. Transfers in flight may or may not happen.
  ~Client();

  [[nodiscard]] fabric::Address address(std::size_t server) const;
  /// Throws InputError if the flush method is not durable there, or the pool has another place.
  void connect(std::size_t server, const fabric::Address& address, std::string name);

  /// The new file reads as zeros.
  File create(std::string_view path, std::uint64_t size = 0);
  File open(std::string_view path);
  /// Waits for all transfers first.
  void close(File file);
  /// Makes the file at least this long, and returns its length.
  std::uint64_t grow(File file, std::uint64_t size);
  /// The path is free at once, and the space once no client has the file open.
  void remove(std::string_view path);
  std::optional<FileInfo> stat(std::string_view path);
  /// In order of path, over all servers.
  std::vector<FileInfo> list(std::string_view prefix = "");

  /// These wait for room, and the buffer is theirs until poll() has counted them. A write past the
  /// end grows the file, and a read there is refused.
  void start_write(File file, std::uint64_t offset, fabric::LocalBuffer from);
  void start_read(File file, std::uint64_t offset, fabric::LocalBuffer into);
  /// The number of transfers so far that have finished, counted in the order of their start. A
  /// write has finished when it is durable.
  std::uint64_t poll();
  /// Until all have.
  void wait();
  void write(File file, std::uint64_t offset, fabric::LocalBuffer from) {
    start_write(file, offset, from);
    wait();
  }
  void read(File file, std::uint64_t offset, fabric::LocalBuffer into) {
    start_read(file, offset, into);
    wait();
  }

  /// How this file's writes are flushed, and what they then survive.
  [[nodiscard]] durable::Flush flush_of(File file) const;
  [[nodiscard]] pmem::Survives survives(File file) const;
  /// Of reads and writes alone.
  [[nodiscard]] fabric::Counters counters() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hetbench::octopus
