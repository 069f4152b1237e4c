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
        : calls(std::in_place, fabric, kRpcOptions, options.transfers.thread_domain.value()),
          data(std::in_place, fabric, options) {}
    [[nodiscard]] const std::string& name() const { return calls->endpoint().peer(); }
    [[nodiscard]] bool is_lost() const { return !data; }
    void require_good() const {
      if (!is_lost()) return;
      throw Error(
          "a connection of this client has ended ({}); reset() it and open its files again, or "
          "make a new one",
          failure);
    }
    void lose(std::string_view why) {
      failure = why;
      connected = false;
      data.reset();
      calls.reset();
    }

    /// This is destroyed last, so that the transfers have ended when the server hears its goodbye.
    std::optional<rpc::Client> calls;
    std::optional<ClientActiveIo> data;
    bool connected = false;
    std::string failure;
  };
  struct OpenFile {
    std::shared_ptr<Link> link;  ///< A file stays with the connection that opened it.
    Opened known;                ///< Another client may have made it longer since.
  };

  State(fabric::Fabric& fabric, const ClientOptions& options)
      : fabric_(fabric), options_(options), patience_(options) {
    if (options.servers == 0 || !(options.timeout > 0)) {
      throw InputError("a client needs at least one server, and a timeout above 0");
    }
    if (!options_.transfers.thread_domain) options_.transfers.thread_domain.emplace();
    while (links.size() < options.servers)
      links.push_back(std::make_shared<Link>(fabric, options_));
    transfers_.resize(options.transfers.depth);
  }

  /// Runs work that fails if the link does. It must run within guarded().
  template <class Work>
  auto blaming(Link& link, const Work& work) {
    try {
      return work();
    } catch (const Refused&) {
      throw;
    } catch (const std::exception&) {
      if (culprit_ == nullptr) culprit_ = &link;
      throw;
    }
  }

  /// A failure ends the connection that is to blame, and waits for the others' transfers, so that
  /// nothing touches the caller's buffers afterwards.
  template <class Work>
  auto guarded(const Work& work) {
    try {
      return work();
    } catch (const std::exception& error) {
      for (std::string why = error.what(); culprit_ != nullptr;) {
        std::exchange(culprit_, nullptr)->lose(why);
        try {
          await(0);
        } catch (const std::exception& next) {
          why = next.what();
        }
      }
      throw;
    }
  }
  template <class Work>
  auto guarded(Link& link, const Work& work) {
    return guarded([&] { return blaming(link, work); });
  }

  void reset(std::size_t server) {
    Link& old = link(server);
    auto fresh = std::make_shared<Link>(fabric_, options_);
    guarded([&] { await(0); });
    if (!old.is_lost()) old.lose("it was reset");
    links[server] = std::move(fresh);
  }

  [[nodiscard]] Link& link(std::size_t server) const {
    if (server < links.size()) return *links[server];
    throw InputError("there is no server {} among {}; count from 0", server, links.size());
  }

  [[nodiscard]] Link& connected(std::size_t server) const {
    link(server).require_good();
    if (link(server).connected) return link(server);
    throw Refused(Refused::Cause::kInvalid, fmt::format("server {} is not connected", server));
  }

  [[nodiscard]] Link& home_of(std::string_view path) const {
    return connected(server_of(path, links.size()));
  }

  OpenFile& opened(File file) {
    const auto found = files.find(file);
    if (found == files.end()) throw Refused(Refused::Cause::kInvalid, "the file is not open");
    found->second.link->require_good();
    return found->second;
  }

  /// Makes a call about metadata, and returns what follows the reply's header. That lasts until the
  /// next call.
  rpc::Bytes call(Link& link, Method method, const Call& request) {
    return guarded(link, [&] {
      link.calls->start(method, bytes_of(request), 0);
      link.calls->flush(patience_.deadline());
      rpc::Reply reply;
      patience_.until("a reply from", link.name(), [&] {
        return link.calls->poll([&](const rpc::Reply& arrived) { reply = arrived; }) > 0;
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
    return guarded(link, [&] {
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
    return files.emplace(File{++handles_}, OpenFile{links[server_of(path, links.size())], known})
        .first->first;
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
      blaming(*file.link, [&] {
        transfer(started_) = {file.link.get(),
                              file.link->data->start(direction, inode, offset, buffer)};
      });
      ++started_;
    });
  }

  std::uint64_t poll() {
    if (finished_ == started_) return finished_;
    for (const auto& link : links) {
      if (!link->is_lost() && link->data->is_busy()) blaming(*link, [&] { link->data->poll(); });
    }
    while (finished_ < started_ && transfer(finished_).is_done()) ++finished_;
    return finished_;
  }

  void await(std::uint64_t most_in_flight) {
    while (started_ - finished_ > most_in_flight) {
      const std::uint64_t oldest = finished_;
      Link& awaited = *transfer(oldest).link;
      blaming(awaited, [&] {
        patience_.until("a transfer with", awaited.is_lost() ? std::string_view() : awaited.name(),
                        [&] { return poll() > oldest; });
      });
    }
  }

  std::vector<std::shared_ptr<Link>> links;
  std::unordered_map<File, OpenFile> files;

 private:
  struct Transfer {
    [[nodiscard]] bool is_done() const {
      return link->is_lost() || link->data->finished() >= last_batch;
    }

    Link* link = nullptr;
    std::uint64_t last_batch = 0;
  };

  Transfer& transfer(std::uint64_t number) { return transfers_[number % transfers_.size()]; }

  fabric::Fabric& fabric_;
  ClientOptions options_;
  Patience patience_;
  std::vector<Transfer> transfers_;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t handles_ = 0;
  Link* culprit_ = nullptr;
};

Client::Client(fabric::Fabric& fabric, const ClientOptions& options)
    : state_(std::make_unique<State>(fabric, options)) {}

Client::~Client() = default;

fabric::Address Client::address(std::size_t server) const {
  const State::Link& link = state_->link(server);
  link.require_good();
  return Addresses{.calls = link.calls->address(), .data = link.data->initiator.address()}.pack();
}

void Client::connect(std::size_t server, const fabric::Address& address, std::string name) {
  State::Link& link = state_->link(server);
  link.require_good();
  state_->guarded(link, [&] {
    const Addresses theirs = Addresses::unpack(address, name);
    if (theirs.server != server || theirs.servers != state_->links.size()) {
      throw InputError(
          "{} was formatted as server {} of {}, not {} of {}, so files would be looked for in the "
          "wrong place; connect the servers as they were formatted",
          name, theirs.server, theirs.servers, server, state_->links.size());
    }
    link.data->initiator.connect(theirs.data, name);
    link.calls->connect(theirs.calls, std::move(name));
    link.connected = true;
  });
}

bool Client::is_connected(std::size_t server) const { return state_->link(server).connected; }

void Client::reset(std::size_t server) { state_->reset(server); }

File Client::create(std::string_view path, std::uint64_t size) {
  return state_->open(kCreate, path, size);
}

File Client::open(std::string_view path) { return state_->open(kOpen, path, 0); }

void Client::close(File file) {
  // A server closes the files of a connection that has ended.
  if (const auto found = state_->files.find(file);
      found != state_->files.end() && found->second.link->is_lost()) {
    state_->files.erase(found);
    return;
  }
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
  return state_->opened(file).link->data->initiator.flush();
}

pmem::Survives Client::survives(File file) const {
  return state_->opened(file).link->data->initiator.survives();
}

fabric::Counters Client::counters() const {
  fabric::Counters sum;
  for (const auto& link : state_->links) {
    if (link->is_lost()) continue;
    const fabric::Counters& own = link->data->initiator.endpoint().counters();
    sum = {sum.requests + own.requests, sum.round_trips + own.round_trips,
           sum.bytes_out + own.bytes_out, sum.bytes_in + own.bytes_in};
  }
  return sum;
}

}  // namespace hetbench::octopus
