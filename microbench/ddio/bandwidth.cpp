#include <optional>

#include "microbench/ddio/benchmarks.hpp"
#include "microbench/ddio/findings.hpp"
#include "microbench/ddio/ring.hpp"
#include "microbench/rdma/pairs.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

class RingFixture final : public Fixture {
 public:
  RingFixture(Rank& rank, const Params& params) : rank_(rank), fabric_(open_fabric(rank, params)) {
    if (!is_initiator(rank)) ddio_.emplace(rank, params, *fabric_);
    if (fabric_->identity().fidelity != Fidelity::kHardware) {
      rank.conditions.notes.insert(
          "On a software fabric the CPU copies the data, so its figures say nothing of DDIO.");
    }
  }

  Outcome measure(const Params& params) override {
    MessageRing ring(rank_, *fabric_, params);
    TimedWindow window(rank_, params);
    const std::uint64_t messages = window.on_this_thread([&](const Pass& pass) {
      if (is_initiator(rank_)) return ring.produce(pass);
      ring.consume();
      return std::uint64_t{0};
    });
    const std::uint64_t written = rank_.group.all_gather_values(ring.written()).front();
    Outcome outcome;
    if (is_initiator(rank_)) {
      window.report_rate(outcome, "bandwidth", static_cast<double>(messages * params[kSlotSize]));
    } else {
      outcome.checks["payload_intact"] = ring.is_intact(written);
      outcome.details["pages"] = ring.pages().page_kind();
      ddio_->add_details(outcome);
    }
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioSetting> ddio_;
};

std::optional<std::string> reconcile_ring(Params& params) {
  validate_fabric_parameters(params);
  const std::size_t size = round_up(params[kSlotSize], kCacheLine);
  if (size > params[kRingFootprint]) throw InputError("size exceeds footprint");
  if (size == params[kSlotSize]) return std::nullopt;
  params.set(kSlotSize.name, static_cast<std::int64_t>(size));
  return "the size is rounded up to whole lines; pcie/granularity measures partial ones";
}

Demand ring_demand(const Params& params) {
  const std::size_t footprint = params[kRingFootprint];
  const std::size_t size = params[kSlotSize];
  const std::uint64_t each = 2 * size + kMiB + bytes_per_endpoint(params);
  // The first lap has round trips to wait for.
  const double lap = static_cast<double>(footprint) / 1e9 + static_cast<double>(footprint) /
                                                                static_cast<double>(size) / 32 *
                                                                modelled_seconds(params, 32 * size);
  return {.ranks = {{.role = "initiator", .memory = each},
                    {.role = "target",
                     .busy = params[kConsumer] != Consumer::kNone || names_ofi(params),
                     .memory = each + footprint}},
          .extra_seconds = 2 * lap};
}

}  // namespace

Benchmark ddio_bandwidth() {
  return {
      .name = "ddio/bandwidth",
      .summary = "The bandwidth of writes into a ring, with or without a CPU that consumes them.",
      .needs = {kNeedsFabric},
      .parameters =
          with_ddio_parameters(with_fabric_parameters({kConsumer, kRingFootprint, kSlotSize})),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Payload bytes written and consumed"}},
      .headline = {"bandwidth"},
      .checks = {{"payload_intact",
                  "The consumer found each message, and the ring ends with the last lap"}},
      .figures = {{"footprint", "Write bandwidth by footprint", FigureKind::kLine, "bandwidth",
                   "footprint"},
                  {"consumer", "Write bandwidth by consumer", FigureKind::kBar, "bandwidth",
                   "consumer"}},
      .reconcile = reconcile_ring,
      .demand = ring_demand,
      .set_up = set_up_with<RingFixture>,
      .findings = ring_findings,
  };
}

}  // namespace hetbench::microbench
