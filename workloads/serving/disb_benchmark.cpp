#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "runtime/inference/model_case.hpp"
#include "runtime/serving/tracer.hpp"
#include "workloads/serving/disb_player.hpp"

namespace hetbench::serving {
namespace {

enum class ModelSize { kFull, kSmall };

constexpr param::Path kDisbWorkload{.name = "workload",
                                    .fallback = "a",
                                    .words = {"a", "b", "c", "d", "e"},
                                    .phase = Phase::kSetup,
                                    .help = "One of DISB's, or a workload file"};
/// Its words and its default come from the policies.
constexpr param::Choice<> kScheduler{
    .name = "scheduler",

    .help = "reset_only is reef without padding; the others are baselines"};
constexpr param::Choice<ModelSize> kModels{
    .name = "models",
    .fallback = "full",
    .words = {"full", "small"},
    .phase = Phase::kSetup,
    .help = "small puts a small built-in in the place of each large one"};
constexpr param::NumberOrWord kStretch{
    .name = "stretch",
    .fallback = "auto",
    .min = 1e-3,
    .max = 1e6,
    .words = {"auto", "paper"},
    .help =
        "Spreads the arrivals; auto keeps the real-time share of a slow device as it was on "
        "REEF's, and paper does so on a fast one too"};
constexpr param::Count kTracedLaunches{
    .name = "trace",
    .fallback = "0",
    .max = 100'000,
    .help = "Launches to record as a timeline, after the timed part"};
constexpr param::CountOrWord kUnits{
    .name = "units",
    .fallback = "auto",
    .min = 1,
    .max = 1024,
    .phase = Phase::kSetup,
    .help = "Virtual compute units of the host device; auto is one for each thread"};
constexpr param::TimeOrWord kDisbDuration{
    .name = "duration",
    .fallback = "auto",
    .min = 1e-3,
    .max = 86400,
    .help = "Length of the timed part, however far it is stretched; auto is the workload's time"};

inference::ModelSource model_of(const disb::Task& task, const Params& params) {
  return {.model =
              params[kModels] == ModelSize::kSmall ? disb::small_model_for(task.model) : task.model,
          .dimensions = task.dimensions.empty() ? "auto" : task.dimensions};
}

Table trace_table(const std::vector<TraceSpan>& spans) {
  Table table{{"track", "name", "kind", "start", "length"}};
  for (const TraceSpan& span : spans)
    table.rows.push_back({span.track, span.name, span.kind, span.start, span.length});
  return table;
}

class DisbFixture final : public Fixture {
 public:
  DisbFixture(Rank& rank, const Params& params, std::vector<Policy> policies)
      : rank_(rank),
        policies_(std::move(policies)),
        device_(open_device(rank, params)),
        workload_(disb::load_workload(params[kDisbWorkload])) {
    for (const disb::Task& task : workload_.tasks) {
      const inference::ModelSource which = model_of(task, params);
      if (!loaded_.contains(which))
        loaded_.try_emplace(which, *device_, inference::ModelCase(which).compiled, rank.deadline);
      models_.push_back(&loaded_.at(which));
      alone_.push_back(models_.back()->alone());
    }
  }

  Outcome measure(const Params& params) override {
    const Policy& policy = *std::ranges::find(policies_, params[kScheduler], &Policy::name);
    if (!policy.serves_best_effort) require_real_time_alone(policy);
    try {
      return play(policy, params);
    } catch (const LostRequest& lost) {
      return {.checks = {{"outputs_identical", false}},
              .notes = {fmt::format("A request gave no outputs: {}.", lost.what())}};
    }
  }

