#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "hardware/counters/ethtool.hpp"

namespace hetbench {

/// The counters of pauses, congestion, retransmission and link errors that a rank's ports have.
class PortCounters {
 public:
  /// By port or interface, and name: "mlx5_0:1/packet_seq_err", "eth2/rx_prio3_pause".
  using Counts = std::map<std::string, std::uint64_t>;
  using InterfaceReader = std::function<Counts(const std::string& interface)>;

  /// `adapters` as a record names them: NAME:PORT:GID or a device's name, joined by '+'.
  explicit PortCounters(const std::string& adapters, const std::string& sysfs = "/sys",
                        InterfaceReader read_interface = interface_statistics);

  /// Since construction. One that was reset, has wrapped or was stuck at its ceiling is absent,
  /// because its rise is unknown. Waits until the kernel's cached values have expired.
  [[nodiscard]] Counts rises() const;

 private:
  struct File {
    std::string key;
    std::string path;
    std::uint64_t ceiling;
  };

  void add_port(const std::string& port, const std::string& directory);
  void add_interface(const std::string& sysfs, const std::string& name);
  [[nodiscard]] Counts read() const;

  InterfaceReader read_interface_;
  std::vector<File> files_;
  std::vector<std::string> interfaces_;
  std::uint64_t wait_milliseconds_ = 0;
  Counts start_;
};

}  // namespace hetbench
