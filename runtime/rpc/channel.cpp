#include <algorithm>

#include <hetbench/rpc.hpp>
#include <hetbench/units.hpp>

namespace hetbench::rpc::detail {
namespace {

/// This is far longer than a round trip, and short enough for a destructor to wait.
constexpr double kGoodbyeSeconds = 0.1;
/// A program that ends may have hundreds of connections to peers that have already gone. So once a
/// goodbye has been in vain, those of the next second wait only long enough to leave.
constexpr double kHurriedGoodbyeSeconds = 1e-3;
constexpr double kHurrySeconds = 1;

Options checked(Options options, const fabric::Fabric& fabric) {
  if (options.slots == 0 || options.slots > kMaxSlots) {
    throw Error("an RPC connection has 1 to {} slots, not {}", kMaxSlots, options.slots);
  }
  if (options.max_message + sizeof(Header) > fabric.capabilities().max_message) {
    throw Unavailable("messages of {} bytes exceed this fabric's limit of {}", options.max_message,
                      fabric.capabilities().max_message - sizeof(Header));
  }
  return options;
}

/// Returns twice the slots, so that a send never meets an empty receive queue while used receives
/// await reposting.
std::size_t receive_depth(const Options& options) { return 2 * std::size_t{options.slots}; }

}  // namespace

Channel::Channel(fabric::Fabric& fabric, const Options& options, fabric::ThreadDomain domain)
    : options_(checked(options, fabric)),
      stride_(round_up(sizeof(Header) + options.max_message, kCacheLine)),
      region_(fabric.allocate((options.slots + receive_depth(options)) * stride_,
                              fabric::kRelaxedLocalAccess)),
      endpoint_(fabric.create_endpoint({.send_depth = 2 * std::size_t{options.slots} + 96,
                                        .receive_depth = receive_depth(options),
                                        .inline_limit = options.inline_limit,
                                        .thread_domain = domain})),
      poster_(*endpoint_),
      arrivals_(std::min<std::size_t>(options.slots, 32)) {
  outgoing_.reserve(options.slots);
  used_.reserve(receive_depth(options));
  post_all_receives();
}

void Channel::reset() {
  endpoint_->reset();
  poster_ = fabric::Poster(*endpoint_);
  outgoing_.clear();
  used_.clear();
  arrived_ = next_arrival_ = 0;
  post_all_receives();
}

// A goodbye is an empty message. That is too short for a call, so receive() needs no test for it.
void Channel::say_goodbye() noexcept {
  if (!endpoint_) return;  // The channel has been moved from.
  thread_local double hurry_until = 0;
  const double seconds =
      monotonic_seconds() < hurry_until ? kHurriedGoodbyeSeconds : kGoodbyeSeconds;
  try {
    // The poster frees the send queue only when it needs room, so the queue may be full.
    poster_.progress();
    endpoint_->execute({.opcode = fabric::Opcode::kSend}, Deadline::once_waiting(seconds));
  } catch (const Timeout&) {
    hurry_until = monotonic_seconds() + kHurrySeconds;
  } catch (const std::exception&) {
    return;  // It was never connected, or the connection has failed.
  }
}

void Channel::probe() {
  for (std::size_t before = SIZE_MAX; endpoint_->outstanding() < before;) {
    before = endpoint_->outstanding();
    poster_.progress();
  }
  // A probe waits for a peer that has yet to connect, and more of them would fill the queue.
  const bool is_under_way =
      endpoint_->outstanding() > 0 && endpoint_->counters().requests == requests_at_probe_;
  if (is_under_way || endpoint_->room() == 0) return;
  endpoint_->post({.opcode = fabric::Opcode::kRead});
  requests_at_probe_ = endpoint_->counters().requests;
}

void Channel::fail_queued(std::string_view text) {
  text = text.substr(0, options_.max_message);
  for (fabric::Request& message : outgoing_) {
    Header header;
    std::memcpy(&header, message.local.data, sizeof header);
    header.failed = 1;
    std::memcpy(message.local.data, &header, sizeof header);
    std::ranges::copy(std::as_bytes(std::span(text)), payload(header.slot).begin());
    message.local.length = static_cast<std::uint32_t>(sizeof header + text.size());
  }
}

void Channel::post_all_receives() {
  for (std::size_t i = 0; i < receive_depth(options_); ++i) {
    endpoint_->post_receive({receive_buffer(i), i});
  }
}

void Channel::reject(const fabric::Completion& arrival) {
  if (arrival.status == fabric::Status::kOk && arrival.length == 0 && !arrival.has_immediate) {
    throw Goodbye("{} has closed the connection", endpoint_->peer());
  }
  // A flushed receive says only that something failed; the failed send says what.
  for (std::size_t i = 0; i < endpoint_->options().send_depth; ++i) poster_.progress();
  endpoint_->require_ok(arrival);
  throw Error("{} sent a message that is not an RPC", endpoint_->peer());
}

}  // namespace hetbench::rpc::detail
