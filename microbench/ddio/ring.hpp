#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

namespace hetbench::microbench::landing {

enum class Consumer { kNone, kRead, kCopy };
inline constexpr std::array<std::string_view, 3> kConsumerNames = {"none", "read", "copy"};

/// One end of a ring of messages in rank 1's memory, which rank 0 writes. If there is a consumer,
/// the last write of each batch tells it of the batch, and it hands the slots back when it is done
/// with them. So the writer leads by up to the footprint, as an adapter leads a slow receiver.
class Ring {
 public:
  /// Collective.
  Ring(Rank& rank, fabric::Fabric& fabric, const Params& params);

  /// At rank 0. Writes until `end` and until `least` messages are out, then waits until all are
  /// consumed. Returns how many it wrote.
  std::uint64_t produce(Deadline end, std::uint64_t least);
  /// At rank 1, beside each produce().
  void consume();

  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::uint64_t written() const { return written_; }
  /// At rank 1, given rank 0's written().
  [[nodiscard]] bool is_intact(std::uint64_t written) const;
  [[nodiscard]] const Pages& pages() const { return region_->pages(); }

 private:
  static constexpr std::size_t kVariants = 64;

  /// Which payload a message has. It differs between neighbours, and from one lap to the next.
  [[nodiscard]] std::size_t variant_of(std::uint64_t message) const {
    return (message / slots_ + message % slots_) % kVariants;
  }
  [[nodiscard]] std::size_t slot_of(std::uint64_t message) const;
  void post_batch();
  void take(std::uint64_t message);
  /// A count of 0 ends a run.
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
  std::uint64_t heard_ = 0;  ///< Messages that the peer has announced, or handed back.
  bool run_ended_ = false;
  bool intact_ = true;
};

}  // namespace hetbench::microbench::landing
