#include "microbench/ddio/ring.hpp"

#include <algorithm>
#include <cstring>

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"

namespace hetbench::microbench {
namespace {

/// Notices land in this area before the slots. Only their immediate data has a meaning.
constexpr std::size_t kNoticeArea = 4096;
/// There are receives to spare, because a notice that finds none backs off for most of a
/// millisecond.
constexpr std::size_t kNoticesInFlight = 512;

std::uint64_t sum_of_lines(const std::byte* bytes, std::size_t length) {
  // The sums are independent, so that the additions do not wait for each other.
  std::array<std::uint64_t, kCacheLine / 8> sums{};
  for (std::size_t line = 0; line < length; line += kCacheLine) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < sums.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + line + 8 * i, 8);
      sums[i] += word;
    }
  }
  std::uint64_t total = 0;
  for (const std::uint64_t sum : sums) total += sum;
  return total;
}

}  // namespace

MessageRing::MessageRing(Rank& rank, fabric::Fabric& fabric, const Params& params)
    : rank_(rank),
      consumer_(params[kConsumer]),
      size_(params[kSlotSize]),
      slots_(params[kRingFootprint] / size_),
      // Several batches to a ring keep both ends busy.
      batch_(std::clamp<std::size_t>(std::min(64 * kKiB / size_, slots_ / 4), 1, 16)),
      payloads_(fabric.allocate(size_ + kVariants * kCacheLine, fabric::kNoRemoteAccess)),
      region_(fabric.allocate(kNoticeArea + (rank.index() == 0 ? 0 : slots_ * size_),
                              {.relaxed_ordering = true})),
      endpoint_(fabric.create_endpoint(
          {.receive_depth = std::min(kNoticesInFlight, fabric.capabilities().max_depth),
           .inline_limit = 0})),
      poster_(*endpoint_),
      requests_(batch_),
      copy_(size_) {
  fill_pattern(payloads_->bytes(), params[param::kSeed]);
  for (std::size_t variant = 0; variant < kVariants; ++variant) {
    sums_[variant] = sum_of_lines(payloads_->data() + variant * kCacheLine, size_);
  }
  for (std::size_t i = 0; i < endpoint_->options().receive_depth; ++i) {
    endpoint_->post_receive({region_->slice(0, 8)});
  }
  peer_ = connect_to_peer(rank, 1 - rank.index(), std::array{endpoint_.get()},
                          std::array{region_->remote()})
              .front();
}

std::size_t MessageRing::slot_of(std::uint64_t message) const {
  return kNoticeArea + message % slots_ * size_;
}

void MessageRing::post_batch() {
  for (fabric::Request& request : requests_) {
    request = {.opcode = fabric::Opcode::kWrite,
               .local = payloads_->slice(variant_of(written_) * kCacheLine, size_),
               .remote = peer_.at(slot_of(written_))};
    ++written_;
  }
  if (consumer_ != Consumer::kNone) {
    requests_.back().opcode = fabric::Opcode::kWriteImmediate;
    requests_.back().immediate = static_cast<std::uint32_t>(batch_);
  }
  poster_.post(requests_, rank_.deadline);
}

void MessageRing::tell_peer(std::uint64_t count) {
  fabric::Request notice{.opcode = fabric::Opcode::kWriteImmediate,
                         .local = payloads_->slice(0, 8),
                         .remote = peer_.at(0),
                         .immediate = static_cast<std::uint32_t>(count)};
  poster_.post(notice, rank_.deadline);
}

void MessageRing::listen() {
  poster_.progress();
  std::array<fabric::Completion, 16> notices;
  const std::size_t count = endpoint_->poll_receives(notices);
  for (const fabric::Completion& notice : std::span(notices).first(count)) {
    endpoint_->require_ok(notice);
    heard_ += notice.immediate;
    pass_ended_ |= notice.immediate == 0;
    endpoint_->post_receive({region_->slice(0, 8)});
  }
}

std::uint64_t MessageRing::produce(const Pass& pass) {
  // The warm-up makes a whole lap, so that the timed part finds the caches as any later lap would.
  const std::uint64_t least = pass.timed ? 1 : slots_;
  const std::uint64_t before = written_;
  Waiter waiter(rank_.deadline, "the consumer at", endpoint_->peer());
  // It keeps listening while it waits, or the consumer's notices could back up and stall both.
  const auto await = [&](std::size_t free_slots, std::size_t room) {
    if (consumer_ == Consumer::kNone) return;
    waiter.until([&] {
      listen();
      return written_ - heard_ + free_slots <= slots_ && endpoint_->room() >= room;
    });
  };
  while (!pass.is_over() || written_ - before < least) {
    await(batch_, batch_);
    post_batch();
  }
  await(0, 1);
  if (consumer_ != Consumer::kNone) tell_peer(0);
  await(slots_, 0);
  poster_.drain(rank_.deadline);
  return written_ - before;
}

void MessageRing::take(std::uint64_t message) {
  const std::byte* slot = region_->data() + slot_of(message);
  if (consumer_ == Consumer::kRead) {
    intact_ &= sum_of_lines(slot, size_) == sums_[variant_of(message)];
    return;
  }
  std::memcpy(copy_.data(), slot, size_);
  // Only the line that arrives last is checked, since checking more would add a read to the copy.
  const std::size_t tail = size_ - kCacheLine;
  intact_ &= std::memcmp(&copy_[tail], payloads_->data() + variant_of(message) * kCacheLine + tail,
                         kCacheLine) == 0;
}

void MessageRing::consume() {
  if (consumer_ == Consumer::kNone) return;
  Waiter waiter(rank_.deadline, "writes from", endpoint_->peer());
  for (pass_ended_ = false; !pass_ended_ || consumed_ < heard_;) {
    listen();
    if (consumed_ == heard_) {
      waiter.idle();
      continue;
    }
    waiter.progressed();
    for (std::size_t i = 0; i < batch_; ++i) take(consumed_++);
    tell_peer(batch_);
  }
  poster_.drain(rank_.deadline);
}

bool MessageRing::is_intact(std::uint64_t written) const {
  if (written < slots_ || (consumer_ != Consumer::kNone && consumed_ != written)) return false;
  for (std::uint64_t message = written - slots_; message < written; ++message) {
    if (std::memcmp(region_->data() + slot_of(message),
                    payloads_->data() + variant_of(message) * kCacheLine, size_) != 0) {
      return false;
    }
  }
  return intact_;
}

}  // namespace hetbench::microbench
