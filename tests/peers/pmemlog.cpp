// Prints the 64-byte appends a second of libpmemlog, in a log as large as that of pmlog/append.
//   peer_pmemlog NEW_FILE
#include <libpmemlog.h>
#include <unistd.h>

#include <array>

#include <hetbench/clock.hpp>
#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

using namespace hetbench;

int main(int argc, char** argv) {
  PMEMlogpool* const pool = argc == 2 ? pmemlog_create(argv[1], 4 * kMiB, 0600) : nullptr;
  if (pool == nullptr) return 2;
  unlink(argv[1]);
  const std::array<char, 64> record{1};
  constexpr int kAppends = 500'000;
  double rate = 0;
  for (int round = 0; round < 2; ++round) {
    const double start = monotonic_seconds();
    for (int done = 0; done < kAppends;) {
      if (pmemlog_append(pool, record.data(), record.size()) == 0) {
        ++done;
      } else {
        pmemlog_rewind(pool);
      }
    }
    rate = kAppends / (monotonic_seconds() - start);
  }
  pmemlog_close(pool);
  fmt::print("{}\n", rate);
}
