#include <hetbench/clock.hpp>

#include "tests/support/errors.hpp"

namespace hetbench {
namespace {

TEST(Waiter, NamesWhatItWaitedFor) {
  for (const Deadline deadline : {Deadline::after(0.01), Deadline::once_waiting(0.01)}) {
    EXPECT_ERROR(Waiter(deadline, "a reply from", "rank 3").until([] { return false; }), Timeout,
                 "timed out waiting for a reply from rank 3");
  }
}

TEST(Clock, AgreesWithTheSystemClock) {
  const Clock& clock = Clock::get();
  // Bracketed on both sides, so that being descheduled widens the bounds instead of breaking them.
  const double outer_start = monotonic_seconds();
  const Ticks start = clock.now();
  const double inner_start = monotonic_seconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const double inner = monotonic_seconds() - inner_start;
  const double measured = clock.seconds(clock.now() - start);
  const double outer = monotonic_seconds() - outer_start;
  EXPECT_GT(measured, inner * 0.995);
  EXPECT_LT(measured, outer * 1.005);
}

}  // namespace
}  // namespace hetbench
