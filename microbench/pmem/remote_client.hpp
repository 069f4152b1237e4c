#pragma once

#include <memory>
#include <optional>
#include <string>

#include <hetbench/durable.hpp>
#include <hetbench/histogram.hpp>
#include <hetbench/rpc.hpp>

#include "microbench/pmem/remote_settings.hpp"

namespace hetbench::microbench {

/// This is what one or more lanes did in one pass.
struct LaneResult {
  void merge(const LaneResult& other);

  std::uint64_t writes = 0;
  Histogram latency;
  std::uint64_t round_trips = 0;
  std::uint64_t wire_bytes = 0;
  Ticks finished_at = 0;
  bool replies_match = true;
};

/// This is the state of one client thread for one case.
class alignas(2 * kCacheLine) RemoteClient {
 public:
  RemoteClient(fabric::Fabric& fabric, const RemoteSettings& settings, std::size_t lane);

  [[nodiscard]] std::string address() const;
  void connect(const std::string& server, const std::string& name);

  void fill_source(std::uint64_t seed);
  /// Keeps `depth` writes in flight until `end`. The words of atomics must start at zero.
  LaneResult write_until(Walk walk, Ticks end, Deadline deadline);
  /// Lets an active server stop.
  void say_done(Deadline deadline) { calls_.call(kDoneCall, {}, deadline); }

 private:
  void start_call(std::size_t offset);
  void start_one_sided(std::size_t offset, std::uint64_t number);
  /// Returns the number of this pass's writes that are complete, each with its atomic.
  std::uint64_t poll(LaneResult& result);
  [[nodiscard]] fabric::Counters counters() const;

  const RemoteSettings& settings_;
  std::size_t lane_;
  std::unique_ptr<fabric::Region> buffers_;
  std::span<std::byte> source_;
  rpc::Client calls_;
  std::optional<durable::Initiator> initiator_;
  std::unique_ptr<fabric::Endpoint> atomics_;
  fabric::RemoteAddress words_;
  std::uint64_t earlier_writes_ = 0;
  std::uint64_t answered_ = 0;  ///< This many calls, or atomics, have been answered.
};

}  // namespace hetbench::microbench
