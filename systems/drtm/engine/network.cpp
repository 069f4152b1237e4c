#include "systems/drtm/engine/network.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/group.hpp>

namespace hetbench::drtm {
namespace {

constexpr std::size_t kSendDepth = 256;
constexpr std::uint32_t kCallSlots = 16;
/// The id of a request that is signalled only to free the queue.
constexpr std::uint64_t kNobody = UINT64_MAX;

struct Introduction {
  std::uint64_t agreement = 0;
  std::uint64_t node = 0;
  fabric::RemoteRegion rows;
  fabric::RemoteRegion locks;
};

/// Returns a hash of all that two nodes must agree on before they may connect.
std::uint64_t agreement_of(const NodeState& node_state) {
  const Options& options = node_state.options;
  const std::array<std::uint64_t, 6> terms = {
      node_state.store.layout().fingerprint,
      static_cast<std::uint64_t>(options.protocol),
      static_cast<std::uint64_t>(options.locking),
      static_cast<std::uint64_t>(options.phases.lock),
      options.separate_clocks,
      static_cast<std::uint64_t>(options.skew_allowance * 1e9)};
  return std::accumulate(terms.begin(), terms.end(), std::uint64_t{0},
                         [](std::uint64_t sum, std::uint64_t term) { return mix(sum, term); });
}

}  // namespace

Network::Network(NodeState& node_state, std::size_t coroutines, const fabric::Region& buffers)
    : node_(node_state),
      coroutines_(coroutines),
      probe_(buffers.slice(buffers.bytes().size() - 8, 8)),
      links_(node_state.options.nodes),
      troubles_(links_.size(), "it is not connected") {}

Network::Link& Network::link_to(std::size_t node) {
  std::unique_ptr<Link>& link = links_.at(node);
  if (link) return *link;
  link = std::make_unique<Link>();
  link->number = ++connections_;
  link->endpoint = node_.fabric.create_endpoint(
      {.send_depth = kSendDepth, .receive_depth = 1, .thread_domain = domain_});
  link->awaited.resize(coroutines_.size());
  if (node == node_.options.node) return *link;
  link->calls.emplace(node_.fabric, rpc::Options{kCallSlots, kMessageSize}, domain_);
  link->sent.resize(kCallSlots);
  link->free_tags.resize(kCallSlots);
  std::iota(link->free_tags.begin(), link->free_tags.end(), 0);
  rpc::Server& served = link->served.emplace(node_.fabric, rpc::kProbeInterval, domain_);
  link->served_address = served.prepare({kCallSlots, kMessageSize});
  served.on_drop = [](const Error& error) { throw error; };
  served.handle(kOps, [this](rpc::Bytes message, std::span<std::byte> reply) {
    return serve_ops(node_, message, reply);
  });
  served.handle(kShip, [this, node, number = link->number, &served](
                           rpc::Bytes message, std::span<std::byte> /*reply*/) {
    on_shipped({node, number, served.defer()}, message);
    return std::size_t{0};
  });
  served.handle(kStream, [this, node](rpc::Bytes message, std::span<std::byte> /*reply*/) {
    on_stream(node, message);
    return std::size_t{0};
  });
  return *link;
}

fabric::Address Network::address(std::size_t node) {
  Link& link = link_to(node);
  const Introduction own{agreement_of(node_), node_.options.node, node_.store.rows().remote(),
                         node_.store.locks().remote()};
  std::vector<std::string> parts = {std::string(reinterpret_cast<const char*>(&own), sizeof own),
                                    link.endpoint->address()};
  if (link.calls) parts.insert(parts.end(), {link.calls->address(), link.served_address});
  return pack_strings(parts);
}

void Network::connect(std::size_t node, const fabric::Address& address, const std::string& name) {
  Link& link = link_to(node);
  const std::vector<std::string> parts = unpack_strings(address);
  Introduction theirs;
  if (parts.size() == (link.calls ? 4 : 2) && parts[0].size() == sizeof theirs)
    std::memcpy(&theirs, parts[0].data(), sizeof theirs);
  if (theirs.agreement != agreement_of(node_) || theirs.node != node) {
    throw InputError("{} is not node {} with the same schema and options as this one", name, node);
  }
  link.rows = theirs.rows;
  link.locks = theirs.locks;
  link.endpoint->connect(parts[1], name);
  if (link.calls) {
    link.served->accept(parts[2], name);
    link.calls->connect(parts[3], name);
  }
  troubles_[node].clear();
}

void Network::disconnect(std::size_t node, std::string why) {
  troubles_.at(node) = std::move(why);
  const std::unique_ptr<Link> link = std::move(links_[node]);
  for (std::size_t number = 0; link && number < coroutines_.size(); ++number) {
    while (link->awaited[number] > 0) {
      coroutines_[number]->lost = true;
      arrived(*coroutines_[number], *link);
    }
  }
}

void Network::expect(Requester& who, Link& link) {
  coroutines_[who.number] = &who;
  ++who.pending;
  ++link.awaited[who.number];
}

void Network::arrived(Requester& who, Link& link) {
  --link.awaited[who.number];
  if (--who.pending > 0) return;
  who.by_rpc.clear();
  ready.push_back(&who);
}

void Network::queue(Requester& who, std::size_t node, Via via, const Op& op, void* local,
                    Fence fence) {
  if (!is_up(node)) {
    who.lost = true;
  } else if (via == Via::kRpc && node != node_.options.node) {
    who.by_rpc.push_back({op, local, node});
  } else {
    Link& link = *links_[node];
    constexpr std::array kOpcodes = {fabric::Opcode::kRead, fabric::Opcode::kWrite,
                                     fabric::Opcode::kCompareSwap};
    link.queued.push_back({.opcode = kOpcodes.at(static_cast<std::size_t>(op.kind)),
                           .local = {static_cast<std::byte*>(local), op.length, probe_.key},
                           .remote = (op.in_locks ? link.locks : link.rows).at(op.offset),
                           .id = kNobody,
                           .operand = op.desired,
                           .expected = op.expected,
                           .signalled = false,
                           .fence = fence == Fence::kYes});
    if (std::ranges::count(who.one_sided, node) == 0) who.one_sided.push_back(node);
  }
}

void Network::queue_shipment(Requester& who, std::size_t node, std::span<std::byte> exchange) {
  if (!is_up(node)) {
    who.lost = true;
    return;
  }
  who.by_rpc.push_back(
      {{.length = static_cast<std::uint32_t>(exchange.size())}, exchange.data(), node});
  links_[node]->unsent.push_back({&who, kShip, 0, 1});
  expect(who, *links_[node]);
}

void Network::dispatch(Requester& who) {
  const bool is_shipment = who.pending > 0;
  for (const std::size_t node : who.one_sided) {
    Link& link = *links_[node];
    link.queued.back().signalled = true;
    link.queued.back().id = who.number;
    expect(who, link);
  }
  who.one_sided.clear();
  for (std::size_t first = 0, end = 0; !is_shipment && first < who.by_rpc.size(); first = end) {
    const std::size_t node = who.by_rpc[first].node;
    for (std::size_t bytes = 0; end < who.by_rpc.size() && who.by_rpc[end].node == node; ++end) {
      if (bytes += sizeof(Op) + who.by_rpc[end].op.length; bytes > kMessageSize) break;
    }
    links_[node]->unsent.push_back({&who, kOps, first, end});
    expect(who, *links_[node]);
  }
}

void Network::stream(std::size_t node, std::vector<std::byte>& bytes) {
  Link& link = *links_[node];
  std::size_t sent = 0;
  for (; sent < bytes.size() && !link.free_tags.empty(); link.free_tags.pop_back()) {
    const std::size_t part = std::min(bytes.size() - sent, kMessageSize);
    link.sent[link.free_tags.back()] = {};
    link.calls->start(kStream, std::span(bytes).subspan(sent, part), link.free_tags.back());
    link.has_calls_queued = true;
    sent += part;
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(sent));
}

void Network::send(Link& link) {
  if (const std::size_t count = std::min(link.queued.size(), link.endpoint->room()); count > 0) {
    link.queued[count - 1].signalled = true;
    link.endpoint->post(std::span(link.queued).first(count));
    link.queued.erase(link.queued.begin(),
                      link.queued.begin() + static_cast<std::ptrdiff_t>(count));
  }
  for (; !link.unsent.empty() && !link.free_tags.empty();
       link.unsent.pop_front(), link.free_tags.pop_back()) {
    const Message& message = link.sent[link.free_tags.back()] = link.unsent.front();
    message_.clear();
    const auto add = [&](const void* data, std::size_t bytes) {
      message_.insert(message_.end(), static_cast<const std::byte*>(data),
                      static_cast<const std::byte*>(data) + bytes);
    };
    for (const Requester::Sent& sent :
         std::span(message.who->by_rpc).subspan(message.first, message.end - message.first)) {
      if (message.method == kOps) add(&sent.op, sizeof sent.op);
      add(sent.local, message.method == kOps ? sent.op.bytes_out() : sent.op.length);
    }
    link.calls->start(message.method, message_, link.free_tags.back());
    link.has_calls_queued = true;
  }
  if (std::exchange(link.has_calls_queued, false))
    link.calls->flush(Deadline::once_waiting(node_.options.timeout));
}

void Network::receive(Link& link) {
  if (link.endpoint->outstanding() > 0) {
    for (const fabric::Completion& completion :
         std::span(completions_).first(link.endpoint->poll(completions_))) {
      link.endpoint->require_ok(completion);
      if (completion.id != kNobody) arrived(*coroutines_[completion.id], link);
    }
  }
  if (!link.calls) return;
  link.served->poll();
  if (link.calls->in_flight() == 0) return;
  const std::size_t replies = link.calls->poll([&](const rpc::Reply& reply) {
    rpc::Bytes rest = reply.payload;
    if (reply.failed)
      throw Error("{} refused a call: {}", link.endpoint->peer(),
                  std::string_view(reinterpret_cast<const char*>(rest.data()), rest.size()));
    link.free_tags.push_back(reply.tag);
    const Message& message = link.sent[reply.tag];
    if (message.who == nullptr) return;
    for (const Requester::Sent& sent :
         std::span(message.who->by_rpc).subspan(message.first, message.end - message.first)) {
      if (rest.size() < sent.op.bytes_in())
        throw Error("a reply from {} is cut short", link.endpoint->peer());
      std::memcpy(sent.local, rest.data(), sent.op.bytes_in());
      rest = rest.subspan(sent.op.bytes_in());
    }
    arrived(*message.who, link);
  });
  // A node that dies after it has taken a call is silent. A read finds that out.
  constexpr std::uint32_t kPollsPerProbe = 1 << 14;
  link.silent_polls = replies > 0 ? 0 : link.silent_polls + 1;
  if (link.silent_polls % kPollsPerProbe == kPollsPerProbe - 1 && link.queued.empty()) {
    link.queued.push_back({.local = probe_, .remote = link.rows.at(0), .id = kNobody});
  }
}

template <class Work>
void Network::on_each_link(const Work& work) {
  for (std::size_t node = 0; node < links_.size(); ++node) {
    try {
      if (is_up(node)) work(*links_[node]);
    } catch (const Error& error) {
      disconnect(node, error.what());
    }
  }
}

void Network::flush() {
  on_each_link([this](Link& link) { send(link); });
}

void Network::poll() {
  on_each_link([this](Link& link) { receive(link); });
}

bool Network::is_quiet() const {
  return std::ranges::none_of(
      links_, [](const auto& link) { return link && link->calls && link->calls->in_flight() > 0; });
}

void Network::answer(const Shipper& shipper, rpc::Bytes reply) {
  try {
    if (is_up(shipper.node) && links_[shipper.node]->number == shipper.connection)
      links_[shipper.node]->served->answer(shipper.ticket, reply);
  } catch (const Error& error) {
    disconnect(shipper.node, error.what());
  }
}

}  // namespace hetbench::drtm
