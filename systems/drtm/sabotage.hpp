#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace hetbench::drtm {

class Store;
struct Slot;

/// Where tests pause, kill or mislead a worker, to show that their checks can fail. The tests
/// compile this library a second time, with HETBENCH_DRTM_SABOTAGE defined. In the product every
/// function here is empty or constant, and `hooks` does not exist.
namespace sabotage {

#if defined(HETBENCH_DRTM_SABOTAGE)
inline constexpr bool kEnabled = true;
#else
inline constexpr bool kEnabled = false;
#endif

/// The points that a worker reports reaching. The last two are in recovery.
enum class Step : std::uint8_t {
  kLockAheadLogged,
  kRemoteRowsLocked,
  kExecuted,
  kLocked,
  kMidValidation,
  kValidated,
  kLogged,
  kInstalledOne,
  kUnlockedLocally,
  kWrittenBack,
  kRetrying,
  kHtmCommitted,
  kRedoneOne,
  kResolvedOne,
};

/// Mistakes that look right, and that break serializability.
enum class Flaw : std::uint8_t {
  kNone,
  kVersionBeforeState,
  kInstallUnlocked,
  kCpuLocksOnAnyAdapter,
  kNoHandshakeWait,
  kNoPhantomProtection,
};

struct Hooks {
  Flaw flaw = Flaw::kNone;
  std::function<void(std::size_t node, std::size_t worker, Step)> at_step;
  /// Stands in for RTM. It runs the region, undoes its changes to the other two arguments if that
  /// returns false, and returns what htm::begin() would.
  std::function<unsigned(const std::function<bool()>& region, Store&, Slot&)> emulate_htm;
  /// Returns the microseconds by which a node's real-time clock has been stepped.
  std::function<std::int64_t(std::size_t node)> clock_step;
  std::string boot_id;  ///< Unless it is empty, it stands in for the kernel's.
  /// Unless it is 0, a worker that is made now checkpoints and asks for flushes after so many
  /// bytes.
  std::size_t checkpoint_interval = 0;
  bool skips_wait_for_leases = false;  ///< Recovery then does not wait for old leases to end.
};

/// The tests define this, and change it only while no worker is running.
extern Hooks hooks;

inline bool has([[maybe_unused]] Flaw flaw) {
  if constexpr (kEnabled) return hooks.flaw == flaw;
  return false;
}

inline std::size_t checkpoint_interval(std::size_t usual) {
  if constexpr (kEnabled) return hooks.checkpoint_interval != 0 ? hooks.checkpoint_interval : usual;
  return usual;
}

inline bool skips_wait_for_leases() {
  if constexpr (kEnabled) return hooks.skips_wait_for_leases;
  return false;
}

inline bool emulates_htm() {
  if constexpr (kEnabled) return hooks.emulate_htm != nullptr;
  return false;
}

}  // namespace sabotage
}  // namespace hetbench::drtm
