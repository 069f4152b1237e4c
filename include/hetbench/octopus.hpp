#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/error.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/pmem.hpp>

/// The data path of Octopus (ATC'17): files in a shared persistent memory pool. Servers keep the
/// metadata and answer calls about it. Clients move the data themselves with one-sided reads and
/// writes, which the paper calls client-active I/O. Link hetbench::octopus.
///
/// Any thread may call the free functions.
namespace hetbench::octopus {

/// A path has at most this many bytes.
inline constexpr std::size_t kMaxPath = 255;

/// This is thrown for a request that was turned down. Nothing has changed, and the client can go
/// on.
class Refused : public Error {
 public:
  /// This says why a request was turned down.
  enum class Cause : std::uint8_t {
    kNotFound,  ///< No file has the path, or the file to be grown has been removed.
    kExists,    ///< A file with the path exists already.
    kFull,      ///< The pool has no room for the data, or the file table none for another file.
    kInvalid,   ///< The path, file or range is not valid, or the server is not connected.
    kReadOnly,  ///< The server is salvaging a damaged pool, or its medium has failed.
  };

  /// Makes the error, with `message` as what().
  Refused(Cause cause, std::string_view message) : Error("{}", message), cause_(cause) {}
  /// Returns why the request was turned down.
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// This is thrown if the metadata in a pool is not what was written.
class Damaged : public Error {
 public:
  using Error::Error;
};

/// Returns which of `servers` servers holds a path, by a hash of the path. `servers` must be at
/// least 1. It throws nothing.
std::size_t server_of(std::string_view path, std::size_t servers);

/// Rounds `length` up to whole cache lines or, from 256 bytes on, to whole XPLines, which an
/// adapter and a module can write without reading first. Records that lie this far apart own their
/// padding, so each can be written whole without touching another. It throws nothing.
std::size_t padded_length(std::size_t length);

/// These options fix a pool's layout for its lifetime.
struct FormatOptions {
  std::size_t files = 1024;  ///< The pool can hold this many files.
  std::size_t server = 0;    ///< This is the pool's place among the servers, counted from 0.
  std::size_t servers = 1;   ///< The files are spread over this many servers.
  bool overwrite = false;    ///< This permits formatting memory that is not all zeros.
};

/// Makes `memory` an empty pool, durably. No server may be using it. Throws InputError, with
/// nothing written, if an option is out of range, if the memory is too small or too large, or if it
/// is not blank and `overwrite` is not set.
void format(pmem::Memory& memory, const FormatOptions& options = {});
/// Returns the bytes of memory that hold `files` files of `file_size` bytes and the file table that
/// `options` asks for. It throws nothing.
std::size_t pool_size(std::size_t files, std::uint64_t file_size, const FormatOptions& options);

/// These options say how a server treats its pool and its clients.
struct ServerOptions {
  /// With this set, a server serves the intact files of a damaged pool. No file can then be
  /// created, grown or removed.
  bool salvage = false;
  /// This replaces what the server detects of its medium and of DDIO. Set it if you know better.
  std::optional<durable::Platform> platform;
  /// The server probes an idle client this often, in seconds, to learn whether it has died.
  double probe_interval = 1;
};

/// A server keeps the metadata of one formatted pool, and gives its clients a key to the pool's
/// file data. One thread at a time may use it. A function throws only what its comment says.
class Server {
 public:
  /// Recovers the files. The fabric and the memory must outlive the server. Throws Damaged if the
  /// metadata fails its checksums, and InputError if the memory holds no pool of this version.
  Server(fabric::Fabric& fabric, pmem::Memory& memory, const ServerOptions& options = {});
  /// Ends all connections, so that no client can read or write the pool any more.
  ~Server();

  /// Takes Client::address(), and returns the address for Client::connect(). `name` is the client's
  /// name in messages and for drop(). Throws InputError if the address is not an Octopus client's,
  /// and Error if the connection cannot be made.
  fabric::Address accept(const fabric::Address& client, std::string name);
  /// Answers the calls and flush requests that have come, and returns their number. Keep calling
  /// it. It also drops the clients that have gone, as drop() does. Throws whatever `on_drop`
  /// throws.
  std::size_t poll();
  /// Waits until every reply has left. Call it whenever you stop polling, since a reply may need
  /// this thread to go out. Throws Timeout.
  void drain(Deadline deadline);
  /// Shuts out the clients that were accepted under this name, and then closes their files. Returns
  /// how many there were. A client that cannot be shut out keeps its files until evict_clients().
  std::size_t drop(std::string_view name);
  /// Shuts out every client so far, and frees the removed files that they held open. Throws Error
  /// if a client may still be writing.
  void evict_clients();

  /// Returns the number of clients that are connected.
  [[nodiscard]] std::size_t clients() const;
  /// Returns the number of files, not counting those that were removed and are still open.
  [[nodiscard]] std::size_t files() const;
  /// Returns the bytes of the pool that belong to no file.
  [[nodiscard]] std::uint64_t free_bytes() const;
  /// Returns a line for each slot of the file table that `salvage` had to leave out.
  [[nodiscard]] const std::vector<std::string>& damage() const;

