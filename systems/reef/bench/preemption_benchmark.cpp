#include <algorithm>
#include <random>

#include "systems/reef/bench/benchmarks.hpp"
#include "systems/reef/bench/model_case.hpp"
#include "systems/reef/bench/serving.hpp"
#include "workloads/dnn/models.hpp"

namespace hetbench::reef {
namespace {

constexpr std::size_t kLeastPreemptions = 12;

Params alone_as_model(const Params& params) {
  return {{"model", params.text("model")}, {"test_data", "none"}, {"dimensions", "auto"}};
}

/// Best-effort clients that each run a request at a time, and a real-time one that does nothing.
class Contest {
 public:
  Contest(gpu::Device& device, const ServerOptions& options, const KnownModel& victim,
          const KnownModel& intruder, std::size_t clients, Deadline deadline)
      : deadline_(deadline),
        server_(device, options),
        intruder_(server_, intruder, Urgency::kRealTime, "real-time") {
    victims_.reserve(clients);
    for (std::size_t i = 0; i < clients; ++i)
      victims_.emplace_back(server_, victim, Urgency::kBestEffort, "best-effort");
  }
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;
  ~Contest() { server_.stop(); }

  /// The seconds until every victim has finished one request. `gap`, if any, gives the time
  /// between one intrusion and the next.
  double round(const std::function<double()>& gap) {
    const double start = monotonic_seconds();
    for (CheckingClient& victim : victims_) victim.submit();
    while (gap && !deadline_.expired()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(gap()));
      if (std::ranges::none_of(victims_, &CheckingClient::is_pending)) break;
      intruder_.submit();
      intruder_.collect(deadline_);
      ++intrusions_;
    }
    double end = start;
    for (CheckingClient& victim : victims_) end = std::max(end, victim.collect(deadline_).ended);
    return end - start;
  }

  [[nodiscard]] std::size_t intrusions() const { return intrusions_; }
  const Statistics& stop() { return server_.stop(); }
  [[nodiscard]] bool all_identical() const {
    return intruder_.all_identical() &&
           std::ranges::all_of(victims_, &CheckingClient::all_identical);
  }

 private:
  Deadline deadline_;
  Server server_;
  CheckingClient intruder_;
  std::vector<CheckingClient> victims_;
  std::size_t intrusions_ = 0;
};

class PreemptionFixture final : public Fixture {
 public:
  PreemptionFixture(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_device(rank, params)),
        intruder_(*device_, busy_line(1, 1, 0, 1), rank.deadline, false) {
    if (params.text("model") != "none") {
      victim_.emplace(*device_, ModelCase(alone_as_model(params)).plan, rank.deadline);
      for (const KernelFacts& kernel : victim_->served().kernels())
        longest_kernel_ = std::max(longest_kernel_, kernel.seconds);
      return;
    }
    // As often as a real kernel looks: a GPU's phases are shorter than a CPU's.
    const double phase = device_->properties().is_gpu() ? 4e-6 : 20e-6;
    const double rate = gpu::Timer(*device_, rank.deadline).ticks_per_second();
    const unsigned blocks = device_->properties().units *
                            device_->occupancy(gpu::Entries<Evictable<Busy>>::kernel()).resident;
    longest_kernel_ = params.number("kernel_time");
    victim_.emplace(*device_,
                    busy_line(params.count("kernels"), blocks,
                              static_cast<std::uint64_t>(longest_kernel_ * rate),
                              static_cast<std::uint64_t>(phase * rate)),
                    rank.deadline, false);
  }