 private:
  Outcome play(const Policy& policy, const Params& params) {
    const ServerOptions options = place_server(rank_, *device_, params);
    const bool is_automatic = !params[kStretch];
    const double stretch = !is_automatic ? *params[kStretch]
                           : params.text(kStretch.name) == "paper"
                               ? disb::stretch_to_paper_share(workload_, alone_)
                               : disb::stretch_for(workload_, alone_);
    const disb::Schedule schedule(workload_, alone_, stretch, params[param::kSeed]);
    const double seconds =
        std::min(*params[kDisbDuration], has_trace() ? workload_.time * stretch : INFINITY);

    Outcome outcome{
        .metrics = {{"stretch", stretch},
                    {"rt_utilisation", disb::utilisation_of(workload_, alone_, stretch)}}};
    {
      DisbPlayer player(*device_, policy, options, workload_, models_, rank_.deadline);
      const auto tallies = TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
        if (pass.timed) return player.play(schedule, seconds);
        player.warm_up(pass.seconds);
        return std::vector<DisbPlayer::Tally>();
      });
      add_clients(outcome, tallies, seconds, params);
      add_scheduler(outcome, player.stop(), policy);
      outcome.checks["outputs_identical"] = player.all_identical();
    }
    if (params[kTracedLaunches] > 0)
      add_trace(outcome, policy, options, schedule, params[kTracedLaunches], seconds);
    if (has_trace() && seconds < workload_.time * stretch) {
      outcome.metrics["trace_share"] = seconds / (workload_.time * stretch);
      outcome.notes.insert(
          "Only the first `trace_share` of the traces was played; all takes a duration of their "
          "time by `stretch`.");
    }
    if (outcome.distributions.contains("rt_latency") &&
        outcome.distributions.at("rt_latency").count() == 0) {
      outcome.notes.insert("No real-time request arrived in this time; raise duration.");
    }
    if (stretch > 1 && is_automatic) {
      outcome.notes.insert(
          "This device is slower than REEF's, so arrivals are further apart by the factor "
          "`stretch`.");
    }
    if (params[kUnits] > params[param::kThreads] && !device_->properties().is_gpu()) {
      outcome.notes.insert(
          "With more units than threads, a free unit is no free core, and padding delays real-time "
          "work.");
    }
    return outcome;
  }

  void require_real_time_alone(const Policy& policy) const {
    if (std::ranges::none_of(workload_.tasks, &disb::Task::real_time)) {
      throw Unavailable("the workload has no real-time task; choose another scheduler");
    }
    for (const disb::Task& task : workload_.tasks) {
      for (const std::size_t before : task.predecessors) {
        if (!task.real_time || workload_.tasks[before].real_time) continue;
        throw Unavailable("{} follows {}, which {} would not run; choose another scheduler",
                          task.id, workload_.tasks[before].id, policy.name);
      }
    }
  }

  [[nodiscard]] bool has_trace() const {
    return std::ranges::count(workload_.tasks, disb::Load::kTrace, &disb::Task::load) > 0;
  }

