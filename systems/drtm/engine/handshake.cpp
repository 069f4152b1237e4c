#include "systems/drtm/engine/handshake.hpp"

#include <hetbench/units.hpp>

#include "systems/drtm/store/record.hpp"

namespace hetbench::drtm {
namespace {

/// Neighbours differ in one bit, so a read that tears between two of them gives one of the two.
constexpr std::uint64_t gray_code(std::uint64_t number) { return number ^ number >> 1; }

/// The adapter takes the state word and then reads the handshake word, as another node would. All
/// the while the CPU does the opposite, with a new number each time, until it sees the adapter's
/// lock. One trial thus tests every moment of the adapter's two steps, however long they take.
bool handshake_holds(fabric::Endpoint& endpoint, const fabric::Region& words, std::uint64_t trial,
                     double timeout) {
  auto& entry = *reinterpret_cast<Entry*>(words.data());
  const std::array<fabric::Request, 2> remote_side = {
      {{.opcode = fabric::Opcode::kCompareSwap,
        .local = words.slice(2 * kCacheLine, 8),
        .remote = words.remote().at(offsetof(Entry, state)),
        .operand = trial,
        .expected = trial - 1,
        .signalled = false},
       {.local = words.slice(3 * kCacheLine, 8),
        .remote = words.remote().at(offsetof(Entry, handshake)),
        .fence = true}}};
  std::atomic_ref(entry.handshake).store(gray_code(0));
  endpoint.post(remote_side);
  std::uint64_t unopposed = 0;  // The last number with which the CPU would have got the lock.
  bool has_seen_adapter = false;
  fabric::Completion done;
  Waiter(Deadline::after(timeout), "a completion from", "its own adapter").until([&] {
    if (!has_seen_adapter) {
      std::atomic_ref(entry.handshake).store(gray_code(unopposed + 1));
      has_seen_adapter = std::atomic_ref(entry.state).load() == trial;
      unopposed += has_seen_adapter ? 0 : 1;
    }
    return endpoint.poll({&done, 1}) > 0;
  });
  endpoint.require_ok(done);
  const std::uint64_t seen_by_adapter = *reinterpret_cast<Word*>(words.data() + 3 * kCacheLine);
  return seen_by_adapter == gray_code(unopposed) || seen_by_adapter == gray_code(unopposed + 1);
}

}  // namespace

void require_handshake_works(fabric::Fabric& fabric, double timeout) {
  constexpr std::uint64_t kLeastTrials = 8;
  constexpr std::uint64_t kMostTrials = 1000;
  const auto words = fabric.allocate(4 * kCacheLine);
  const auto endpoint = fabric.create_endpoint();
  endpoint->connect(endpoint->address(), "itself");
  const Deadline enough = Deadline::after(0.1);
  for (std::uint64_t trial = 1; trial <= kMostTrials; ++trial) {
    if (!handshake_holds(*endpoint, *words, trial, timeout)) {
      throw Unavailable(
          "on this adapter a read can pass the atomic before it, so the handshake is unsafe; use "
          "locking=loopback");
    }
    if (trial >= kLeastTrials && enough.expired()) return;
  }
}

}  // namespace hetbench::drtm
