#include <algorithm>
#include <cstring>
#include <utility>

#include <hetbench/durable.hpp>

#include "hardware/ddio/hold.hpp"
#include "runtime/durable/protocol.hpp"

namespace hetbench::durable {
namespace {

/// The send queue has room for every answer, so only a stuck adapter makes one wait.
constexpr double kAnswerSeconds = 10;

}  // namespace

fabric::ExternalMemory as_external(const pmem::Memory& memory) {
  return {.bytes = memory.bytes(),
          .fd = memory.fd(),
          .offset = memory.offset(),
          .alignment = memory.medium().alignment};
}

struct Target::Connection {
  Connection(fabric::Fabric& fabric, std::size_t depth, fabric::ThreadDomain domain);
  [[nodiscard]] fabric::Receive receive(std::size_t slot) const {
    return {requests->slice(slot * sizeof(FlushRequest), sizeof(FlushRequest)), slot};
  }

  std::unique_ptr<fabric::Region> requests;
  std::unique_ptr<fabric::Endpoint> endpoint;
  fabric::Poster poster;
  std::uint64_t number = 0;
};

Target::Connection::Connection(fabric::Fabric& fabric, std::size_t depth,
                               fabric::ThreadDomain domain)
    : requests(fabric.allocate(depth * sizeof(FlushRequest), fabric::kNoRemoteAccess)),
      endpoint(fabric.create_endpoint(
          {.send_depth = 4 * depth, .receive_depth = depth, .thread_domain = domain})),
      poster(*endpoint) {
  for (std::size_t slot = 0; slot < depth; ++slot) endpoint->post_receive(receive(slot));
}

Target::~Target() = default;

Target::Target(fabric::Fabric& fabric, pmem::Memory& memory)
    : Target(fabric, memory, platform_of(memory.medium(), fabric.identity())) {}

Target::Target(fabric::Fabric& fabric, pmem::Memory& memory, const Platform& platform)
    : fabric_(fabric),
      memory_(memory),
      platform_(platform),
      region_(fabric.wrap(as_external(memory))) {
  const fabric::Identity& adapter = fabric.identity();
  if (platform.landing == Landing::kMemoryController && adapter.fidelity == Fidelity::kHardware &&
      ddio::read_for_adapter(adapter.adapter).state != ddio::State::kUnknown) {
    ddio_off_ = std::make_unique<ddio::Hold>(adapter.adapter, ddio::Request{ddio::State::kOff},
                                             Deadline::after(1));
  }
}

fabric::Address Target::accept(const fabric::Address& initiator, std::string name) {
  Greeting greeting;
  if (initiator.size() >= sizeof greeting)
    std::memcpy(&greeting, initiator.data(), sizeof greeting);
  if (greeting.depth == 0 || greeting.depth > kMaxDepth)
    throw Error("{} gave no initiator's address", name);
  auto connection = std::make_unique<Connection>(fabric_, greeting.depth, domain_);
  connection->endpoint->connect(initiator.substr(sizeof greeting), std::move(name));
  const Offer offer{region_->remote(), platform_};
  key_is_out_ = true;
  connection->number = accepted_++;
  return std::string(reinterpret_cast<const char*>(&offer), sizeof offer) +
         connections_.emplace_back(std::move(connection))->endpoint->address();
}

void Target::close_connection(std::size_t index) {
  const std::unique_ptr<Connection> connection = std::move(connections_[index]);
  connections_.erase(connections_.begin() + static_cast<std::ptrdiff_t>(index));
  try {
    // Unlike the destructor, reset() throws if it could not wait for an access to end.
    connection->endpoint->reset();
  } catch (const Error&) {
    stuck_.insert(connection->number);
  }
}

bool Target::drop(std::uint64_t initiator) {
  const auto found = std::ranges::find(connections_, initiator, &Connection::number);
  if (found != connections_.end()) close_connection(found - connections_.begin());
  return fabric_.capabilities().reset_fences && !stuck_.contains(initiator);
}

void Target::fence() {
  if (!key_is_out_) return;
  fenced_ = std::exchange(connections_, {});
  // Adapters reuse keys, so a connection that knows the old one may be kept only if the new one is
  // taken while the old is still in use. And where a write under way outlives its key, it ends only
  // with its connection.
  std::unique_ptr<fabric::Region> next;
  try {
    if (fabric_.capabilities().revoke_fences) next = fabric_.wrap(as_external(memory_));
  } catch (const Error&) {
    next.reset();  // The limit on locked memory may have no room for both.
  }
  region_->revoke();
  stuck_.clear();
  if (!next) fenced_.clear();
  region_ = next ? std::move(next) : fabric_.wrap(as_external(memory_));
  key_is_out_ = false;
}

void Target::flush_ranges(std::span<const std::byte> request) {
  const std::size_t size = memory_.bytes().size();
  for (; request.size() >= sizeof(Range); request = request.subspan(sizeof(Range))) {
    Range range;
    std::memcpy(&range, request.data(), sizeof range);
    if (range.offset > size || range.length > size - range.offset) {
      throw Error("an initiator asked to flush bytes outside {}", memory_.name());
    }
    memory_.flush(memory_.bytes().subspan(range.offset, range.length));
  }
}

std::size_t Target::serve(Connection& connection) {
  std::array<fabric::Completion, 8> arrivals;
  const std::size_t count = connection.endpoint->poll_receives(arrivals);
  if (count == 0) {
    if (connection.endpoint->outstanding() > 0) connection.poster.progress();
    return 0;
  }
  for (const fabric::Completion& arrival : std::span(arrivals).first(count)) {
    connection.endpoint->require_ok(arrival);
    const fabric::Receive used = connection.receive(arrival.id);
    flush_ranges({used.local.data, arrival.length});
    connection.endpoint->post_receive(used);
  }
  memory_.drain();
  for (std::size_t i = 0; i < count; ++i) {
    fabric::Request answer{.opcode = fabric::Opcode::kSend,
                           .local = connection.requests->slice(0, 0)};
    connection.poster.post(answer, Deadline::once_waiting(kAnswerSeconds));
  }
  return count;
}

std::size_t Target::poll() {
  std::size_t served = 0;
  for (std::size_t i = 0; i < connections_.size();) {
    try {
      served += serve(*connections_[i]);
      ++i;
    } catch (const Error& error) {
      // The connection is closed when the medium fails too, so that the initiator learns that its
      // write is not durable.
      close_connection(i);
      if (on_drop) on_drop(error);
    }
  }
  return served;
}

}  // namespace hetbench::durable
