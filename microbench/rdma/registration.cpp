#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Size kRegionSize{.name = "size",
                                  .fallback = "1MiB",
                                  .min = 8,
                                  .max = 1024 * kGiB,
                                  .help = "Bytes in the region"};
constexpr param::Flag kRegionOnHugePages{
    .name = "huge_pages",
    .fallback = "true",
    .help = "Ask for huge pages from 256KiB upwards; the record has what was granted"};

class RegistrationFixture final : public PayloadFixture {
 public:
  RegistrationFixture(Rank& rank, const Params& params)
      : PayloadFixture(rank, params, fabric::Fencing::kRequired) {}

  Outcome measure(const Params& params) override {
    const Payloads memory(
        rank_, device_.get(), *fabric_, params[kRegionSize],
        params[kRegionOnHugePages] ? fabric::PageSize::kHuge : fabric::PageSize::kBase);
    const auto loopback = fabric_->create_endpoint();
    loopback->connect(loopback->address(), "its own endpoint");
    Outcome outcome = TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      return cycle(memory, *loopback, pass);
    });
    outcome.details["pages"] = memory.kind();
    if (fabric_->identity().backend == "ofi" &&
        fabric_->identity().fidelity == Fidelity::kHardware) {
      outcome.notes.insert(
          "libfabric may cache registrations; FI_MR_CACHE_MAX_COUNT=0 times real ones.");
    }
    return outcome;
  }

 private:
  /// Registers the same touched pages over and over, reading their last word in between.
  Outcome cycle(const Payloads& memory, fabric::Endpoint& loopback, const Pass& pass) {
    const Clock clock = pass.clock;
    const std::uint64_t least_cycles = pass.timed ? 6 : 1;  // A median needs six samples.
    const std::size_t last_word = memory.visible().size() - 8;
    Histogram registering;
    Histogram first_access;
    Histogram deregistering;
    bool intact = true;
    for (std::uint64_t count = 0; count < least_cycles || !pass.is_over(); ++count) {
      fill_pattern(memory.visible().subspan(last_word), count);
      memory.push(last_word);
      const Ticks start = clock.now();
      const auto region = memory.expose();
      const Ticks registered = clock.now();
      loopback.execute({.opcode = fabric::Opcode::kRead,
                        .local = sink_->slice(0, 8),
                        .remote = region->remote().at(last_word)},
                       rank_.deadline);
      const Ticks accessed = clock.now();
      region->revoke();
      deregistering.record(clock.picoseconds(clock.now() - accessed));
      first_access.record(clock.picoseconds(accessed - registered));
      registering.record(clock.picoseconds(registered - start));
      intact &= holds_pattern(sink_->bytes(), count);
      if (fabric_->identity().adapter.empty()) {
        // shm would otherwise unmap this region during the next one's first access.
        loopback.reset();
        loopback.connect(loopback.address(), "its own endpoint");
      }
    }
    return {.distributions = {{"register", registering},
                              {"first_access", first_access},
                              {"deregister", deregistering}},
            .checks = {{"payload_intact", intact}},
            .operations = static_cast<double>(registering.count())};
  }

  std::unique_ptr<fabric::Region> sink_ = fabric_->allocate(8);
};

}  // namespace

Benchmark rdma_registration() {
  const auto time = [](const std::string& name, const std::string& help) {
    return Metric{name, Unit::kSeconds, Better::kLower, Combine::kDistribution, help};
  };
  return {
      .name = "rdma/registration",
      .summary = "The cost of registering memory, reaching it for the first time, and revoking it.",
      .needs = {kNeedsFabric, "On verbs, a locked-memory limit above the size"},
      .parameters = with_payload_parameters({kRegionSize, kRegionOnHugePages}),
      .metrics = {time("register", "Registering pages that are already in memory"),
                  time("first_access",
                       "The first 8-byte read, by loopback; shm maps the region then"),
                  time("deregister", "Revoking the region")},
      .headline = {"register_p50", "first_access_p50", "deregister_p50"},
      .checks = {{"payload_intact", "Each new key read the word that was written for it"}},
      .figures = {{"size", "Registration time by size", FigureKind::kLine, "register_p50", "size",
                   true},
                  {"first_access", "First access by region size", FigureKind::kLine,
                   "first_access_p50", "size", true}},
      .reconcile =
          [](Params& params) {
            reconcile_payloads(params);
            return std::nullopt;
          },
      .demand =
          [](const Params& params) {
            return Demand{.ranks = {{.role = "owner",
                                     .memory = params[kRegionSize] + endpoint_cost(params).memory}},
                          .extra_seconds = static_cast<double>(params[kRegionSize]) / 5e8 +
                                           7 * modelled_seconds(params, 8)};
          },
      .set_up = set_up_with<RegistrationFixture>,
  };
}

}  // namespace hetbench::microbench
