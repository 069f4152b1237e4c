#include "runtime/rpc/channel.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace hetbench::rpc {
namespace {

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

/// Twice the slots, so that a send never meets an empty queue while used ones await reposting.
std::size_t receive_depth(const Options& options) { return 2 * std::size_t{options.slots}; }

}  // namespace

Channel::Channel(fabric::Fabric& fabric, const Options& options)
    : options_(checked(options, fabric)),
      stride_(round_up(sizeof(Header) + options.max_message, kCacheLine)),
      region_(fabric.allocate((options.slots + receive_depth(options)) * stride_,
                              fabric::kNoRemoteAccess)),
      endpoint_(fabric.create_endpoint({.send_depth = 2 * std::size_t{options.slots} + 128,
                                        .receive_depth = receive_depth(options),
                                        .inline_limit = options.inline_limit})),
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

void Channel::post_all_receives() {
  for (std::size_t i = 0; i < receive_depth(options_); ++i) {
    endpoint_->post_receive({receive_buffer(i), i});
  }
}

void Channel::reject(const fabric::Completion& arrival) {
  // A flushed receive says only that something failed; the failed send says what.
  for (std::size_t i = 0; i < endpoint_->options().send_depth; ++i) poster_.progress();
  endpoint_->require_ok(arrival);
  throw Error("{} sent a message that is not an RPC", endpoint_->peer());
}

}  // namespace hetbench::rpc
