#pragma once

#include <array>
#include <memory>
#include <vector>

#include <hetbench/parameter.hpp>
#include <hetbench/units.hpp>

#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {

inline constexpr param::CountOrWord kSignalEvery{
    .name = "signal_every",
    .fallback = "auto",
    .min = 1,
    .max = 16384,
    .help = "Requests for each completion; auto is half the depth, up to 64"};

/// This says which way a lane's requests go, seen from its own rank.
enum class Traffic { kOutgoing, kIncoming, kBoth };

/// This says how a case of rdma/bandwidth fills one queue pair.
struct LaneShape {
  explicit LaneShape(const Params& params);

  /// A lane takes one area as its source, and one as its sink.
  [[nodiscard]] std::size_t bytes() const { return 2 * area; }

  fabric::Opcode verb;
  std::size_t size;
  std::size_t batch;
  std::size_t window;        ///< This many are in flight: the depth, cut to whole batches.
  std::size_t signal_every;  ///< It is rounded up to whole batches.
  std::size_t inline_limit;
  std::size_t stride;  ///< Small payloads cycle through the lines of a page, as in perftest.
  std::size_t slots;
  std::size_t area;
};

/// A lane is a queue pair that is kept full of one kind of request.
class alignas(2 * kCacheLine) Lane {
 public:
  /// It takes shape.bytes() of the region, from `offset`.
  Lane(fabric::Fabric& fabric, const Payloads& payloads, const fabric::Region& region,
       std::size_t offset, const LaneShape& shape, std::uint64_t seed);

  [[nodiscard]] fabric::Endpoint& endpoint() const { return *endpoint_; }
  [[nodiscard]] fabric::RemoteRegion offer() const;
  void aim_at(const fabric::RemoteRegion& peer);

  /// Clears the sink, so that what is found there afterwards came in this pass.
  void begin_pass(Traffic traffic);
  enum class Aim { kKeepFull, kWindDown };
  /// Posts, polls and receives what it can, and returns whether anything happened. When it winds
  /// down, it works towards finished().
  bool step(Aim aim);
  [[nodiscard]] bool sent_all() const { return !sending_; }
  [[nodiscard]] bool finished() const { return !sending_ && !receiving_; }

  [[nodiscard]] std::uint64_t posted_in_pass() const { return posted_ - posted_before_pass_; }
  [[nodiscard]] std::uint64_t posted() const { return posted_; }
  /// Call it once both ends have finished.
  [[nodiscard]] bool is_intact(std::uint64_t peer_seed, std::uint64_t peer_posted) const;

 private:
  [[nodiscard]] fabric::LocalBuffer source(std::size_t slot) const;
  [[nodiscard]] fabric::LocalBuffer sink(std::size_t slot) const;
  enum class Signal { kIfDue, kAlways };
  void post_batch(Signal signal);
  bool step_sending(Aim aim);
  bool step_receiving();

  LaneShape shape_;
  const Payloads* payloads_;
  const fabric::Region* region_;
  std::size_t offset_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  std::vector<fabric::Request> ring_;
  std::size_t ring_position_ = 0;
  std::array<fabric::Completion, 32> completions_;
  std::array<fabric::Receive, 32> reposts_;
  std::uint64_t posted_ = 0;
  std::uint64_t posted_before_pass_ = 0;
  std::uint64_t received_ = 0;
  std::size_t unsignalled_ = 0;
  bool sending_ = false;
  bool announced_end_ = false;
  bool receiving_ = false;
  bool lengths_right_ = true;
};

}  // namespace hetbench::microbench
