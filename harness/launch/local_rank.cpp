#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>

#include "harness/launch/connection.hpp"
#include "harness/launch/local_job.hpp"
#include "harness/launch/worker.hpp"

namespace hetbench::harness {
namespace {

class LocalGroup final : public Group {
 public:
  LocalGroup(std::size_t rank, std::size_t size, Connection& harness)
      : Group(rank, size), harness_(harness) {}

  std::vector<std::string> all_gather(std::string_view bytes) override {
    harness_.send(FrameKind::kGather, bytes);
    const std::optional<Frame> gathered = harness_.await();
    if (!gathered) throw Error("the harness is gone");
    return unpack_strings(gathered->payload);
  }

 private:
  Connection& harness_;
};

}  // namespace

int serve_as_local_rank(const Catalog& catalog, std::size_t rank, std::size_t ranks) {
  prctl(PR_SET_NAME, "hetbench");
  CoreWatch::notice_stops();
  // What a benchmark prints must reach the log even if the rank is killed.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Connection harness{FileDescriptor(kHarnessDescriptor)};
  LocalGroup group(rank, ranks, harness);
  Worker worker(catalog, group, [](const Report& report) {
    // Its own buffers, because the main thread may be waiting in a collective.
    Connection last_words{FileDescriptor(dup(kHarnessDescriptor))};
    last_words.send(FrameKind::kReport, encode(report));
    last_words.flush();
    _exit(1);
  });
  while (const std::optional<Frame> order = harness.await()) {
    harness.send(FrameKind::kReport, encode(worker.run(decode_order(order->payload))));
  }
  return 0;
}

}  // namespace hetbench::harness
