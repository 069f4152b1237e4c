#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

#include "microbench/ddio/parameters.hpp"

namespace hetbench::microbench {

/// This is one end of a ring of messages in rank 1's memory, which rank 0 writes. If there is a
/// consumer, the last write of each batch tells it of the batch, and it hands the slots back when
/// it is done with them. So the writer leads by up to the footprint, as an adapter leads a slow
/// receiver.
class MessageRing {
 public:
  /// Both ranks must construct it together.
  MessageRing(Rank& rank, fabric::Fabric& fabric, const Params& params);

  /// Rank 0 calls this. It writes until the pass is over, waits until all messages are consumed,
  /// and returns how many it wrote.
  std::uint64_t produce(const Pass& pass);
  /// Rank 1 calls this once for each produce().
  void consume();

  [[nodiscard]] std::uint64_t written() const { return written_; }
  /// Rank 1 calls this with rank 0's written().
  [[nodiscard]] bool is_intact(std::uint64_t written) const;
  [[nodiscard]] const Pages& pages() const { return region_->pages(); }

 private:
  static constexpr std::size_t kVariants = 64;

  /// Returns which payload a message has. That differs between neighbours, and from one lap to the
  /// next.
  [[nodiscard]] std::size_t variant_of(std::uint64_t message) const {
    return (message / slots_ + message % slots_) % kVariants;
  }
  [[nodiscard]] std::size_t slot_of(std::uint64_t message) const;
  void post_batch();
  void take(std::uint64_t message);
  /// A count of 0 ends a pass.
  void tell_peer(std::uint64_t count);
  void listen();

  Rank& rank_;
  Consumer consumer_;
  std::size_t size_;
  std::size_t slots_;
  std::size_t batch_;
  std::unique_ptr<fabric::Region> payloads_;  ///< Variant v starts at line v.
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::Poster poster_;
  fabric::RemoteRegion peer_;
  std::vector<fabric::Request> requests_;
  std::array<std::uint64_t, kVariants> sums_{};
  std::vector<std::byte> copy_;
  std::uint64_t written_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t heard_ = 0;  ///< The peer has announced, or handed back, this many messages.
  bool pass_ended_ = false;
  bool intact_ = true;
};

}  // namespace hetbench::microbench
