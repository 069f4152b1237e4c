#include <algorithm>
#include <unordered_map>

#include <hetbench/rpc.hpp>

#include "core/names.hpp"
#include "systems/octopus/client_active_io.hpp"
#include "systems/octopus/messages.hpp"

namespace hetbench::octopus {

class Client::State {
 public:
  struct Link {
    Link(fabric::Fabric& fabric, const ClientOptions& options)
        : calls(fabric, kRpcOptions, options.transfers.thread_domain.value()),
          data(fabric, options) {}
    [[nodiscard]] const std::string& name() const { return calls.endpoint().peer(); }

    /// This is destroyed last, so that the transfers have ended when the server hears its goodbye.
    rpc::Client calls;
    ClientActiveIo data;
    bool connected = false;
  };
  struct OpenFile {
    Link* link = nullptr;
    Opened known;  ///< Another client may have made it longer since.
  };

  State(fabric::Fabric& fabric, ClientOptions options) : patience_(options) {
    if (options.servers == 0 || !(options.timeout > 0)) {
      throw InputError("a client needs at least one server, and a timeout above 0");
    }
    if (!options.transfers.thread_domain) options.transfers.thread_domain.emplace();
    for (std::size_t i = 0; i < options.servers; ++i) {
      links.push_back(std::make_unique<Link>(fabric, options));
    }
    transfers_.resize(options.transfers.depth);
  }

  void require_good() const {
    if (links.empty()) throw Error("this client has failed ({}); make a new one", failure_);
  }

  /// A failure drops the connections, so that nothing touches the caller's buffers afterwards.
  template <class Work>
  auto guarded(const Work& work) {
    require_good();
    try {
      return work();
    } catch (const Refused&) {
      throw;
    } catch (const std::exception& error) {
      failure_ = error.what();
      links.clear();
      throw;
    }
  }

  [[nodiscard]] Link& link(std::size_t server) const {
    require_good();
    if (server < links.size()) return *links[server];
    throw InputError("there is no server {} among {}; count from 0", server, links.size());
  }

  [[nodiscard]] Link& connected(std::size_t server) const {
    if (link(server).connected) return link(server);
    throw Refused(Refused::Cause::kInvalid, fmt::format("server {} is not connected", server));
  }

  [[nodiscard]] Link& home_of(std::string_view path) const {
    require_good();
    return connected(server_of(path, links.size()));
  }

  OpenFile& opened(File file) {
    require_good();
    const auto found = files.find(file);
    if (found == files.end()) throw Refused(Refused::Cause::kInvalid, "the file is not open");
    return found->second;
  }

  /// Makes a call about metadata, and returns what follows the reply's header. That lasts until the
  /// next call.
  rpc::Bytes call(Link& link, Method method, const Call& request) {
    return guarded([&] {
      link.calls.start(method, bytes_of(request), 0);
      link.calls.flush(patience_.deadline());
      rpc::Reply reply;
      patience_.until("a reply from", link.name(), [&] {
        return link.calls.poll([&](const rpc::Reply& arrived) { reply = arrived; }) > 0;
      });
      const auto complaint = [&] {
        const auto* text = reinterpret_cast<const char*>(reply.payload.data());
        return fmt::format("{}: {}", link.name(), std::string_view(text, reply.payload.size()));
      };
      if (reply.failed) throw Error("{}", complaint());
      const auto header = take<ReplyHeader>(reply.payload);
      if (header.refused) throw Refused(header.cause, complaint());
      return reply.payload;
    });
  }

  Opened call_for_extents(Link& link, Method method, const Call& request) {
    rpc::Bytes reply = call(link, method, request);
    return guarded([&] {
      const auto known = take<Opened>(reply);
      if (known.inode.extent_count > kMaxExtents ||
          known.inode.size > known.inode.blocks() * kBlock) {
        throw Error("{} sent a file that is longer than its extents", link.name());
      }
      return known;
    });
  }

  File open(Method method, std::string_view path, std::uint64_t size) {
    Link& home = home_of(path);
    const Opened known = call_for_extents(home, method, {.size = size, .path = Path::of(path)});
    return files.emplace(File{++handles_}, OpenFile{&home, known}).first->first;
  }

  void grow(OpenFile& file, std::uint64_t size) {
    file.known = call_for_extents(*file.link, kGrow, {.file = file.known.file, .size = size});
  }

  void start(ClientActiveIo::Direction direction, File handle, std::uint64_t offset,
             fabric::LocalBuffer buffer) {
    OpenFile& file = opened(handle);
    const Inode& inode = file.known.inode;
    const std::uint64_t end = offset + std::min<std::uint64_t>(buffer.length, ~offset);
    if (end > inode.size && buffer.length > 0) [[unlikely]] {
      grow(file, direction == ClientActiveIo::Direction::kWrite ? end : 0);
      if (end > inode.size) {
        throw Refused(
            Refused::Cause::kInvalid,
            fmt::format("{} bytes at {} are past the end of '{}', which has {}", buffer.length,
                        offset, printable(std::string(inode.path.text())), inode.size));
      }
    }
    guarded([&] {
      await(transfers_.size() - 1);
      transfer(started_) = {file.link, file.link->data.start(direction, inode, offset, buffer)};
      ++started_;
    });
  }

