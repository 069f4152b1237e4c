#include <algorithm>
#include <random>

#include <hetbench/reef.hpp>

#include "core/median.hpp"
#include "hardware/gpu/timer.hpp"
#include "runtime/inference/model_case.hpp"
#include "runtime/inference/plan.hpp"
#include "runtime/serving/kernels/preemptible.hpp"
#include "systems/reef/bench/benchmarks.hpp"
#include "workloads/serving/checking_client.hpp"

namespace hetbench::reef {
namespace {

using serving::CheckingClient;
using serving::KnownModel;

enum class Method { kWait, kEvict, kReset };

constexpr param::Choice<Method> kMethod{.name = "method",
                                        .fallback = "wait,evict,reset",
                                        .words = {"wait", "evict", "reset"},
                                        .help =
                                            "wait lets every kernel pass; evict bounds the queue; "
                                            "reset also stops those that run"};
constexpr param::Time kKernelTime{.name = "kernel_time",
                                  .fallback = "100us",
                                  .min = 1e-6,
                                  .max = 1,
                                  .phase = Phase::kSetup,
                                  .help = "Length of a kernel that fills the device and spins"};
constexpr param::Count kBusyKernels{.name = "kernels",
                                    .fallback = "64",
                                    .min = 2,
                                    .max = 1000,
                                    .phase = Phase::kSetup,
                                    .help = "Such kernels in one request"};
constexpr param::Path kPreemptedModel{.name = "model",
                                      .fallback = "none",
                                      .words = {"none"},
                                      .phase = Phase::kSetup,
                                      .help = "A built-in or an ONNX file to run in their place"};
constexpr param::Count kClients{.name = "clients",
                                .fallback = "1",
                                .min = 1,
                                .max = 64,
                                .help = "Best-effort clients, each with a stream"};

constexpr std::size_t kLeastPreemptions = 12;
constexpr std::size_t kRoundsForEachQuietOne = 3;

serving::Policy policy_of(Method method) {
  return method == Method::kWait    ? wait_policy()
         : method == Method::kEvict ? evict_policy()
                                    : reset_only_policy();
}

/// Best-effort clients that each run a request at a time, and a real-time one that does nothing.
class Contest {
 public:
  Contest(gpu::Device& device, const serving::Policy& policy, const ServerOptions& options,
          const KnownModel& victim, const KnownModel& intruder, std::size_t clients,
          Deadline deadline)
      : deadline_(deadline),
        server_(device, policy, options),
        intruder_(server_, intruder, Urgency::kRealTime, "real-time") {
    victims_.reserve(clients);
    for (std::size_t i = 0; i < clients; ++i)
      victims_.emplace_back(server_, victim, Urgency::kBestEffort, "best-effort");
  }
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;
  ~Contest() { server_.stop(); }

  /// Returns the seconds until every victim has finished one request, and any intrusion has ended.
  /// `gap`, if any, gives the time between one intrusion and the next.
  double round(const std::function<double()>& gap) {
    const double start = monotonic_seconds();
    double end = start;
    for (CheckingClient& victim : victims_) victim.submit();
    while (gap && !deadline_.expired()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(gap()));
      if (std::ranges::none_of(victims_, &CheckingClient::is_pending)) break;
      intruder_.submit();
      // The caller subtracts all real-time work, so the round must include that which came last.
      end = intruder_.collect(deadline_).ended;
      ++intrusions_;
    }
    for (CheckingClient& victim : victims_) end = std::max(end, victim.collect(deadline_).ended);
    return end - start;
  }

  double median_quiet_round(const Pass& pass) {
    std::vector<double> rounds;
    while (rounds.size() < 3 || !pass.is_over()) rounds.push_back(round({}));
    return median(rounds);
  }

  [[nodiscard]] std::size_t intrusions() const { return intrusions_; }
  const serving::Statistics& stop() { return server_.stop(); }
  [[nodiscard]] bool all_identical() const {
    return intruder_.all_identical() &&
           std::ranges::all_of(victims_, &CheckingClient::all_identical);
  }

 private:
  Deadline deadline_;
  serving::Server server_;
  CheckingClient intruder_;
  std::vector<CheckingClient> victims_;
  std::size_t intrusions_ = 0;
};

class PreemptionFixture final : public Fixture {
 public:
  PreemptionFixture(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_device(rank, params)),
        intruder_(*device_, inference::busy_line(1, 1, 0, 1), rank.deadline, nullptr) {
    if (params[kPreemptedModel] != "none") {
      victim_.emplace(*device_, inference::ModelCase({params[kPreemptedModel]}).compiled,
                      rank.deadline);
      for (const serving::KernelFacts& kernel : victim_->served().kernels())
        longest_kernel_ = std::max(longest_kernel_, kernel.seconds);
      return;
    }
    // The busy kernel reads the flag as often as a real one, whose phases are shorter on a GPU.
    const double phase = device_->properties().is_gpu() ? 4e-6 : 20e-6;
    const double rate = gpu::Timer(*device_, rank.deadline).ticks_per_second();
    const unsigned blocks =
        device_->properties().units *
        device_->occupancy(gpu::Entries<serving::Preemptible<inference::Busy>>::kernel()).resident;
    longest_kernel_ = params[kKernelTime];
    victim_.emplace(*device_,
                    inference::busy_line(params[kBusyKernels], blocks,
                                         static_cast<std::uint64_t>(longest_kernel_ * rate),
                                         static_cast<std::uint64_t>(phase * rate)),
                    rank.deadline, nullptr);
  }

