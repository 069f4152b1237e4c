// A logged XStore server and its client in two processes, on one host or two. See
// docs/systems/xstore.md. They meet through a directory that both can reach.
//   example_xstore_two_hosts server DIRECTORY FABRIC LOG_FILE
//   example_xstore_two_hosts client DIRECTORY FABRIC [KEY VALUE]...
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <thread>

#include <hetbench/clock.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/xstore.hpp>

using namespace hetbench;
namespace fs = std::filesystem;

namespace {

volatile std::sig_atomic_t stopping = 0;

/// Layouts and addresses are plain bytes, so a socket or MPI would carry them as well as files do.
void send(const fs::path& file, std::string_view bytes) {
  const fs::path draft = file.string() + ".draft";
  if (!(std::ofstream(draft, std::ios::binary) << bytes << std::flush))
    throw Error("cannot write {}", draft.string());
  fs::rename(draft, file);  // The reader must never see half of it.
}

std::string receive(const fs::path& file) {
  const std::string name = file.string();
  Waiter(Deadline::after(60), "the file", name).until([&] { return fs::exists(file); });
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

/// Serves until SIGINT or SIGTERM. After a stop or a crash, the same command recovers the store.
void serve(fabric::Fabric& fabric, const fs::path& meeting, const std::string& log_file) {
  constexpr std::size_t kPairs = 10'000;
  constexpr std::size_t kLongest = 256;
  const xstore::ServerOptions options{
      .room = kPairs, .max_value = kLongest, .heap_bytes = 2 * kPairs * kLongest};
  const std::size_t log_size = xstore::Server::log_bytes_for(kPairs, kPairs * kLongest, kLongest);

  const bool recovers = fs::exists(log_file);
  const auto pool = recovers ? pmem::Pool::open({.path = log_file})
                             : pmem::Pool::create({.path = log_file, .size = log_size});
  std::vector<wal::Copies> logs;
  logs.push_back(wal::local_copy(*pool));
  const auto server = recovers ? xstore::Server::recover(fabric, options, std::move(logs))
                               : xstore::Server::load(fabric, options, {}, std::move(logs));
  xstore::Server::Worker worker(*server);
  send(meeting / "layout",
       {reinterpret_cast<const char*>(&server->layout()), sizeof(xstore::Layout)});

  std::signal(SIGINT, [](int /*signal*/) { stopping = 1; });
  std::signal(SIGTERM, [](int /*signal*/) { stopping = 1; });
  while (stopping == 0) {
    if (worker.poll() > 0) continue;
    if (fs::exists(meeting / "client")) {
      const fabric::Address client = receive(meeting / "client");
      fs::remove(meeting / "client");
      send(meeting / "worker", worker.accept(client, "the client"));
    }
    std::this_thread::yield();
  }
  fs::remove(meeting / "layout");
  server->close();
}

/// Writes the pairs in `words`, and prints the first thousand pairs of the store.
void use(fabric::Fabric& fabric, const fs::path& meeting, std::span<const std::string> words) {
  const std::string bytes = receive(meeting / "layout");
  xstore::Layout layout;
  if (bytes.size() != sizeof layout) throw Error("the file 'layout' is not a server's layout");
  std::memcpy(&layout, bytes.data(), sizeof layout);
  xstore::Cache cache({layout});
  xstore::Client client(fabric, cache);
  fs::remove(meeting / "worker");  // That was the answer to an earlier client.
  send(meeting / "client", client.address(0));
  client.connect(0, receive(meeting / "worker"), "the server");

  for (; words.size() >= 2; words = words.subspan(2)) {
    const xstore::Key key = std::stoull(words[0]);
    const xstore::Bytes value = std::as_bytes(std::span(words[1]));
    xstore::Status status = client.insert(key, value);
    if (status == xstore::Status::kExists) status = client.update(key, value);
    if (status != xstore::Status::kOk) throw Error("writing {} gave {}", key, to_string(status));
  }
  for (const auto& [key, value] : client.scan(0, 1000)) {
    fmt::print("{}: {}\n", key,
               std::string_view(reinterpret_cast<const char*>(value.data()), value.size()));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool serves = words.size() == 4 && words[0] == "server";
  if (!serves && (words.size() < 3 || words.size() % 2 == 0 || words[0] != "client")) {
    throw InputError(
        "usage: server DIRECTORY FABRIC LOG_FILE, or client DIRECTORY FABRIC [KEY VALUE]...\n"
        "FABRIC is verbs or ofi between two hosts, and shm or loopback (TCP) on one");
  }
  const auto fabric =
      fabric::open(words[2] == "loopback"
                       ? fabric::Options{.backend = "ofi", .provider = "tcp"}
                       : fabric::Options{.backend = words[2], .across_hosts = words[2] != "shm"});
  serves ? serve(*fabric, words[1], words[3]) : use(*fabric, words[1], std::span(words).subspan(3));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
