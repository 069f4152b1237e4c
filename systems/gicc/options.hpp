#pragma once

#include <array>
#include <functional>
#include <optional>

#include <hetbench/fabric.hpp>

namespace hetbench::gicc {

enum class Mode { kDirect, kLocked, kTriggered, kProxy, kHost, kMpi };
inline constexpr std::array<std::string_view, 6> kModeNames = {"direct", "locked", "triggered",
                                                               "proxy",  "host",   "mpi"};

constexpr bool is_resident(Mode mode) { return mode != Mode::kHost && mode != Mode::kMpi; }

/// What serves the queues of direct and locked.
enum class Adapter { kAuto, kMlx5, kSoftware };

/// What triggered may take of its adapter. The provider's own limits apply as well.
struct Budget {
  std::uint32_t window = 2;  ///< Epochs of each batch that are staged at once.
  std::size_t entries = 256;
  std::size_t counters = 2047;
  std::uint64_t counter_maximum = UINT64_MAX;
};

/// The same on all ranks, but for the fabric's adapter and the functions.
struct Options {
  Mode mode = Mode::kDirect;
  /// Lets the ranks of a host reach each other's windows with no fabric.
  bool mappings = true;
  Adapter adapter = Adapter::kAuto;
  std::uint32_t queue_depth = 256;  ///< Of send queues and the command ring: a power of two.
  Budget budget;
  double patience = 60;  ///< The seconds for which any one wait may last.

  unsigned device_share = 1;  ///< Kernels take only so small a part of the device: 2 is half.

  fabric::Options fabric;
  /// Optional, in place of fabric::open(). All ranks call it, or none.
  std::function<std::unique_ptr<fabric::Fabric>()> open_fabric;
  std::function<void()> on_service_start;  ///< On the thread that serves a resident kernel.

  /// Where epochs, signals and the indices of all queues start, so that tests can cross a wrap.
  std::uint64_t origin = 0;
  std::function<bool()> monitor_stalls;  ///< For tests: whether it is to stage nothing just now.
  /// For tests: the host device takes the routes of a GPU that has no adapter and no GPU-aware MPI.
  bool copy_like_a_gpu = false;
};

/// How this rank's data really travels.
struct Routing {
  std::vector<std::string> routes;
  std::optional<fabric::Identity> adapter;  ///< Of triggered, which opens no fabric.
  Fidelity fidelity = Fidelity::kHardware;  ///< The device and the fabric have their own.
  std::string note;
};

/// What triggered has taken of its adapter.
struct Usage {
  std::size_t peak_entries = 0;
  std::uint64_t counter_resets = 0;
};

}  // namespace hetbench::gicc
