#include "systems/octopus/client_active_io.hpp"

#include <algorithm>

namespace hetbench::octopus {

ClientActiveIo::ClientActiveIo(fabric::Fabric& fabric, const ClientOptions& options)
    : initiator(fabric, options.transfers),
      patience_(options),
      depth_(options.transfers.depth),
      max_piece_(fabric.capabilities().max_message) {}

std::uint64_t ClientActiveIo::start(Direction direction, const Inode& inode, std::uint64_t offset,
                                    fabric::LocalBuffer buffer) {
  if (direction != direction_) {
    // A write could overtake a read, and the two are counted from one completion queue.
    await(0);
    direction_ = direction;
  }
  std::size_t count = 0;
  for (const Extent* extent = inode.extents.data(); buffer.length > 0;) {
    const std::uint64_t bytes = extent->blocks * kBlock;
    if (offset >= bytes) {
      offset -= bytes;
      ++extent;
      continue;
    }
    const auto length = static_cast<std::uint32_t>(
        std::min<std::uint64_t>({buffer.length, bytes - offset, max_piece_}));
    pieces_[count++] = {{buffer.data, length, buffer.key}, extent->first * kBlock + offset};
    buffer.data += length;
    buffer.length -= length;
    offset += length;
    if (count < pieces_.size() && buffer.length > 0) continue;
    post(std::span(pieces_).first(count));
    count = 0;
  }
  return started();
}

void ClientActiveIo::await(std::uint64_t most_in_flight) {
  if (started() - finished() <= most_in_flight) return;
  patience_.until("a transfer with", initiator.endpoint().peer(), [&] {
    poll();
    return started() - finished() <= most_in_flight;
  });
}

void ClientActiveIo::post(std::span<const durable::Piece> pieces) {
  await(depth_ - 1);
  if (direction_ == Direction::kWrite) {
    initiator.start(pieces);
  } else {
    post_reads(pieces);
  }
}

void ClientActiveIo::post_reads(std::span<const durable::Piece> pieces) {
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    reads_[i] = {.local = pieces[i].from,
                 .remote = initiator.remote().at(pieces[i].offset),
                 .signalled = i + 1 == pieces.size()};
  }
  initiator.endpoint().post(std::span(reads_).first(pieces.size()));
  ++reads_started_;
}

void ClientActiveIo::poll() {
  if (direction_ == Direction::kWrite) {
    writes_done_ = initiator.poll();
    return;
  }
  const std::size_t count = initiator.endpoint().poll(completions_);
  for (const fabric::Completion& completion : std::span(completions_).first(count)) {
    initiator.endpoint().require_ok(completion);
  }
  reads_done_ += count;
}

}  // namespace hetbench::octopus
