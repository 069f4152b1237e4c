#include <algorithm>
#include <cstring>

#include <hetbench/durable.hpp>

#include "runtime/durable/protocol.hpp"

namespace hetbench::durable {
namespace {

/// This bit is set in the id of a write whose flushing read has yet to be posted.
constexpr std::uint64_t kReadIsNext = 1;

InitiatorOptions with_valid_depth(const InitiatorOptions& options) {
  if (options.depth == 0 || options.depth > kMaxDepth) {
    throw InputError("a depth of {} is out of range: use 1 to {}", options.depth, kMaxDepth);
  }
  return options;
}

}  // namespace

Initiator::Initiator(fabric::Fabric& fabric, const InitiatorOptions& options)
    : options_(with_valid_depth(options)),
      scratch_(fabric.allocate(options.depth * sizeof(FlushRequest), fabric::kNoRemoteAccess)),
      endpoint_(fabric.create_endpoint(
          {.send_depth = options.depth * std::tuple_size_v<decltype(batch_)>,
           .receive_depth = options.depth,
           .inline_limit = 128,
           .thread_domain = options.thread_domain.value_or(fabric::ThreadDomain())})),
      reads_(options.depth) {}

fabric::Address Initiator::address() const {
  const Greeting greeting{options_.depth};
  return std::string(reinterpret_cast<const char*>(&greeting), sizeof greeting) +
         endpoint_->address();
}

void Initiator::connect(const fabric::Address& target, std::string name) {
  Offer offer;
  if (target.size() < sizeof offer) throw Error("{} gave no address of a durable target", name);
  std::memcpy(&offer, target.data(), sizeof offer);
  remote_ = offer.region;
  platform_ = offer.platform;
  const WeakFlush weak = options_.allow_not_durable ? WeakFlush::kAllow : WeakFlush::kRefuse;
  options_.flush = choose_flush(options_.flush, platform_, weak, name);
  for (std::size_t i = 0; i < options_.depth && options_.flush == Flush::kCpu; ++i) {
    endpoint_->post_receive({scratch_->slice(0, 0)});
  }
  endpoint_->connect(target.substr(sizeof offer), std::move(name));
}

fabric::Request Initiator::flush_message(std::span<const Piece> pieces) const {
  const fabric::LocalBuffer message = scratch_->slice(
      started_ % options_.depth * sizeof(FlushRequest), pieces.size() * sizeof(Range));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Range range{pieces[i].offset, pieces[i].from.length};
    std::memcpy(message.data + i * sizeof range, &range, sizeof range);
  }
  return {.opcode = fabric::Opcode::kSend, .local = message};
}

void Initiator::start(std::span<const Piece> pieces) {
  // A read of no bytes may never reach the bus, and so flush nothing.
  if (pieces.empty() || pieces.size() > kMaxPieces || pieces.back().from.length == 0 || room() == 0)
      [[unlikely]] {
    throw Error("a durable write needs 1 to {} pieces that are not empty, and room", kMaxPieces);
  }
  std::size_t count = 0;
  for (const Piece& piece : pieces) {
    batch_[count++] = {.opcode = fabric::Opcode::kWrite,
                       .local = piece.from,
                       .remote = remote_.at(piece.offset),
                       .signalled = false};
  }
  const Piece& last = pieces.back();
  const std::size_t tail = std::min<std::size_t>(last.from.length, 8);
  const fabric::Request read{.local = scratch_->slice(0, tail),
                             .remote = remote_.at(last.offset + last.from.length - tail)};
  if (options_.flush == Flush::kReadBatched) {
    batch_[count++] = read;
  } else if (options_.flush == Flush::kCpu) {
    batch_[count++] = flush_message(pieces);
  } else if (options_.flush == Flush::kRead) {
    read_behind(started_) = read;
    batch_[count - 1].id = 2 * started_ + kReadIsNext;
  }
  batch_[count - 1].signalled = true;
  endpoint_->post(std::span(batch_).first(count));
  ++started_;
}

std::uint64_t Initiator::poll() {
  const std::size_t count = endpoint_->poll(completions_);
  for (const fabric::Completion& completion : std::span(completions_).first(count)) {
    endpoint_->require_ok(completion);
    if (completion.id % 2 == kReadIsNext) {
      endpoint_->post(read_behind(completion.id / 2));
    } else {
      ++completed_;
    }
  }
  if (options_.flush != Flush::kCpu) return durable_ = completed_;

  const std::size_t answers = endpoint_->poll_receives(completions_);
  for (const fabric::Completion& answer : std::span(completions_).first(answers)) {
    // A failed write flushes the receives, and its own completion has the cause.
    if (answer.status == fabric::Status::kFlushed) {
      fabric::Completion cause;
      while (endpoint_->poll({&cause, 1}) > 0) endpoint_->require_ok(cause);
    }
    endpoint_->require_ok(answer);
    endpoint_->post_receive({scratch_->slice(0, 0)});
    ++answered_;
  }
  return durable_ = std::min(completed_, answered_);
}

void Initiator::wait(Deadline deadline) {
  Waiter(deadline, "a flush by", endpoint_->peer()).until([&] {
    return durable_ == started_ || poll() == started_;
  });
}

void Initiator::read(fabric::LocalBuffer into, std::uint64_t offset, Deadline deadline) {
  wait(deadline);
  endpoint_->execute({.local = into, .remote = remote_.at(offset)}, deadline);
}

}  // namespace hetbench::durable
