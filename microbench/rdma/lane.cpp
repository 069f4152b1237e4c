#include "microbench/rdma/lane.hpp"

#include <algorithm>
#include <cstring>

#include "core/pattern.hpp"
#include "microbench/rdma/pairs.hpp"

namespace hetbench::microbench {

using fabric::Opcode;

LaneShape::LaneShape(const Params& params)
    : verb(verb_of(params)),
      size(params[kMessageSize]),
      batch(params[kDoorbellBatch]),
      window(params[kQueueDepth] / batch * batch),
      // Two signals in a window keep it from running dry.
      signal_every(std::min(window, round_up(params[kSignalEvery].value_or(
                                                 std::clamp<std::size_t>(window / 2, 1, 64)),
                                             batch))),
      inline_limit(params[kInlineLimit]),
      stride(round_up(size, kCacheLine)),
      slots(std::max<std::size_t>(1, 4096 / stride)),
      area(round_up(slots * stride, 4096)) {}

Lane::Lane(fabric::Fabric& fabric, const Payloads& payloads, const fabric::Region& region,
           std::size_t offset, const LaneShape& shape, std::uint64_t seed)
    : shape_(shape),
      payloads_(&payloads),
      region_(&region),
      offset_(offset),
      // There are receives to spare, because a send that finds none backs off (RNR) for most of a
      // millisecond.
      endpoint_(fabric.create_endpoint(
          {.send_depth = shape.window,
           .receive_depth = shape.verb != Opcode::kSend
                                ? 1
                                : std::min(std::max<std::size_t>(512, 4 * shape.window),
                                           fabric.capabilities().max_depth),
           .inline_limit = shape.inline_limit,
           // Only the chain of swaps depends on the order in which requests take effect.
           .ordered = shape.verb == Opcode::kCompareSwap})) {
  for (std::size_t slot = 0; slot < shape.slots && !fabric::is_atomic(shape.verb); ++slot) {
    fill_pattern(payloads.visible(source(slot)), seed);
  }
  for (std::size_t i = 0; i < endpoint_->options().receive_depth; ++i) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a lane has at least one slot
    endpoint_->post_receive({sink(i % shape.slots), i % shape.slots});
  }
}

fabric::LocalBuffer Lane::source(std::size_t slot) const {
  return region_->slice(offset_ + slot * shape_.stride, shape_.size);
}

fabric::LocalBuffer Lane::sink(std::size_t slot) const {
  return region_->slice(offset_ + shape_.area + slot * shape_.stride, shape_.size);
}

fabric::RemoteRegion Lane::offer() const {
  return {region_->remote().address + offset_, shape_.bytes(), region_->remote().key};
}

void Lane::aim_at(const fabric::RemoteRegion& peer) {
  ring_.resize(round_up(shape_.slots, shape_.batch));
  for (std::size_t i = 0; i < ring_.size(); ++i) {
    const std::size_t slot = i % shape_.slots;
    fabric::Request& request = ring_[i];
    request = {.opcode = shape_.verb, .operand = 1, .signalled = false};
    if (fabric::fetches(shape_.verb)) {
      request.local = sink(slot);
      request.remote = peer.at(shape_.verb == Opcode::kRead ? slot * shape_.stride : 0);
    } else {
      request.local = source(slot);
      request.remote = peer.at(shape_.area + slot * shape_.stride);
    }
  }
}

void Lane::begin_pass(Traffic traffic) {
  std::fill_n(payloads_->visible(sink(0)).data(), shape_.area, std::byte{0});
  posted_before_pass_ = posted_;
  sending_ = traffic != Traffic::kIncoming;
  announced_end_ = shape_.verb != Opcode::kSend;
  receiving_ = traffic != Traffic::kOutgoing && shape_.verb == Opcode::kSend;
}

inline void Lane::post_batch(Signal signal) {
  const std::span<fabric::Request> batch(&ring_[ring_position_], shape_.batch);
  ring_position_ += shape_.batch;
  if (ring_position_ == ring_.size()) ring_position_ = 0;
  if (shape_.verb == Opcode::kCompareSwap) {
    // Each swap expects the result of the one before, so one failure leaves the final count short.
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i].expected = posted_ + i;
      batch[i].operand = posted_ + i + 1;
    }
  }
  unsignalled_ += batch.size();
  batch.back().signalled = signal == Signal::kAlways || unsignalled_ >= shape_.signal_every;
  if (batch.back().signalled) unsignalled_ = 0;
  endpoint_->post(batch);
  posted_ += batch.size();
}

bool Lane::step_sending(Aim aim) {
  // Two laps reach every slot wherever the peer's receives stand, which the check relies on.
  const bool stop = aim == Aim::kWindDown && posted_in_pass() >= 2 * ring_.size();
  const std::uint64_t before = posted_;
  if (!stop) {
    while (endpoint_->room() >= shape_.batch) post_batch(Signal::kIfDue);
  } else if (unsignalled_ > 0 && endpoint_->room() >= shape_.batch) {
    post_batch(Signal::kAlways);
  }
  const std::size_t completed = endpoint_->poll(completions_);
  for (std::size_t i = 0; i < completed; ++i) endpoint_->require_ok(completions_[i]);
  if (stop && endpoint_->outstanding() == 0) {
    if (!announced_end_) endpoint_->post({.opcode = Opcode::kSend});
    sending_ = !announced_end_;
    announced_end_ = true;
  }
  return completed > 0 || posted_ != before;
}

bool Lane::step_receiving() {
  const std::size_t count = endpoint_->poll_receives(completions_);
  for (std::size_t i = 0; i < count; ++i) {
    const fabric::Completion& arrival = completions_[i];
    endpoint_->require_ok(arrival);
    if (arrival.length == 0) {
      receiving_ = false;
    } else {
      ++received_;
      lengths_right_ &= arrival.length == shape_.size;
    }
    reposts_[i] = {sink(arrival.id), arrival.id};
  }
  endpoint_->post_receives({reposts_.data(), count});
  return count > 0;
}

bool Lane::step(Aim aim) {
  const bool sent = sending_ && step_sending(aim);
  const bool received = receiving_ && step_receiving();
  return sent || received;
}

bool Lane::is_intact(std::uint64_t peer_seed, std::uint64_t peer_posted) const {
  if (fabric::is_atomic(shape_.verb)) {
    std::uint64_t counter = 0;
    std::memcpy(&counter, payloads_->visible(source(0)).data(), sizeof counter);
    return counter == peer_posted;
  }
  if (shape_.verb == Opcode::kSend && (received_ != peer_posted || !lengths_right_)) return false;
  const bool expects_data = (shape_.verb == Opcode::kRead ? posted_ : peer_posted) > 0;
  for (std::size_t slot = 0; slot < shape_.slots && expects_data; ++slot) {
    if (!holds_pattern(payloads_->visible(sink(slot)), peer_seed)) return false;
  }
  return true;
}

}  // namespace hetbench::microbench
