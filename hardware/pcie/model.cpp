#include "hardware/pcie/model.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::pcie {
namespace {

// These are the bytes of framing and header in each kind of TLP.
constexpr double kRequestHeader = 24;
constexpr double kCompletionHeader = 20;

double packets(double bytes, unsigned most) { return std::ceil(bytes / most); }

/// Returns the symbol times from one Ack to the next, as the PCIe standard recommends them.
double acknowledgement_interval(Lanes lanes, unsigned max_payload) {
  const double small_packets = lanes.width <= 4 ? 1.4 : lanes.width <= 8 ? 2.5 : 3;
  const double large_packets = lanes.width <= 8 ? 1 : 2;
  const double factor = max_payload <= 256 ? small_packets : large_packets;
  const double internal_delay = lanes.speed < 5 ? 19 : lanes.speed < 8 ? 70 : 115;
  return std::floor((max_payload + 28) * factor / lanes.width + internal_delay);
}

}  // namespace

std::optional<Model> Model::of(Lanes lanes, unsigned max_payload, unsigned max_read_request) {
  if (lanes.speed >= 64) return std::nullopt;
  // Each interval has an acknowledgement and a flow-control update of 8 symbols each, and 4 symbols
  // in 1538 compensate for the clocks.
  const double upkeep = 2 * 8 / acknowledgement_interval(lanes, max_payload) + 4.0 / 1538;
  return Model(lanes.raw_bandwidth() * (1 - upkeep), max_payload, max_read_request);
}

double Model::write_bandwidth(std::size_t size) const {
  const auto bytes = static_cast<double>(size);
  return packet_bandwidth_ * bytes / (bytes + kRequestHeader * packets(bytes, max_payload_));
}

double Model::read_bandwidth(std::size_t size) const {
  const auto bytes = static_cast<double>(size);
  // Requests and completions go opposite ways, so the busier direction is the limit.
  const double up = kRequestHeader * packets(bytes, max_read_request_);
  const double down =
      bytes + kCompletionHeader * packets(bytes, std::min(max_payload_, max_read_request_));
  return packet_bandwidth_ * bytes / std::max(up, down);
}

}  // namespace hetbench::pcie