  Outcome measure(const Params& params) override {
    const std::string& method = params.text("method");
    const Policy policy = method == "wait"    ? Policy::kWait
                          : method == "evict" ? Policy::kEvict
                                              : Policy::kResetOnly;
    const std::size_t clients = params.count("clients");
    Contest contest(*device_, place_server(rank_, *device_, params, policy), *victim_, intruder_,
                    clients, rank_.deadline);
    std::vector<double> quiet;
    for (const Deadline end = Deadline::after(params.number("warmup"));
         quiet.size() < 3 || !end.expired();)
      quiet.push_back(contest.round({}));
    std::ranges::sort(quiet);
    const double undisturbed = quiet[quiet.size() / 2];

    // Long enough for the longest kernel to get through, and at any point within a kernel alike.
    const double shortest_gap =
        std::max(1.2 * static_cast<double>(clients) * longest_kernel_, undisturbed / 32);
    std::mt19937_64 random(params.count("seed"));
    std::uniform_real_distribution<double> gaps(
        shortest_gap, shortest_gap + 2 * static_cast<double>(clients) * longest_kernel_);
    double added = 0;
    {
      const TimedPart timed(rank_);
      const Deadline end = Deadline::after(params.number("duration"));
      for (std::size_t rounds = 0; !end.expired() || (contest.intrusions() < kLeastPreemptions &&
                                                      rounds < 10 * kLeastPreemptions);
           ++rounds) {
        added += contest.round([&] { return gaps(random); }) - undisturbed;
      }
    }
    const Statistics& found = contest.stop();
    const auto count = static_cast<double>(found.preemption.count());
    if (!contest.all_identical()) return {.checks = {{"outputs_identical", false}}};
    if (count == 0)
      throw Unavailable(
          "the requests ended before they could be preempted; raise kernels or kernel_time");
    return {.metrics = {{"restore", (added - found.real_time_seconds) / count},
                        {"repeated_kernels", static_cast<double>(found.repeated_kernels) / count},
                        {"undisturbed", undisturbed}},
            .distributions = {{"preemption", found.preemption},
                              {"host_queue", found.host_queue},
                              {"running_kernels", found.running_kernels},
                              {"device_queue", found.device_queue}},
            .checks = {{"outputs_identical", true}}};
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  KnownModel intruder_;
  std::optional<KnownModel> victim_;
  double longest_kernel_ = 0;
};

std::optional<std::string> reconcile_preemption(Params& params) {
  if (params.text("model") == "none") return std::nullopt;
  params.erase("kernel_time");
  params.erase("kernels");
  return validate_model(alone_as_model(params));
}

Demand preemption_demand(const Params& params) {
  const double clients = params.number("clients");
  if (params.text("model") == "none") {
    return serving_demand(
        params, 0, (3 + 6 * clients) * params.number("kernels") * params.number("kernel_time"));
  }
  const std::uint64_t bytes = dnn::weight_bytes(params.text("model"));
  return serving_demand(params, 3 * bytes, (2 + clients) * static_cast<double>(bytes) / 1e8);
}

}  // namespace

Benchmark preemption_benchmark() {
  const auto time = [](const char* name, const char* help) {
    return Metric{name, Unit::kSeconds, Better::kLower, Combine::kDistribution, help};
  };
  const auto by = [](const char* parameter, const std::string& words, FigureKind kind) {
    return Figure{parameter, "Preemption by " + words, kind, "preemption_p50",
                  parameter, kind == FigureKind::kLine};
  };
  std::vector<std::string> models = dnn::builtin_models();
  models.insert(models.begin(), "none");
  return {
      .name = "gpu/preemption",
      .summary =
          "How long it takes to clear best-effort kernels off a device, and to restore them.",
      .needs = {kNeedsGpu},
      .parameters =
          with_compute_parameters({{.name = "method",
                                    .type = ParameterType::kChoice,
                                    .fallback = "wait,evict,reset",
                                    .words = {"wait", "evict", "reset"},
                                    .help = "wait lets every kernel pass; evict bounds the queue; "
                                            "reset also stops those that run"},
                                   {.name = "kernel_time",
                                    .type = ParameterType::kTime,
                                    .fallback = "100us",
                                    .min = 1e-6,
                                    .max = 1,
                                    .phase = Phase::kSetup,
                                    .help = "Of a kernel that fills the device and spins"},
                                   {.name = "kernels",
                                    .fallback = "64",
                                    .min = 2,
                                    .max = 1000,
                                    .phase = Phase::kSetup,
                                    .help = "Such kernels in one request"},
                                   {.name = "model",
                                    .type = ParameterType::kPath,
                                    .fallback = "none",
                                    .words = models,
                                    .phase = Phase::kSetup,
                                    .help = "A built-in or an ONNX file to run in their place"},
                                   queue_depth_parameter(),
                                   {.name = "clients",
                                    .fallback = "1",
                                    .min = 1,
                                    .max = 64,
                                    .help = "Best-effort ones, each with a stream"}}),
      .metrics = {time("preemption",
                       "From noticing a real-time request until the best-effort streams are idle"),
                  time("host_queue", "Its first part, until nothing more is launched"),
                  time("running_kernels",
                       "Its second, until the kernels that were running have left"),
                  time("device_queue", "Its last, until the queued ones have passed"),
                  {"restore", Unit::kSeconds, Better::kNeither, Combine::kMean,
                   "What one preemption adds to a round of requests, beside the real-time work; a "
                   "difference, so noisy"},
                  {"repeated_kernels", Unit::kOne, Better::kNeither, Combine::kMean,
                   "Launched again, for each preemption"},
                  {"undisturbed", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "A round of one request of each client, without preemption"}},
      .headline = {"preemption_p50", "preemption_p99", "host_queue_mean", "running_kernels_mean",
                   "device_queue_mean", "restore"},
      .checks = {identical_outputs_check()},
      .figures = {by("method", "method", FigureKind::kBar),
                  by("model", "model", FigureKind::kBar),
                  by("kernel_time", "kernel length", FigureKind::kLine),
                  by("queue_depth", "the device queue's capacity", FigureKind::kLine),
                  by("clients", "best-effort clients", FigureKind::kLine),
                  {"undisturbed", "Execution time by the device queue's capacity",
                   FigureKind::kLine, "undisturbed", "queue_depth"}},
      .reconcile = reconcile_preemption,
      .demand = preemption_demand,
      .set_up = set_up_with<PreemptionFixture>,
      .further_inputs = [](const Params& params) { return dnn::model_files(params.text("model")); },
  };
}

}  // namespace hetbench::reef
