#pragma once

#include <array>

#include "systems/octopus/format.hpp"

namespace hetbench::octopus {

/// This says how long a client waits for a server, and what it does meanwhile.
class Patience {
 public:
  explicit Patience(const ClientOptions& options)
      : seconds_(options.timeout), while_waiting_(options.while_waiting) {}

  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(seconds_); }
  template <class Condition>
  void until(std::string_view what, std::string_view peer, const Condition& condition) const {
    for (Waiter waiter(deadline(), what, peer); !condition(); waiter.idle()) {
      if (while_waiting_) while_waiting_();
    }
  }

 private:
  double seconds_;
  std::function<void()> while_waiting_;
};

/// This is Octopus's client-active I/O with one server. The server has only told the client a
/// file's extents, and the client reads and writes them with one-sided requests. Those go in
/// batches, which finish in order.
class ClientActiveIo {
 public:
  enum class Direction : std::uint8_t { kWrite, kRead };

  ClientActiveIo(fabric::Fabric& fabric, const ClientOptions& options);

  /// Starts to move a range that lies within the file. The transfer is complete once finished() has
  /// reached the number that this returns.
  std::uint64_t start(Direction direction, const Inode& inode, std::uint64_t offset,
                      fabric::LocalBuffer buffer);
  void poll();
  [[nodiscard]] std::uint64_t finished() const { return writes_done_ + reads_done_; }
  [[nodiscard]] bool is_busy() const { return finished() < started(); }

  durable::Initiator initiator;

 private:
  [[nodiscard]] std::uint64_t started() const { return initiator.started() + reads_started_; }
  void await(std::uint64_t most_in_flight);
  void post(std::span<const durable::Piece> pieces);
  void post_reads(std::span<const durable::Piece> pieces);

  Patience patience_;
  std::size_t depth_;
  std::size_t max_piece_;
  Direction direction_ = Direction::kWrite;
  std::array<durable::Piece, durable::kMaxPieces> pieces_;
  std::array<fabric::Request, durable::kMaxPieces> reads_;
  std::array<fabric::Completion, 8> completions_;
  std::uint64_t writes_done_ = 0;
  std::uint64_t reads_started_ = 0;
  std::uint64_t reads_done_ = 0;
};

}  // namespace hetbench::octopus