  void add_clients(Outcome& outcome, const std::vector<DisbPlayer::Tally>& tallies, double seconds,
                   const Params& params) const {
    Table table{{"client", "class", "model", "completed", "dropped", "throughput", "alone",
                 "latency_mean", "latency_p50", "latency_p99"}};
    const auto cell = [](std::optional<double> value) { return value ? Value(*value) : Value(""); };
    std::map<std::string, double>& metrics = outcome.metrics;
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const auto& [latency, completed, dropped] = tallies[i];
      const disb::Task& task = workload_.tasks[i];
      const std::string prefix = task.real_time ? "rt_" : "be_";
      const double throughput = static_cast<double>(completed) / seconds;
      outcome.distributions[prefix + "latency"].merge(latency);
      for (const std::string& own : {prefix, std::string()}) {
        metrics[own + "throughput"] += throughput;
        metrics[own + "dropped"] += static_cast<double>(dropped);
      }
      table.rows.push_back({task.id, task.real_time ? "real_time" : "best_effort",
                            model_of(task, params).model, static_cast<std::int64_t>(completed),
                            static_cast<std::int64_t>(dropped), throughput, alone_[i],
                            cell(latency.mean()), cell(latency.quantile(0.5)),
                            cell(latency.quantile(0.99))});
    }
    outcome.tables["clients"] = std::move(table);
    constexpr double kFewRequests = 20;
    if (metrics["throughput"] * seconds < kFewRequests) {
      outcome.notes.insert(
          "Fewer than 20 requests ended in time, so the figures are coarse; raise duration, or set "
          "models=small.");
    }
  }

  void add_scheduler(Outcome& outcome, const Statistics& statistics, const Policy& policy) const {
    outcome.distributions["preemption"] = statistics.preemption;
    if (!policy.pads) return;
    if (device_->properties().units == 1) {
      outcome.notes.insert(fmt::format(
          "With one compute unit nothing can be padded, so {} ran without padding.", policy.name));
      return;
    }
    if (statistics.padded_launches == 0) {
      outcome.notes.insert(fmt::format(
          "Nothing was padded, so {} gained nothing from padding. That takes a real-time kernel "
          "that is long and leaves units free, and a shorter best-effort one.",
          policy.name));
    }
    outcome.distributions["choosing"] = statistics.choosing;
    outcome.metrics["padded_blocks"] = static_cast<double>(statistics.padded_blocks);
  }

  /// The timeline comes from a run of its own, since tracing slows every launch.
  void add_trace(Outcome& outcome, const Policy& policy, ServerOptions options,
                 const disb::Schedule& schedule, std::size_t launches, double seconds) const {
    Tracer tracer(*device_, launches, rank_.deadline);
    options.tracer = &tracer;
    {
      const auto wanted = static_cast<std::size_t>(
          3 * std::ranges::count(workload_.tasks, true, &disb::Task::real_time));
      DisbPlayer player(*device_, policy, options, workload_, models_, rank_.deadline);
      player.play(schedule, seconds, [&](std::size_t requests) {
        return tracer.is_full() || (wanted > 0 && requests >= wanted);
      });
      outcome.checks["outputs_identical"] &= player.all_identical();
    }
    outcome.tables["trace"] = trace_table(tracer.spans());
  }

  Rank& rank_;
  std::vector<Policy> policies_;
  std::unique_ptr<gpu::Device> device_;
  disb::Workload workload_;
  std::map<inference::ModelSource, KnownModel> loaded_;
  std::vector<const KnownModel*> models_;
  std::vector<double> alone_;
};

std::optional<std::string> reconcile_disb(Params& params) {
  const disb::Workload workload = disb::load_workload(params[kDisbWorkload]);
  if (!params[kDisbDuration]) params.set(kDisbDuration.name, canonical(workload.time));
  std::optional<std::string> remark;
  for (const disb::Task& task : workload.tasks) {
    if (auto obstacle = validate_model(model_of(task, params))) remark = std::move(obstacle);
  }
  return remark;
}

Demand disb_demand(const Params& params) {
  static std::map<std::pair<std::string, ModelSize>, std::uint64_t> known;
  const auto [entry, is_new] = known.try_emplace({params[kDisbWorkload], params[kModels]});
  if (is_new) {
    std::set<std::string> models;
    for (const disb::Task& task : disb::load_workload(params[kDisbWorkload]).tasks)
      models.insert(model_of(task, params).model);
    for (const std::string& model : models) entry->second += dnn::weight_bytes(model);
  }
  Demand demand = serving_demand(params, 3 * entry->second + 256 * kMiB, 0);
  // The set-up makes the weights and times each model, which on the host device is most of it.
  demand.setup_seconds = static_cast<double>(entry->second) / (names_gpu(params) ? 4e8 : 4e7);
  return demand;
}

Parameter scheduler_parameter(const std::vector<Policy>& policies) {
  if (policies.empty()) throw Error("DISB needs at least one policy");
  Parameter scheduler = kScheduler;
  scheduler.fallback = policies.front().name;
  for (const Policy& policy : policies) {
    if (std::ranges::count(policies, policy.name, &Policy::name) > 1)
      throw Error("two policies are called '{}'; give yours another name", policy.name);
    scheduler.words.push_back(policy.name);
  }
  return scheduler;
}

