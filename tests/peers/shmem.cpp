// Two ranks of OpenSHMEM. Prints the mean seconds of a put of 8 bytes with a signal, one way.
#include <shmem.h>

#include <iostream>

#include "tests/peers/ping_pong.hpp"

int main() {
  shmem_init();
  const int rank = shmem_my_pe();
  auto* const payload = static_cast<std::int64_t*>(shmem_calloc(2, sizeof(std::int64_t)));
  std::int64_t* const signal = payload + 1;
  // OpenSHMEM 1.4 has no shmem_put_signal, so a fence orders the two puts.
  const auto put = [&](std::int64_t epoch) {
    shmem_long_p(payload, epoch, 1 - rank);
    shmem_fence();
    shmem_long_p(signal, epoch, 1 - rank);
  };
  const auto await = [&](std::int64_t epoch) {
    shmem_long_wait_until(signal, SHMEM_CMP_GE, epoch);
    return *payload;
  };
  bool intact = true;
  const double seconds = peers::one_way_seconds(rank == 0, put, await, intact);
  if (rank == 0) std::cout << seconds << "\n" << std::flush;
  shmem_free(payload);
  shmem_finalize();
  return intact ? 0 : 1;
}
