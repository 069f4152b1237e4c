#include "systems/drtm/engine/network.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/group.hpp>

namespace hetbench::drtm {
namespace {

/// The links' memory grows with the square of the nodes, so with more than this many each has
/// shorter messages and a shorter queue.
constexpr std::size_t kFewNodes = 4;
constexpr std::uint32_t kCallSlots = 16;
/// A shipped call may wait for a lock that only another RPC releases, so some slots are kept free.
constexpr std::size_t kMostShipments = kCallSlots - 2;
/// A link has a client and a server, which each have three buffers for every slot.
constexpr std::size_t kBuffersPerChannel = std::size_t{3} * kCallSlots;
/// A node is given up when it has kept a worker waiting for this share of Options::timeout. A call
/// that only waits behind one which needs that node then still has time to finish.
constexpr double kShareOfTimeout = 0.5;
/// The id of a request that is signalled only to free the queue.
constexpr std::uint64_t kNobody = UINT64_MAX;

struct Introduction {
  std::uint64_t agreement = 0;
  std::uint64_t node = 0;
  fabric::RemoteRegion rows;
  fabric::RemoteRegion locks;
  std::uint64_t store = 0;  ///< This is Store::name().
  std::uint64_t awaits_redo = 0;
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

/// With many nodes a worker's buffers share 4 MiB, and each channel stays below the size at which
/// it would take a whole huge page.
std::size_t message_size_for(const Layout& layout, std::size_t nodes) {
  if (nodes <= kFewNodes) return 16 * kKiB;
  std::size_t size =
      std::clamp<std::size_t>(4 * kMiB / ((nodes - 1) * 2 * kBuffersPerChannel), kKiB, 5 * kKiB);
  for (const TableLayout& table : layout.tables) {
    if (table.hashed) size = std::max(size, sizeof(Op) + 8 + table.image_size());
  }
  return size;
}

}  // namespace

Network::Network(NodeState& node_state, std::size_t coroutines, const fabric::Region& buffers)
    : node_(node_state),
      coroutines_(coroutines),
      probe_(buffers.slice(buffers.bytes().size() - 8, 8)),
      links_(node_state.options.nodes),
      troubles_(links_.size(), "it is not connected"),
      message_size_(message_size_for(node_state.store.layout(), links_.size())) {}

std::size_t Network::memory_per_peer(const Layout& layout, std::size_t nodes) {
  // The queues, addresses and page tables of its three endpoints take about this much.
  constexpr std::size_t kQueues = 256 * kKiB;
  const std::size_t channel = kBuffersPerChannel * (message_size_for(layout, nodes) + kCacheLine);
  return 2 * (channel < kHugePage / 8 ? channel : kHugePage) + kQueues;
}

Network::Link& Network::link_to(std::size_t node) {
  std::unique_ptr<Link>& link = links_.at(node);
  if (link) return *link;
  link = std::make_unique<Link>();
  link->number = ++connections_;
  link->endpoint = node_.fabric.create_endpoint(
      {.send_depth = links_.size() <= kFewNodes || node == node_.options.node ? 256U : 64U,
       .receive_depth = 1,
       .thread_domain = domain_});
  link->awaited.resize(coroutines_.size());
  if (node == node_.options.node) return *link;
  const rpc::Options shape{kCallSlots, static_cast<std::uint32_t>(message_size_)};
  link->calls.emplace(node_.fabric, shape, domain_);
  link->sent.resize(kCallSlots);
  link->free_tags.resize(kCallSlots);
  std::iota(link->free_tags.begin(), link->free_tags.end(), 0);
  rpc::Server& served = link->served.emplace(node_.fabric, rpc::kProbeInterval, domain_);
  link->served_address = served.prepare(shape);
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
  served.handle(kNotice, [this, node](rpc::Bytes message, std::span<std::byte> /*reply*/) {
    on_notice(node, message);
    return std::size_t{0};
  });
  return *link;
}

fabric::Address Network::address(std::size_t node) {
  Link& link = link_to(node);
  const Introduction own{agreement_of(node_),         node_.options.node,
                         node_.store.rows().remote(), node_.store.locks().remote(),
                         node_.store.name(),          node_.store.awaits_redo()};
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
  node_.store.meet_peer(node, theirs.store);
  link.rows = theirs.rows;
  link.locks = theirs.locks;
  link.endpoint->connect(parts[1], name);
  if (link.calls) {
    link.served->accept(parts[2], name);
    link.calls->connect(parts[3], name);
  }
  link.is_connected = true;
  link.awaits_redo = theirs.awaits_redo != 0 && node != node_.options.node;
  if (!link.awaits_redo) return come_up(node);
  troubles_[node] = "it is recovering from a power cut, for which it needs every other node";
}

void Network::note_open(std::size_t node) {
  if (std::exchange(links_[node]->awaits_redo, false)) come_up(node);
}

void Network::come_up(std::size_t node) {
  troubles_[node].clear();
  ++returns_;
}

void Network::fence(std::size_t node) {
  if (links_.at(node)) links_[node]->endpoint->reset();
}

void Network::fall_silent(std::size_t node) {
  Link& link = *links_[node];
  troubles_[node] = fmt::format("it has not answered for {}",
                                format_measured(link.for_worker.waited, Unit::kSeconds));
  const auto give_up = [&](Message& message) {
    if (message.who == nullptr) return;
    message.who->lost = true;
    arrived(*std::exchange(message.who, nullptr), link);
  };
  std::ranges::for_each(link.sent, give_up);
  for (std::deque<Message>* messages : {&link.unsent, &link.unsent_shipments}) {
    std::ranges::for_each(*messages, give_up);
    messages->clear();
  }
}

void Network::watch(double seconds) {
  const double limit = kShareOfTimeout * node_.options.timeout;
  on_each_link([&](std::size_t node) {
    Link& link = *links_[node];
    // Such requests cannot be left to finish later, since they use the memory of a slot.
    if (link.for_adapter.after(seconds) > limit)
      throw Error("its adapter has not answered for {}", format_measured(limit, Unit::kSeconds));
    if (!link.calls) return;
    if (link.for_worker.after(seconds) > limit && is_up(node)) fall_silent(node);
    if (!std::exchange(link.is_asked_after, false) && link.calls->in_flight() == 0) return;
    if (link.for_worker.due == 0) {
      start_rpc(link, {}, {});
    } else if (link.queued.empty() && link.endpoint->outstanding() == 0) {
      // A node that dies after it has taken an RPC looks silent. A read tells the two apart.
      link.queued.push_back({.local = probe_, .remote = link.rows.at(0), .id = kNobody});
    }
  });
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
  const bool by_rpc = via == Via::kRpc && node != node_.options.node;
  if (by_rpc ? !is_up(node) : !is_reachable(node)) {
    who.lost = true;
  } else if (by_rpc) {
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
  links_[node]->unsent_shipments.push_back({&who, kShip, 0, 1});
  expect(who, *links_[node]);
}

void Network::dispatch(Requester& who) {
  const bool is_shipment = who.pending > 0;
  for (const std::size_t node : who.one_sided) {
    Link& link = *links_[node];
    link.queued.back().signalled = true;
    link.queued.back().id = who.number;
    ++link.for_adapter.due;
    expect(who, link);
  }
  who.one_sided.clear();
  for (std::size_t first = 0, end = 0; !is_shipment && first < who.by_rpc.size(); first = end) {
    const std::size_t node = who.by_rpc[first].node;
    for (std::size_t bytes = 0; end < who.by_rpc.size() && who.by_rpc[end].node == node; ++end) {
      if (bytes += sizeof(Op) + who.by_rpc[end].op.length; bytes > message_size_) break;
    }
    links_[node]->unsent.push_back({&who, kOps, first, end});
    expect(who, *links_[node]);
  }
}

void Network::stream(std::size_t node, std::vector<std::byte>& bytes, Method method) {
  Link& link = *links_[node];
  std::size_t sent = 0;
  while (sent < bytes.size() && !link.free_tags.empty()) {
    const std::size_t part = std::min(bytes.size() - sent, message_size_);
    start_rpc(link, {.method = method}, std::span(bytes).subspan(sent, part));
    sent += part;
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(sent));
}

void Network::start_rpc(Link& link, const Message& message, rpc::Bytes bytes) {
  const std::size_t tag = link.free_tags.back();
  link.free_tags.pop_back();
  link.sent[tag] = message;
  link.calls->start(message.method, bytes, tag);
  link.has_calls_queued = true;
  if (message.method != kShip) ++link.for_worker.due;
}

void Network::send_first_of(Link& link, std::deque<Message>& messages) {
  const Message& message = messages.front();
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
  start_rpc(link, message, message_);
  messages.pop_front();
}

void Network::send(Link& link) {
  if (const std::size_t count = std::min(link.queued.size(), link.endpoint->room()); count > 0) {
    link.queued[count - 1].signalled = true;
    link.endpoint->post(std::span(link.queued).first(count));
    link.queued.erase(link.queued.begin(),
                      link.queued.begin() + static_cast<std::ptrdiff_t>(count));
  }
  while (!link.unsent.empty() && !link.free_tags.empty()) send_first_of(link, link.unsent);
  while (!link.unsent_shipments.empty() && !link.free_tags.empty() &&
         link.calls->in_flight() - link.for_worker.due < kMostShipments)
    send_first_of(link, link.unsent_shipments);
  if (std::exchange(link.has_calls_queued, false))
    link.calls->flush(Deadline::once_waiting(node_.options.timeout));
}

void Network::receive(std::size_t node) {
  Link& link = *links_[node];
  if (link.endpoint->outstanding() > 0) {
    for (const fabric::Completion& completion :
         std::span(completions_).first(link.endpoint->poll(completions_))) {
      link.endpoint->require_ok(completion);
      if (completion.id == kNobody) continue;
      link.for_adapter.hear();
      arrived(*coroutines_[completion.id], link);
    }
  }
  if (!link.calls) return;
  link.served->poll();
  if (link.served->clients() == 0) throw Error("it has closed the connection");
  if (link.calls->in_flight() == 0) return;
  link.calls->poll([&](const rpc::Reply& reply) { take_reply(link, reply); });
  if (link.for_worker.due == 0 && !is_up(node) && !link.awaits_redo) come_up(node);
}

void Network::take_reply(Link& link, const rpc::Reply& reply) {
  rpc::Bytes rest = reply.payload;
  if (reply.failed)
    throw Error("{} refused a call: {}", link.endpoint->peer(),
                std::string_view(reinterpret_cast<const char*>(rest.data()), rest.size()));
  link.free_tags.push_back(reply.tag);
  const Message message = std::exchange(link.sent[reply.tag], {});
  if (message.method != kShip) link.for_worker.hear();
  if (message.who == nullptr) return;
  for (const Requester::Sent& sent :
       std::span(message.who->by_rpc).subspan(message.first, message.end - message.first)) {
    if (rest.size() < sent.op.bytes_in())
      throw Error("a reply from {} is cut short", link.endpoint->peer());
    std::memcpy(sent.local, rest.data(), sent.op.bytes_in());
    rest = rest.subspan(sent.op.bytes_in());
  }
  arrived(*message.who, link);
}

template <class Work>
void Network::on_each_link(const Work& work) {
  for (std::size_t node = 0; node < links_.size(); ++node) {
    try {
      if (is_connected(node)) work(node);
    } catch (const Error& error) {
      disconnect(node, error.what());
    }
  }
}

void Network::flush() {
  on_each_link([this](std::size_t node) { send(*links_[node]); });
}

void Network::poll() {
  on_each_link([this](std::size_t node) { receive(node); });
}

bool Network::is_quiet() const {
  for (std::size_t node = 0; node < links_.size(); ++node) {
    if (is_up(node) && links_[node]->calls && links_[node]->calls->in_flight() > 0) return false;
  }
  return true;
}

void Network::answer(const Shipper& shipper, rpc::Bytes reply) {
  try {
    if (connection(shipper.node) == shipper.connection)
      links_[shipper.node]->served->answer(shipper.ticket, reply);
  } catch (const Error& error) {
    disconnect(shipper.node, error.what());
  }
}

}  // namespace hetbench::drtm
