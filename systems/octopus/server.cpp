#include <map>
#include <set>

#include <hetbench/durable.hpp>
#include <hetbench/rpc.hpp>

#include "core/log.hpp"
#include "hardware/pmem/slice.hpp"
#include "runtime/durable/protocol.hpp"
#include "systems/octopus/file_table.hpp"
#include "systems/octopus/messages.hpp"

namespace hetbench::octopus {

/// This is a server's part of Octopus's shared persistent memory pool: the file data, which clients
/// get a key to. The metadata stays out of their reach.
class SharedPool final : public pmem::Slice {
 public:
  SharedPool(pmem::Memory& whole, std::span<std::byte> part)
      : Slice(whole, part.data() - whole.data(), part.size()) {
    name_ = whole.name();
  }
};

class ReplyWriter {
 public:
  explicit ReplyWriter(std::span<std::byte> space) : space_(space) {}

  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] bool fits(std::size_t bytes) const { return bytes <= space_.size() - length_; }
  void add(rpc::Bytes bytes) {
    if (!fits(bytes.size())) throw Error("the reply exceeds the connection's max_message");
    std::memcpy(&space_[length_], bytes.data(), bytes.size());
    length_ += bytes.size();
  }

 private:
  std::span<std::byte> space_;
  std::size_t length_ = 0;
};

/// A session keeps the files that one client has open, and answers its calls about metadata.
class Session {
 public:
  explicit Session(FileTable& table) : table_(table) {}

  /// Call this only once the client can no longer reach the pool.
  void release_files() {
    for (const FileTable::Id id : open_) table_.release(id);
    open_.clear();
  }

  std::size_t answer(Method method, const Call& call, std::span<std::byte> space) {
    ReplyWriter reply(space);
    try {
      reply.add(bytes_of(ReplyHeader{}));
      perform(method, call, reply);
    } catch (const Refused& refusal) {
      reply = ReplyWriter(space);
      reply.add(bytes_of(ReplyHeader{true, refusal.cause()}));
      reply.add(std::as_bytes(std::span(std::string_view(refusal.what()))));
    }
    return reply.length();
  }

 private:
  void perform(Method method, const Call& call, ReplyWriter& reply) {
    const std::string_view path = call.path.text();
    switch (method) {
      case kCreate:
        return open(table_.create(path, call.size), reply);
      case kOpen:
        return open(table_.find(path), reply);
      case kGrow:
        table_.grow(*held(call.file), call.size);
        return reply.add(bytes_of(Opened{call.file, table_.inode(call.file)}));
      case kClose:
        open_.erase(held(call.file));
        return table_.release(call.file);
      case kRemove:
        return table_.remove(path);
      case kStat:
        return reply.add(bytes_of(Listed{table_.inode(table_.find(path)).size, call.path}));
      case kList:
        return list(path, call.after.text(), reply);
    }
  }

  void open(FileTable::Id id, ReplyWriter& reply) {
    table_.hold(id);
    open_.insert(id);
    reply.add(bytes_of(Opened{id, table_.inode(id)}));
  }

  [[nodiscard]] std::multiset<FileTable::Id>::const_iterator held(FileTable::Id id) const {
    const auto found = open_.find(id);
    if (found == open_.end()) throw Refused(Refused::Cause::kInvalid, "the file is not open");
    return found;
  }

  void list(std::string_view prefix, std::string_view after, ReplyWriter& reply) const {
    const FileTable::Paths& paths = table_.paths();
    for (auto file = after.empty() ? paths.lower_bound(prefix) : paths.upper_bound(after);
         file != paths.end() && file->first.starts_with(prefix) && reply.fits(sizeof(Listed));
         ++file) {
      const Inode& inode = table_.inode(file->second);
      reply.add(bytes_of(Listed{inode.size, inode.path}));
    }
  }

  FileTable& table_;
  std::multiset<FileTable::Id> open_;
};

class Server::State {
 public:
  /// This is what the server keeps for one client.
  struct Member {
    Session session;
    std::string name;
    std::uint64_t initiator = 0;  ///< Its target knows it by this number.
    /// Where ending a connection does not shut its peer out, each client has a target, and so a
    /// key, of its own. Elsewhere all share one, as each registration pins the whole pool.
    std::unique_ptr<durable::Target> own_target;
  };

