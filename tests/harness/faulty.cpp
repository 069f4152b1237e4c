// The harness with one benchmark, whose rank 1 misbehaves as `fault` says.
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>

#include <hetbench/command_line.hpp>
#include <hetbench/rank.hpp>

using namespace hetbench;

namespace {

class FaultyFixture final : public Fixture {
 public:
  FaultyFixture(Rank& rank, const Params& params) : rank_(rank) {
    if (rank.index() == 1 && params.text("setup") == "skip")
      throw Unavailable("no widget; buy one");
    if (rank.index() == 1 && params.text("setup") == "throw") throw Error("bad set-up");
    rank.use_backend("widget", "real", Fidelity::kHardware);
    rank.use_backend("gadget", "imitated",
                     rank.index() == 1 ? Fidelity::kSoftware : Fidelity::kHardware);
  }

  Outcome measure(const Params& params) override {
    Outcome outcome{.metrics = {{"rate", 10.0 + static_cast<double>(rank_.index())}},
                    .checks = {{"right", true}}};
    if (rank_.index() == 1) misbehave(params.text("fault"), params.text("label"), outcome);
    if (rank_.index() == 1 && params.text("fault") == "leave") return outcome;
    // As in a ping-pong, where the harness cannot see whom a rank waits for.
    if (params.text("fault") == "strand") std::this_thread::sleep_for(std::chrono::hours(1));
    std::optional<TimedPart> timed;
    if (params.number("duration") > 0) timed.emplace(rank_);
    std::this_thread::sleep_for(std::chrono::duration<double>(params.number("duration")));
    rank_.group.barrier();
    return outcome;
  }

 private:
  void misbehave(const std::string& fault, const std::string& label, Outcome& outcome) const {
    std::printf("about to %s\n", fault.c_str());
    if (fault == "crash") std::abort();
    if (fault == "late") std::atexit([] { _exit(4); });
    if (fault == "exit") _exit(3);
    if (fault == "stop" || fault == "strand") std::raise(SIGSTOP);
    if (fault == "throw") throw Error("{}", label);
    if (fault == "wrong") outcome.checks["right"] = false;
    if (fault == "nan") outcome.metrics["rate"] = std::nan("");
    if (fault == "flaky" && access(label.c_str(), F_OK) == 0) throw Error("the file exists");
    if (fault == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
    while (fault == "spin" && !rank_.deadline.expired()) {
    }
    if (fault == "flood") {
      while (std::puts("noise noise noise noise") != EOF) {
      }
    }
    if (fault == "thread") {
      rank_.on_each_thread([](std::size_t thread) {
        if (thread == 1) throw Error("in a thread");
        std::this_thread::sleep_for(std::chrono::hours(1));
      });
    }
  }

  Rank& rank_;
};

Benchmark faulty() {
  return {
      .name = "test/faulty",
      .parameters =
          {{.name = "fault",
            .type = ParameterType::kChoice,
            .fallback = "none",
            .words = {"none", "late", "crash", "exit", "stop", "throw", "wrong", "nan", "flaky",
                      "hang", "flood", "thread", "strand", "spin", "leave"}},
           {.name = "setup",
            .type = ParameterType::kChoice,
            .fallback = "fine",
            .words = {"fine", "skip", "throw"},
            .phase = Phase::kSetup},
           {.name = "label", .type = ParameterType::kText, .fallback = "plain"},
           {.name = "input", .type = ParameterType::kPath, .fallback = "none", .words = {"none"}},
           {.name = "output", .type = ParameterType::kPath, .fallback = "none", .written = true},
           {.name = "point", .fallback = "1", .max = 1e9},
           {.name = "duration", .type = ParameterType::kTime, .fallback = "0", .max = 100},
           {.name = "warmup", .type = ParameterType::kTime, .fallback = "0"}},
      .metrics = {{"rate", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum}},
      .headline = {"rate"},
      .checks = {{"right"}},
      .demand = [](const Params& /*params*/) { return Demand{{{"first"}, {"second", 2, false}}}; },
      .set_up = set_up_with<FaultyFixture>,
  };
}

/// Stores its cases as the key-value driver does: without `store` for the first store, and without
/// the other store's parameter.
Benchmark with_rival() {
  Benchmark benchmark = faulty();
  benchmark.name = "rival/stores";
  benchmark.parameters.push_back(
      param::Choice<>{.name = "store", .fallback = "ours", .words = {"ours", "theirs"}});
  benchmark.parameters.push_back(param::Count{.name = "port", .fallback = "1", .max = 9});
  benchmark.reconcile = [](Params& params) {
    if (params.find("store") != nullptr && params.text("store") == "ours") {
      params.erase("store");
      params.erase("port");
    }
    return std::optional<std::string>();
  };
  return benchmark;
}

}  // namespace

int main(int argc, char** argv) {
  Catalog catalog;
  catalog.add(faulty());
  catalog.add(with_rival());
  return harness::run_command_line(argc, argv, catalog);
}
