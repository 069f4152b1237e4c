// Two ranks of MPI. Prints the mean seconds of a barrier, or of a one-sided put of 8 bytes with a
// signal, one way.
//   peer_mpi put|barrier
#include <mpi.h>

#include <atomic>
#include <iostream>
#include <string_view>

#include "tests/peers/ping_pong.hpp"

namespace {

/// MPI has no put with a signal, so a flush orders the two puts.
double put_with_signal(int rank, bool& intact) {
  enum Word { kPayload, kSignal, kWords };
  std::int64_t* words = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(kWords * sizeof(std::int64_t), sizeof(std::int64_t), MPI_INFO_NULL,
                   MPI_COMM_WORLD, static_cast<void*>(&words), &window);
  words[kPayload] = words[kSignal] = 0;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  MPI_Win_sync(window);
  MPI_Barrier(MPI_COMM_WORLD);
  const auto put = [&](std::int64_t epoch) {
    for (const Word word : {kPayload, kSignal}) {
      MPI_Put(&epoch, 1, MPI_INT64_T, 1 - rank, word, 1, MPI_INT64_T, window);
      MPI_Win_flush(1 - rank, window);
    }
  };
  const auto await = [&](std::int64_t epoch) {
    while (std::atomic_ref(words[kSignal]).load() < epoch) MPI_Win_sync(window);
    return words[kPayload];
  };
  const double seconds = peers::one_way_seconds(rank == 0, put, await, intact);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return seconds;
}

}  // namespace

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  bool intact = true;
  const double seconds =
      count > 1 && std::string_view(words[1]) == "barrier"
          ? peers::seconds_for_each([](std::int64_t /*epoch*/) { MPI_Barrier(MPI_COMM_WORLD); })
          : put_with_signal(rank, intact);
  if (rank == 0) std::cout << seconds << "\n";
  MPI_Finalize();
  return intact ? 0 : 1;
}