  State(fabric::Fabric& on, pmem::Memory& memory, const ServerOptions& options)
      : fabric(on),
        table(memory, options),
        area(memory, table.data()),
        target(on, area,
               options.platform ? *options.platform
                                : durable::platform_of(memory.medium(), on.identity())),
        calls(on, options.probe_interval) {
    for (const Method method : {kCreate, kOpen, kGrow, kClose, kRemove, kStat, kList}) {
      calls.handle(method, [this, method](rpc::Bytes request, std::span<std::byte> space) {
        // The server learns the caller from the connection that the request came on. This does the
        // job of Octopus's self-identified RPC, which puts the sender's number in the immediate
        // data.
        return members.at(calls.caller()).session.answer(method, take<Call>(request), space);
      });
    }
    calls.on_gone = [this](std::uint64_t number) { dismiss(number); };
  }

  /// Returns whether the client can no longer write to the pool.
  bool shut_out(const Member& member) {
    if (!member.own_target) return target.drop(member.initiator);
    try {
      member.own_target->drop(member.initiator);
      member.own_target->fence();
    } catch (const Error&) {
      return false;
    }
    return true;
  }

  fabric::Fabric& fabric;
  FileTable table;
  SharedPool area;
  durable::Target target;
  /// The clients are filed under their numbers in `calls`. One that could not be shut out stays
  /// here, with its files.
  std::map<std::uint64_t, Member> members;
  rpc::Server calls;

 private:
  void dismiss(std::uint64_t number) {
    Member& member = members.at(number);
    if (!shut_out(member)) {
      return warn("{} may still be writing, so its files stay open until evict_clients()",
                  member.name);
    }
    member.session.release_files();
    members.erase(number);
  }
};

Server::Server(fabric::Fabric& fabric, pmem::Memory& memory, const ServerOptions& options)
    : state_(std::make_unique<State>(fabric, memory, options)) {
  state_->calls.on_drop = state_->target.on_drop = [this](const Error& error) {
    if (on_drop) on_drop(error);
  };
}

Server::~Server() = default;

fabric::Address Server::accept(const fabric::Address& client, std::string name) {
  const Addresses theirs = Addresses::unpack(client, name);
  State::Member member{Session(state_->table), std::move(name)};
  if (!state_->fabric.capabilities().reset_fences) {
    member.own_target =
        std::make_unique<durable::Target>(state_->fabric, state_->area, state_->target.platform());
    member.own_target->on_drop = state_->target.on_drop;
  }
  durable::Target& target = member.own_target ? *member.own_target : state_->target;
  member.initiator = target.accepted();
  const Superblock& pool = state_->table.superblock();
  Addresses ours{.server = pool.server,
                 .servers = pool.servers,
                 .data = target.accept(theirs.data, member.name)};
  const std::uint64_t number = state_->calls.accepted();
  try {
    ours.calls = state_->calls.accept(theirs.calls, member.name);
  } catch (const Error&) {
    target.drop(member.initiator);
    throw;
  }
  state_->members.emplace(number, std::move(member));
  return ours.pack();
}

std::size_t Server::poll() {
  std::size_t served = state_->target.poll();
  if (!state_->fabric.capabilities().reset_fences) {
    for (const auto& [number, member] : state_->members) served += member.own_target->poll();
  }
  return served + state_->calls.poll();
}

void Server::drain(Deadline deadline) { state_->calls.drain(deadline); }

std::size_t Server::drop(std::string_view name) { return state_->calls.drop(name); }

void Server::evict_clients() {
  state_->target.fence();
  state_->calls.drop_all();
  // The members that are left could not be shut out by themselves.
  for (auto& [number, member] : state_->members) {
    if (member.own_target) member.own_target->fence();
    member.session.release_files();
  }
  state_->members.clear();
}

std::size_t Server::clients() const { return state_->calls.clients(); }

std::size_t Server::files() const { return state_->table.paths().size(); }

std::uint64_t Server::free_bytes() const { return state_->table.free_bytes(); }

const std::vector<std::string>& Server::damage() const { return state_->table.damage(); }

}  // namespace hetbench::octopus