  Outcome measure(const Params& params) override {
    const std::size_t clients = params[kClients];
    Contest contest(*device_, policy_of(params[kMethod]),
                    serving::place_server(rank_, *device_, params), *victim_, intruder_, clients,
                    rank_.deadline);
    double after_warmup = 0;
    std::vector<double> quiet_rounds;
    std::size_t rounds = 0;
    double disturbed = 0;
    TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      if (!pass.timed) {
        after_warmup = contest.median_quiet_round(pass);
        return;
      }
      // A gap lets the longest kernel get through, and may end at any point within a kernel.
      const double longest = static_cast<double>(clients) * longest_kernel_;
      const double shortest_gap = std::max(1.2 * longest, after_warmup / 32);
      std::mt19937_64 random(params[param::kSeed]);
      std::uniform_real_distribution<double> gaps(shortest_gap, shortest_gap + 2 * longest);
      // A preemption may add only a thousandth of a round. The device's speed can change by more
      // after the warm-up, so the quiet rounds that it is held against are mixed in here.
      while (!pass.is_over() ||
             (contest.intrusions() < kLeastPreemptions && rounds < 10 * kLeastPreemptions)) {
        if (rounds++ % kRoundsForEachQuietOne == 0) quiet_rounds.push_back(contest.round({}));
        disturbed += contest.round([&] { return gaps(random); });
      }
      quiet_rounds.push_back(contest.round({}));
    });
    const serving::Statistics& found = contest.stop();
    const auto count = static_cast<double>(found.preemption.count());
    if (!contest.all_identical()) return {.checks = {{"outputs_identical", false}}};
    if (count == 0)
      throw Unavailable(
          "the requests ended before they could be preempted; raise kernels or kernel_time");
    const double undisturbed = median(quiet_rounds);
    const double added =
        disturbed - static_cast<double>(rounds) * undisturbed - found.real_time_seconds;
    std::set<std::string> notes;
    if (added <= 0) {
      notes.insert(
          "Where restore is 0, it was smaller than the noise between rounds; raise duration.");
    }
    return {.metrics = {{"restore", std::max(added, 0.0) / count},
                        {"repeated_kernels", static_cast<double>(found.repeated_kernels) / count},
                        {"undisturbed", undisturbed}},
            .distributions = {{"preemption", found.preemption},
                              {"host_queue", found.host_queue},
                              {"running_kernels", found.running_kernels},
                              {"device_queue", found.device_queue}},
            .checks = {{"outputs_identical", true}},
            .notes = std::move(notes)};
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  KnownModel intruder_;
  std::optional<KnownModel> victim_;
  double longest_kernel_ = 0;
};

std::optional<std::string> reconcile_preemption(Params& params) {
  if (params[kPreemptedModel] == "none") return std::nullopt;
  params.erase(kKernelTime.name);
  params.erase(kBusyKernels.name);
  return inference::validate_model({params[kPreemptedModel]});
}

Demand preemption_demand(const Params& params) {
  const auto clients = static_cast<double>(params[kClients]);
  if (params[kPreemptedModel] == "none") {
    return serving::serving_demand(
        params, 0,
        (3 + 6 * clients) * static_cast<double>(params[kBusyKernels]) * params[kKernelTime]);
  }
  const std::uint64_t bytes = dnn::weight_bytes(params[kPreemptedModel]);
  // Each client's requests are long on the host device, and next to nothing on a GPU.
  const double one_pass = static_cast<double>(bytes) / (names_gpu(params) ? 1e10 : 1e8);
  Demand demand = serving::serving_demand(params, 3 * bytes, (1 + clients) * one_pass);
  demand.setup_seconds = std::max(one_pass, static_cast<double>(bytes) / 5e8);
  return demand;
}

}  // namespace

Benchmark preemption_benchmark() {
  const auto time = [](const char* name, const char* help) {
    return Metric{name, Unit::kSeconds, Better::kLower, Combine::kDistribution, help};
  };
  const auto by = [](const char* parameter, const std::string& words, FigureKind kind) {
    return Figure{parameter, "Preemption time by " + words, kind, "preemption_p50",
                  parameter, kind == FigureKind::kLine};
  };

  return {
      .name = "gpu/preemption",
      .summary =
          "How long it takes to clear best-effort kernels off a device, and to restore them.",
      .needs = {kNeedsGpu},
      .parameters = with_compute_parameters({kMethod, kKernelTime, kBusyKernels,
                                             with_builtin_models(kPreemptedModel),
                                             serving::kQueueDepth, kClients}),
      .metrics = {time("preemption",
                       "From noticing a real-time request until the best-effort streams are idle"),
                  time("host_queue", "First part of a preemption, until nothing more is launched"),
                  time(
                      "running_kernels",
                      "Second part of a preemption, until the kernels that were running have left"),
                  time("device_queue",
                       "Last part of a preemption, until the queued kernels have passed"),
                  {"restore", Unit::kSeconds, Better::kNeither, Combine::kMean,
                   "What one preemption adds to a round of requests, beside the real-time work; a "
                   "difference, so noisy"},
                  {"repeated_kernels", Unit::kOne, Better::kNeither, Combine::kMean,
                   "Kernels launched again, for each preemption"},
                  {"undisturbed", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "A round of one request of each client, without preemption"}},
      .headline = {"preemption_p50", "preemption_p99", "host_queue_mean", "running_kernels_mean",
                   "device_queue_mean", "restore"},
      .checks = {serving::identical_outputs_check()},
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
      .further_inputs =
          [](const Params& params) { return dnn::model_files(params[kPreemptedModel]); },
  };
}

}  // namespace hetbench::reef