std::vector<std::string> models_of_workload(const Params& params) {
  std::set<std::string> models;
  const std::string& workload = params[kDisbWorkload];
  for (const disb::Task& task : disb::load_workload(workload).tasks) {
    // The path is relative if the workload's is, so that a run can be moved together with its
    // inputs.
    const bool relative = std::filesystem::path(workload).is_relative();
    models.insert(relative ? std::filesystem::absolute(task.model)
                                 .lexically_proximate(std::filesystem::current_path())
                                 .string()
                           : task.model);
  }
  std::vector<std::string> files;
  for (const std::string& model : models) {
    std::ranges::move(dnn::model_files(model), std::back_inserter(files));
  }
  return files;
}

}  // namespace

Benchmark disb_benchmark(std::vector<Policy> policies) {
  const auto time = [](const char* name, const char* help) {
    return Metric{name, Unit::kSeconds, Better::kLower, Combine::kDistribution, help};
  };
  const auto rate = [](const char* name, const char* help) {
    return Metric{name, Unit::kOpsPerSecond, Better::kHigher, Combine::kSum, help};
  };
  const auto count = [](const char* name, Better better, const char* help) {
    return Metric{name, Unit::kOne, better, Combine::kSum, help};
  };
  return {
      .name = "reef/disb",
      .summary = "Real-time and best-effort inference on one device, under REEF and its baselines.",
      .needs = {kNeedsGpu},
      .parameters =
          with_compute_parameters({kDisbWorkload, scheduler_parameter(policies), kModels, kStretch,
                                   kQueueDepth, kTracedLaunches, kUnits, kDisbDuration}),
      .metrics =
          {time("rt_latency", "Latency of real-time requests, from their planned arrival"),
           time("be_latency", "Latency of best-effort requests, from their planned arrival"),
           time("preemption",
                "From noticing a real-time request until best-effort work has left the device"),
           time("choosing",
                "Time to select the padding of one launch, with a reading of the clock"),
           rate("throughput", "Requests of all clients"),
           rate("rt_throughput", "Requests of the real-time clients"),
           rate("be_throughput", "Requests of the best-effort clients"),
           count("dropped", Better::kLower,
                 "Planned arrivals that were never sent, as their client was busy"),
           count("rt_dropped", Better::kLower, "Dropped arrivals of the real-time clients"),
           count("be_dropped", Better::kLower, "Dropped arrivals of the best-effort clients"),
           count("padded_blocks", Better::kNeither,
                 "Best-effort blocks that real-time launches carried"),
           count("stretch", Better::kNeither,
                 "The factor between the workload's times and those played"),
           count("trace_share", Better::kNeither,
                 "Share of a workload's traces that was played, unless all was"),
           count("rt_utilisation", Better::kNeither,
                 "Share of the device that the planned real-time arrivals take")},
      .headline = {"rt_latency_p50", "rt_latency_p99", "throughput", "preemption_p50", "dropped",
                   "stretch"},
      .checks = {identical_outputs_check()},
      .figures = {{"latency", "Real-time latency by scheduler", FigureKind::kBar, "rt_latency_mean",
                   "scheduler"},
                  {"throughput", "Throughput by scheduler", FigureKind::kBar, "throughput",
                   "scheduler"},
                  {"cdf", "Distribution of real-time latency", FigureKind::kCdf, "rt_latency",
                   "scheduler"},
                  {"queue_depth", "Throughput by the device queue's capacity", FigureKind::kLine,
                   "throughput", "queue_depth"},
                  {"trace", "Kernels around a real-time request", FigureKind::kTrace, "trace",
                   "scheduler"}},
      .reconcile = reconcile_disb,
      .demand = disb_demand,
      .set_up =
          [policies = std::move(policies)](Rank& rank, const Params& params) {
            return std::make_unique<DisbFixture>(rank, params, policies);
          },
      .further_inputs = models_of_workload,
  };
}

}  // namespace hetbench::serving
