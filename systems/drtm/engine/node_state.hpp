#pragma once

#include <atomic>
#include <chrono>
#include <cmath>

#include "systems/drtm/store/location_cache.hpp"
#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm {

/// What the workers of a node have in common.
struct NodeState {
  NodeState(fabric::Fabric& adapter, const txn::Schema& tables, Options resolved,
            Checksums checksums, pmem::Memory* memory)
      : fabric(adapter),
        schema(tables),
        options(std::move(resolved)),
        skew(std::llround(options.skew * 1e6)),
        allowance(options.separate_clocks ? static_cast<std::uint64_t>(options.skew_allowance * 1e6)
                                          : 0),
        store(adapter, tables, options, checksums, memory),
        locations(options.nodes > 1 ? options.location_cache : 0) {}

  [[nodiscard]] const txn::Procedure& procedure_of(const txn::Call& call) const {
    return schema.procedures[call.procedure];
  }
  /// Returns the time that leases are measured in, in microseconds. Only the real-time clock is
  /// kept in step across hosts. On one host it uses the monotonic clock, which never jumps.
  [[nodiscard]] std::uint64_t now() const {
    using std::chrono::microseconds;
    const auto since = options.separate_clocks
                           ? std::chrono::system_clock::now().time_since_epoch()
                           : std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<microseconds>(since).count() + skew;
  }
  /// A reader may rely on a lease while it is valid, and a writer may break it once it has expired.
  /// Between the two it has lapsed, and neither may, because their clocks can differ.
  [[nodiscard]] bool is_valid(std::uint64_t end, std::uint64_t time) const {
    return time + allowance < end;
  }
  [[nodiscard]] bool has_expired(std::uint64_t end, std::uint64_t time) const {
    return time > end + allowance;
  }
  [[nodiscard]] bool may_lease() const {
    return options.leases &&
           (!options.separate_clocks ||
            monotonic_seconds() < clocks_trusted_until.load(std::memory_order_relaxed));
  }

  fabric::Fabric& fabric;
  const txn::Schema& schema;
  const Options options;  ///< Its `locking` is never kAuto.
  const std::int64_t skew;
  std::uint64_t allowance;  ///< This and `skew` are in microseconds.
  std::atomic<double> clocks_trusted_until{0};
  Store store;
  LocationCache locations;
  pmem::Survives survives = pmem::Survives::kNothing;
};

}  // namespace hetbench::drtm
