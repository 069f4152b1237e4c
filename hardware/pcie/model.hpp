#pragma once

#include <cstddef>
#include <optional>

#include "hardware/pcie/link.hpp"

namespace hetbench::pcie {

/// Models the most that a link can carry, in bytes per second, with 64-bit addresses and no ECRC.
class Model {
 public:
  /// Returns nothing from 64 GT/s on, where packets travel in flits and these costs do not apply.
  static std::optional<Model> of(Lanes lanes, unsigned max_payload, unsigned max_read_request);

  /// Returns the bandwidth that Acks, flow control and clock compensation leave for TLPs.
  [[nodiscard]] double packet_bandwidth() const { return packet_bandwidth_; }
  /// These return the payload's bandwidth when the device writes or reads host memory `size` bytes
  /// at a time.
  [[nodiscard]] double write_bandwidth(std::size_t size) const;
  [[nodiscard]] double read_bandwidth(std::size_t size) const;

 private:
  Model(double packet_bandwidth, unsigned max_payload, unsigned max_read_request)
      : packet_bandwidth_(packet_bandwidth),
        max_payload_(max_payload),
        max_read_request_(max_read_request) {}

  double packet_bandwidth_;
  unsigned max_payload_;
  unsigned max_read_request_;
};

}  // namespace hetbench::pcie