  /// If this is set, poll() calls it with the cause whenever a client's connection fails.
  std::function<void(const Error&)> on_drop;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// This names an open file. It has a meaning only to the client that opened it.
enum class File : std::uint64_t {};

/// This is what Client::stat() and Client::list() say of a file.
struct FileInfo {
  std::string path;        ///< This is the file's whole path.
  std::uint64_t size = 0;  ///< This is its length in bytes.

  /// Two are equal if both fields are.
  bool operator==(const FileInfo&) const = default;
};

/// These options say how a client reaches its servers.
struct ClientOptions {
  std::size_t servers = 1;  ///< The pools must have been formatted for this many servers.
  /// This gives the flush method of writes, and how many reads or writes may be in flight.
  durable::InitiatorOptions transfers;
  double timeout = 10;  ///< A server may leave the client waiting for this many seconds.
  /// If this is set, every wait calls it, so that a thread which is also a server can poll.
  std::function<void()> while_waiting;
};

/// A client gives access to the files of all servers. One thread at a time may use it.
///
/// Every function that takes a path or a File throws Refused for a request that cannot be met, and
/// the client can then go on. Every function that waits or polls may also throw Timeout,
/// fabric::CompletionError or another Error. That ends the connection to the server that is to
/// blame, and later calls that need that server throw Error until reset(). The other servers are
/// used as before. After such an error no transfer is in flight, and any that poll() had not
/// counted before it may or may not have happened.
class Client {
 public:
  /// Makes a client that is not yet connected. The fabric must outlive it. Throws InputError if an
  /// option is out of range.
  explicit Client(fabric::Fabric& fabric, const ClientOptions& options = {});
  /// Ends the connections, and the servers then close the client's files. Transfers in flight may
  /// or may not happen.
  ~Client();

  /// Returns the address for that server's Server::accept(). Throws InputError if `server` is out
  /// of range.
  [[nodiscard]] fabric::Address address(std::size_t server) const;
  /// Connects to a server, given the result of its accept(). `name` is for messages. Throws
  /// InputError if the flush method is not durable there, or if that server's pool was formatted
  /// for another place among the servers.
  void connect(std::size_t server, const fabric::Address& address, std::string name);
  /// Returns false before connect(), and once that server's connection has failed.
  [[nodiscard]] bool is_connected(std::size_t server) const;
  /// Waits for all transfers and ends the connection to one server, so that address() and connect()
  /// can be called again. The files that were open there are then good only for close().
  void reset(std::size_t server);

  /// Creates a file durably, and opens it. Its `size` bytes read as zeros.
  File create(std::string_view path, std::uint64_t size = 0);
  /// Opens a file that exists.
  File open(std::string_view path);
  /// Waits for all transfers, and then closes the file.
  void close(File file);
  /// Makes the file at least this long, durably, and returns its length.
  std::uint64_t grow(File file, std::uint64_t size);
  /// Removes a file durably. The path is free at once, and the space once no client has the file
  /// open.
  void remove(std::string_view path);
  /// Returns nothing if there is no such file.
  std::optional<FileInfo> stat(std::string_view path);
  /// Returns the files of all servers whose paths start with `prefix`, in order of path.
  std::vector<FileInfo> list(std::string_view prefix = "");

  /// Starts a write, after waiting if too many transfers are in flight. Leave the buffer unchanged
  /// until poll() has counted the write. A write past the end grows the file.
  void start_write(File file, std::uint64_t offset, fabric::LocalBuffer from);
  /// Starts a read, after waiting if too many transfers are in flight. The buffer has the data once
  /// poll() has counted the read. A read past the end is refused.
  void start_read(File file, std::uint64_t offset, fabric::LocalBuffer into);
  /// Returns the number of transfers so far that have finished, counted in the order of their
  /// start. A write has finished when it is durable.
  std::uint64_t poll();
  /// Waits until all transfers have finished.
  void wait();
  /// Writes, and returns once that and all earlier transfers have finished.
  void write(File file, std::uint64_t offset, fabric::LocalBuffer from) {
    start_write(file, offset, from);
    wait();
  }
  /// Reads, and returns once that and all earlier transfers have finished.
  void read(File file, std::uint64_t offset, fabric::LocalBuffer into) {
    start_read(file, offset, into);
    wait();
  }

  /// Returns how this file's writes are flushed, which is never durable::Flush::kAuto.
  [[nodiscard]] durable::Flush flush_of(File file) const;
  /// Returns the worst failure that this file's finished writes survive.
  [[nodiscard]] pmem::Survives survives(File file) const;
  /// Returns the traffic of reads, writes and their flushes. Calls about metadata, and connections
  /// that have ended, are not counted.
  [[nodiscard]] fabric::Counters counters() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hetbench::octopus