  std::uint64_t poll() {
    if (finished_ == started_) return finished_;
    for (const auto& link : links) {
      if (link->data.is_busy()) link->data.poll();
    }
    while (finished_ < started_ && transfer(finished_).is_done()) ++finished_;
    return finished_;
  }

  void await(std::uint64_t most_in_flight) {
    while (started_ - finished_ > most_in_flight) {
      const std::uint64_t oldest = finished_;
      patience_.until("a transfer with", transfer(oldest).link->name(),
                      [&] { return poll() > oldest; });
    }
  }

  std::vector<std::unique_ptr<Link>> links;  ///< It is empty after a failure.
  std::unordered_map<File, OpenFile> files;

 private:
  struct Transfer {
    [[nodiscard]] bool is_done() const { return link->data.finished() >= last_batch; }

    Link* link = nullptr;
    std::uint64_t last_batch = 0;
  };

  Transfer& transfer(std::uint64_t number) { return transfers_[number % transfers_.size()]; }

  Patience patience_;
  std::vector<Transfer> transfers_;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t handles_ = 0;
  std::string failure_;
};

Client::Client(fabric::Fabric& fabric, const ClientOptions& options)
    : state_(std::make_unique<State>(fabric, options)) {}

Client::~Client() = default;

fabric::Address Client::address(std::size_t server) const {
  const State::Link& link = state_->link(server);
  return Addresses{.calls = link.calls.address(), .data = link.data.initiator.address()}.pack();
}

void Client::connect(std::size_t server, const fabric::Address& address, std::string name) {
  State::Link& link = state_->link(server);
  state_->guarded([&] {
    const Addresses theirs = Addresses::unpack(address, name);
    if (theirs.server != server || theirs.servers != state_->links.size()) {
      throw InputError(
          "{} was formatted as server {} of {}, not {} of {}, so files would be looked for in the "
          "wrong place; connect the servers as they were formatted",
          name, theirs.server, theirs.servers, server, state_->links.size());
    }
    link.data.initiator.connect(theirs.data, name);
    link.calls.connect(theirs.calls, std::move(name));
    link.connected = true;
  });
}

File Client::create(std::string_view path, std::uint64_t size) {
  return state_->open(kCreate, path, size);
}

File Client::open(std::string_view path) { return state_->open(kOpen, path, 0); }

void Client::close(File file) {
  const State::OpenFile& open = state_->opened(file);
  // The server may give the extents to another file as soon as it hears of this.
  wait();
  state_->call(*open.link, kClose, {.file = open.known.file});
  state_->files.erase(file);
}

std::uint64_t Client::grow(File file, std::uint64_t size) {
  State::OpenFile& open = state_->opened(file);
  state_->grow(open, size);
  return open.known.inode.size;
}

void Client::remove(std::string_view path) {
  state_->call(state_->home_of(path), kRemove, {.path = Path::of(path)});
}

std::optional<FileInfo> Client::stat(std::string_view path) {
  try {
    rpc::Bytes reply = state_->call(state_->home_of(path), kStat, {.path = Path::of(path)});
    return FileInfo{std::string(path), take<Listed>(reply).size};
  } catch (const Refused& refusal) {
    if (refusal.cause() != Refused::Cause::kNotFound) throw;
    return std::nullopt;
  }
}

std::vector<FileInfo> Client::list(std::string_view prefix) {
  state_->require_good();
  std::vector<FileInfo> found;
  for (std::size_t server = 0; server < state_->links.size(); ++server) {
    Call call{.path = Path::of(prefix)};
    for (bool more = true; more;) {
      rpc::Bytes reply = state_->call(state_->connected(server), kList, call);
      more = reply.size() + sizeof(ReplyHeader) + sizeof(Listed) > kRpcOptions.max_message;
      while (!reply.empty()) {
        const auto file = take<Listed>(reply);
        found.push_back({std::string(file.path.text()), file.size});
        call.after = file.path;
      }
    }
  }
  std::ranges::sort(found, {}, &FileInfo::path);
  return found;
}

void Client::start_write(File file, std::uint64_t offset, fabric::LocalBuffer from) {
  state_->start(ClientActiveIo::Direction::kWrite, file, offset, from);
}

void Client::start_read(File file, std::uint64_t offset, fabric::LocalBuffer into) {
  state_->start(ClientActiveIo::Direction::kRead, file, offset, into);
}

std::uint64_t Client::poll() {
  return state_->guarded([&] { return state_->poll(); });
}

void Client::wait() {
  state_->guarded([&] { state_->await(0); });
}

durable::Flush Client::flush_of(File file) const {
  return state_->opened(file).link->data.initiator.flush();
}

pmem::Survives Client::survives(File file) const {
  return state_->opened(file).link->data.initiator.survives();
}

fabric::Counters Client::counters() const {
  state_->require_good();
  fabric::Counters sum;
  for (const auto& link : state_->links) {
    const fabric::Counters& own = link->data.initiator.endpoint().counters();
    sum = {sum.requests + own.requests, sum.round_trips + own.round_trips,
           sum.bytes_out + own.bytes_out, sum.bytes_in + own.bytes_in};
  }
  return sum;
}

}  // namespace hetbench::octopus
