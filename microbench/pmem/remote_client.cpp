#include "microbench/pmem/remote_client.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <hetbench/group.hpp>

#include "core/pattern.hpp"

namespace hetbench::microbench {
namespace {

constexpr std::uint64_t kLeastWrites = 6;  // A median needs this many.

/// The buffers are a line for the results of atomics, a line for a call's offset, and the source.
constexpr std::size_t kSourceStart = 2 * kCacheLine;

}  // namespace

void LaneResult::merge(const LaneResult& other) {
  writes += other.writes;
  latency.merge(other.latency);
  round_trips += other.round_trips;
  wire_bytes += other.wire_bytes;
  replies_match &= other.replies_match;
}

RemoteClient::RemoteClient(fabric::Fabric& fabric, const RemoteSettings& settings, std::size_t lane)
    : settings_(settings),
      lane_(lane),
      buffers_(fabric.allocate(kSourceStart + kSourceSlack + settings.layout.length,
                               fabric::kNoRemoteAccess)),
      source_(buffers_->bytes().subspan(kSourceStart, kSourceSlack + settings.layout.length)),
      calls_(fabric, settings.rpc_options()) {
  if (settings.two_sided) return;
  initiator_.emplace(
      fabric, durable::InitiatorOptions{
                  .flush = settings.flush, .allow_not_durable = true, .depth = settings.depth});
  if (settings.atomics == Atomics::kNone) return;
  if (fabric.capabilities().atomicity == fabric::Atomicity::kNone) {
    throw Unavailable("this fabric has no atomics; set side=two, or use another");
  }
  atomics_ = fabric.create_endpoint({.send_depth = settings.depth});
}

std::string RemoteClient::address() const {
  return pack_strings(std::array{calls_.address(), initiator_ ? initiator_->address() : "",
                                 atomics_ ? atomics_->address() : ""});
}

void RemoteClient::connect(const std::string& server, const std::string& name) {
  const std::vector<std::string> theirs = unpack_strings(server);
  calls_.connect(theirs.at(0), name);
  if (initiator_) initiator_->connect(theirs.at(1), name);
  if (!atomics_) return;
  atomics_->connect(theirs.at(2), name);
  std::memcpy(&words_, theirs.at(3).data(), std::min(sizeof words_, theirs[3].size()));
}

void RemoteClient::fill_source(std::uint64_t seed) { fill_pattern(source_, seed); }

void RemoteClient::start_call(std::size_t offset) {
  // The offset borrows the bytes before the window, which spares a second copy of the data.
  const std::uint64_t header = offset;
  std::byte* const request = source_.data() + window_for(offset) - sizeof header;
  std::uint64_t borrowed = 0;
  std::memcpy(&borrowed, request, sizeof header);
  std::memcpy(request, &header, sizeof header);
  calls_.start(kWriteCall, {request, sizeof header + settings_.layout.length}, header);
  std::memcpy(request, &borrowed, sizeof header);
}

void RemoteClient::start_one_sided(std::size_t offset, std::uint64_t number) {
  if (atomics_) {
    const std::uint64_t visits = number / settings_.words;
    const bool swap = settings_.compare_swap;
    atomics_->post({.opcode = swap ? fabric::Opcode::kCompareSwap : fabric::Opcode::kFetchAdd,
                    .local = buffers_->slice(0, 8),
                    .remote = {words_.address + settings_.word_offset(lane_, number), words_.key},
                    .operand = swap ? visits + 1 : 1,
                    .expected = visits});
  }
  const durable::Piece piece{
      buffers_->slice(kSourceStart + window_for(offset), settings_.layout.length), offset};
  initiator_->start({&piece, 1});
}

std::uint64_t RemoteClient::poll(LaneResult& result) {
  if (!initiator_) {
    return answered_ += calls_.poll([&](const rpc::Reply& reply) {
      if (reply.failed) {
        throw Error("{} refused a write: {}", calls_.endpoint().peer(),
                    std::string_view(reinterpret_cast<const char*>(reply.payload.data()),
                                     reply.payload.size()));
      }
      result.replies_match &=
          std::ranges::equal(reply.payload, std::as_bytes(std::span(&reply.tag, 1)));
    });
  }
  const std::uint64_t written = initiator_->poll() - earlier_writes_;
  if (!atomics_) return written;
  std::array<fabric::Completion, 8> completions;
  for (const fabric::Completion& completion :
       std::span(completions).first(atomics_->poll(completions))) {
    atomics_->require_ok(completion);
    ++answered_;
  }
  return std::min(written, answered_);
}

fabric::Counters RemoteClient::counters() const {
  fabric::Counters all =
      initiator_ ? initiator_->endpoint().counters() : calls_.endpoint().counters();
  if (!atomics_) return all;
  all.round_trips += atomics_->counters().round_trips;
  all.bytes_in += atomics_->counters().bytes_in;
  return all;
}

LaneResult RemoteClient::write_until(Walk walk, Ticks end, Deadline deadline) {
  const Clock clock = Clock::get();
  const fabric::Counters before = counters();
  Waiter waiter(deadline, "a write to", calls_.endpoint().peer());
  std::vector<Ticks> started(std::bit_ceil(settings_.depth));
  const std::size_t mask = started.size() - 1;
  earlier_writes_ = initiator_ ? initiator_->started() : 0;
  answered_ = 0;
  LaneResult result;
  std::uint64_t issued = 0;
  Ticks now = clock.now();
  const auto wants_more = [&] { return now < end || issued < kLeastWrites; };
  do {
    for (; issued - result.writes < settings_.depth && wants_more(); ++issued) {
      started[issued & mask] = now;
      if (initiator_) {
        start_one_sided(walk.next(), issued);
      } else {
        start_call(walk.next());
      }
    }
    if (!initiator_) calls_.flush(deadline);
    std::uint64_t complete = 0;
    waiter.until([&] {
      complete = poll(result);
      return complete > result.writes;
    });
    now = clock.now();
    for (; result.writes < complete; ++result.writes) {
      result.latency.record(clock.picoseconds(now - started[result.writes & mask]));
    }
  } while (wants_more() || result.writes < issued);
  const fabric::Counters used = counters() - before;
  result.round_trips = used.round_trips;
  result.wire_bytes = used.bytes_out + used.bytes_in;
  result.finished_at = now;
  return result;
}

}  // namespace hetbench::microbench
