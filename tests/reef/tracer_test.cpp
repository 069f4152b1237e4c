#include "runtime/serving/tracer.hpp"

#include <gtest/gtest.h>

namespace hetbench::serving {
namespace {

TEST(Tracer, AClientsKernelsNeverOverlapWhenOneIsPaddedOnAnotherStream) {
  const auto device = gpu::open_host();
  const auto own = device->create_stream();
  const auto real_time = device->create_stream();
  const Deadline deadline = Deadline::after(60);
  // As if the thread had lost its core while the tracer took its origin.
  const double too_early = monotonic_seconds() - 1;
  Tracer tracer(*device, 2, deadline);
  tracer.launched(*own, too_early, {"background", "first", "best_effort"});
  own->wait(deadline);
  tracer.launched(*real_time, too_early, {"camera", "padded", "real_time"});
  tracer.padded({"background", "second", "padding"});
  real_time->wait(deadline);

  std::vector<TraceSpan> spans = tracer.spans();
  std::erase_if(spans, [](const TraceSpan& span) { return span.track != "background"; });
  ASSERT_EQ(spans.size(), 2U);
  EXPECT_LE(spans[0].start + spans[0].length, spans[1].start + 1e-12);
}

}  // namespace
}  // namespace hetbench::serving
