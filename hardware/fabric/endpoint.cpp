#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <hetbench/fabric.hpp>

namespace hetbench::fabric {

std::string_view to_string(Status status) {
  constexpr std::array kMeanings = {
      "success",
      "the remote address is out of bounds, not permitted or revoked",
      "the peer refused it (as it does a message longer than its receive)",
      "the peer is dead, has dropped the connection, or cannot be reached",
      "the connection had already failed",
      "the local buffer is not in a registered region",
      "the adapter reported an error; see the kernel log"};
  return kMeanings.at(static_cast<std::size_t>(status));
}

Endpoint::Endpoint(const EndpointOptions& options, std::size_t max_message)
    : options_(options),
      max_message_(max_message),
      ids_(std::bit_ceil(options.send_depth)),
      id_mask_(ids_.size() - 1) {
  if (options.send_depth == 0 || options.receive_depth == 0) {
    throw Error("an endpoint's queues need a depth of at least 1");
  }
}

void Endpoint::limit_inline(std::size_t granted) {
  options_.inline_limit = std::min(options_.inline_limit, granted);
}

void Endpoint::connect(const Address& address, std::string peer) {
  if (connected_) throw Error("the endpoint is connected to {}; reset() it first", peer_);
  peer_ = std::move(peer);
  establish(address);
  connected_ = true;
}

void Endpoint::reset() {
  connected_ = false;
  renew();
  posted_ = retired_ = receives_posted_ = 0;
}

void Endpoint::post_batch(std::span<const Request> batch) {
  if (batch.empty()) return;
  if (!connected_ || batch.size() > room()) refuse(batch);
  Counters counted = counters_;
  std::uint64_t number = posted_;
  bool fetching = false;
  for (const Request& request : batch) {
    if (!is_well_formed(request)) refuse(batch);
    if (request.fence && std::exchange(fetching, false)) ++counted.round_trips;
    if (fetches(request.opcode)) {
      fetching = true;
      counted.bytes_in += request.local.length;
    } else {
      counted.bytes_out += request.local.length;
    }
    ids_[number++ & id_mask_] = request.id;
  }
  submit(batch, posted_);
  posted_ = number;
  counted.requests += batch.size();
  ++counted.round_trips;
  counters_ = counted;
}

void Endpoint::execute(std::span<const Request> batch, Deadline deadline) {
  if (batch.empty() || !batch.back().signalled) {
    throw Error("execute() needs a batch whose last request is signalled");
  }
  post(batch);
  Waiter waiter(deadline, "a completion from", peer_);
  while (outstanding() > 0) {
    Completion completion;
    if (poll({&completion, 1}) == 0) {
      waiter.idle();
    } else {
      require_ok(completion);
    }
  }
}

void Endpoint::post_receives(std::span<const Receive> batch) {
  if (batch.empty()) return;
  if (receives_posted_ + batch.size() > options_.receive_depth) {
    throw Error("{} more receives do not fit a queue of {} that holds {}", batch.size(),
                options_.receive_depth, receives_posted_);
  }
  submit_receives(batch);
  receives_posted_ += batch.size();
}

void Endpoint::refuse(std::span<const Request> batch) const {
  if (!connected_) throw Error("the endpoint is not connected");
  if (batch.size() > room()) {
    throw Error(
        "{} requests do not fit the send queue to {}, which has room for {}; signal and "
        "poll more often",
        batch.size(), peer_, room());
  }
  for (const Request& request : batch) {
    if (request.local.length <= max_message_) continue;
    throw Error("a request of {} bytes exceeds this fabric's limit of {}", request.local.length,
                max_message_);
  }
  throw Error("an atomic needs an aligned remote word, and a local buffer of exactly 8 bytes");
}

}  // namespace hetbench::fabric
