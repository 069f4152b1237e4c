#pragma once

#include <chrono>
#include <cstdint>

/// What the peers of GICC share.
namespace peers {

inline constexpr std::int64_t kRounds = 500'000;

/// The mean seconds of `round(epoch)`, after a warm-up. Epochs count from 1.
template <class Round>
double seconds_for_each(Round round) {
  std::int64_t epoch = 0;
  while (epoch < kRounds / 10) round(++epoch);
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t done = 0; done < kRounds; ++done) round(++epoch);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kRounds;
}

/// The seconds one way, as gicc/put takes them: two ranks in turn put 8 bytes with a signal, and
/// wait for the other's. `await` returns the payload, and `intact` says if each was its epoch.
template <class Put, class Await>
double one_way_seconds(bool leads, Put put, Await await, bool& intact) {
  intact = true;
  const auto round_trip = [&](std::int64_t epoch) {
    if (leads) put(epoch);
    intact &= await(epoch) == epoch;
    if (!leads) put(epoch);
  };
  return seconds_for_each(round_trip) / 2;
}

}  // namespace peers
