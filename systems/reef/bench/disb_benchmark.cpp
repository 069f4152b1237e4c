#include <algorithm>

#include "core/names.hpp"
#include "systems/reef/bench/benchmarks.hpp"
#include "systems/reef/bench/disb_player.hpp"
#include "systems/reef/bench/model_case.hpp"
#include "workloads/dnn/models.hpp"

namespace hetbench::reef {
namespace {

/// The parameters with which reef/model would load a task's model.
Params model_of(const disb::Task& task, const Params& params) {
  return {
      {"model", params.text("models") == "small" ? disb::small_model_for(task.model) : task.model},
      {"test_data", "none"},
      {"dimensions", task.dimensions.empty() ? "auto" : task.dimensions}};
}

Table trace_table(const std::vector<TraceSpan>& spans) {
  Table table{{"track", "name", "kind", "start", "length"}};
  for (const TraceSpan& span : spans)
    table.rows.push_back({span.track, span.name, span.kind, span.start, span.length});
  return table;
}

class DisbFixture final : public Fixture {
 public:
  DisbFixture(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_device(rank, params)),
        workload_(disb::load_workload(params.text("workload"))) {
    for (const disb::Task& task : workload_.tasks) {
      const Params which = model_of(task, params);
      if (!loaded_.contains(which))
        loaded_.try_emplace(which, *device_, ModelCase(which).plan, rank.deadline);
      models_.push_back(&loaded_.at(which));
      alone_.push_back(models_.back()->alone());
    }
  }

  Outcome measure(const Params& params) override {
    const auto policy = enum_named<Policy>(kPolicyNames, params.text("scheduler"));
    if (policy == Policy::kRtOnly) require_real_time_alone();
    ServerOptions options = place_server(rank_, *device_, params, policy);
    const bool is_automatic = std::holds_alternative<std::string>(*params.find("stretch"));
    const double stretch = !is_automatic ? params.number("stretch")
                           : params.text("stretch") == "paper"
                               ? disb::stretch_to_paper_share(workload_, alone_)
                               : disb::stretch_for(workload_, alone_);
    const disb::Schedule schedule(workload_, alone_, stretch, params.count("seed"));
    const double seconds =
        std::min(params.number("duration"), has_trace() ? workload_.time * stretch : INFINITY);

    Outcome outcome{
        .metrics = {{"stretch", stretch},
                    {"rt_utilisation", disb::utilisation_of(workload_, alone_, stretch)}}};
    {
      DisbPlayer player(*device_, options, workload_, models_, rank_.deadline);
      player.warm_up(params.number("warmup"));
      const std::vector<DisbPlayer::Tally> tallies = [&] {
        const TimedPart timed(rank_);
        return player.play(schedule, seconds);
      }();
      add_clients(outcome, tallies, seconds, params);
      add_scheduler(outcome, player.stop(), policy);
      outcome.checks["outputs_identical"] = player.all_identical();
    }
    if (params.count("trace") > 0)
      add_trace(outcome, options, schedule, params.count("trace"), seconds);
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
    if (params.optional_count("units") > params.count("threads") &&
        !device_->properties().is_gpu()) {
      outcome.notes.insert(
          "With more units than threads, a free unit is no free core, and padding delays real-time "
          "work.");
    }
    return outcome;
  }

 private:
  void require_real_time_alone() const {
    if (std::ranges::none_of(workload_.tasks, &disb::Task::real_time)) {
      throw Unavailable("the workload has no real-time task; choose another scheduler");
    }
    for (const disb::Task& task : workload_.tasks) {
      for (const std::size_t before : task.predecessors) {
        if (!task.real_time || workload_.tasks[before].real_time) continue;
        throw Unavailable("{} follows {}, which rt_only would not run; choose another scheduler",
                          task.id, workload_.tasks[before].id);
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
      table.rows.push_back(
          {task.id, task.real_time ? "real_time" : "best_effort",
           model_of(task, params).text("model"), static_cast<std::int64_t>(completed),
           static_cast<std::int64_t>(dropped), throughput, alone_[i], cell(latency.mean()),
           cell(latency.quantile(0.5)), cell(latency.quantile(0.99))});
    }
    outcome.tables["clients"] = std::move(table);
    constexpr double kFewRequests = 20;
    if (metrics["throughput"] * seconds < kFewRequests) {
      outcome.notes.insert(
          "Fewer than 20 requests ended in time, so the figures are coarse; raise duration, or set "
          "models=small.");
    }
  }

  void add_scheduler(Outcome& outcome, const Statistics& statistics, Policy policy) const {
    outcome.distributions["preemption"] = statistics.preemption;
    if (policy != Policy::kReef) return;
    if (device_->properties().units == 1) {
      outcome.notes.insert(
          "With one compute unit nothing can be padded, so reef is the same as reset_only.");
      return;
    }
    if (statistics.padded_launches == 0) {
      outcome.notes.insert(
          "Nothing was padded, so reef was the same as reset_only. Padding takes a real-time "
          "kernel that is long and leaves units free, and a shorter best-effort one.");
    }
    outcome.distributions["choosing"] = statistics.choosing;
    outcome.metrics["padded_blocks"] = static_cast<double>(statistics.padded_blocks);
  }

  /// In a run of its own, since tracing slows every launch.
  void add_trace(Outcome& outcome, ServerOptions options, const disb::Schedule& schedule,
                 std::size_t launches, double seconds) const {
    Tracer tracer(*device_, launches, rank_.deadline);
    options.tracer = &tracer;
    {
      const auto wanted = static_cast<std::size_t>(
          3 * std::ranges::count(workload_.tasks, true, &disb::Task::real_time));
      DisbPlayer player(*device_, options, workload_, models_, rank_.deadline);
      player.play(schedule, seconds, [&](std::size_t requests) {
        return tracer.is_full() || (wanted > 0 && requests >= wanted);
      });
      outcome.checks["outputs_identical"] &= player.all_identical();
    }
    outcome.tables["trace"] = trace_table(tracer.spans());
  }

  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  disb::Workload workload_;
  std::map<Params, KnownModel> loaded_;
  std::vector<const KnownModel*> models_;
  std::vector<double> alone_;
};

std::optional<std::string> reconcile_disb(Params& params) {
  const disb::Workload workload = disb::load_workload(params.text("workload"));
  if (std::holds_alternative<std::string>(*params.find("duration")))
    params.set("duration", canonical(workload.time));
  std::optional<std::string> remark;
  for (const disb::Task& task : workload.tasks) {
    if (auto obstacle = validate_model(model_of(task, params))) remark = std::move(obstacle);
  }
  return remark;
}

Demand disb_demand(const Params& params) {
  static std::map<std::array<std::string, 2>, std::uint64_t> known;
  const auto [entry, is_new] = known.try_emplace({params.text("workload"), params.text("models")});
  if (is_new) {
    std::set<std::string> models;
    for (const disb::Task& task : disb::load_workload(params.text("workload")).tasks)
      models.insert(model_of(task, params).text("model"));
    for (const std::string& model : models) entry->second += dnn::weight_bytes(model);
  }
  return serving_demand(params, 3 * entry->second + 256 * kMiB,
                        static_cast<double>(entry->second) / 4e7);
}

std::vector<Parameter> disb_parameters() {
  return with_compute_parameters({
      {.name = "workload",
       .type = ParameterType::kPath,
       .fallback = "a",
       .words = {"a", "b", "c", "d", "e"},
       .phase = Phase::kSetup,
       .help = "One of DISB's, or a workload file"},
      {.name = "scheduler",
       .type = ParameterType::kChoice,
       .fallback = "reef",
       .words = {kPolicyNames.begin(), kPolicyNames.end()},
       .help = "reset_only is reef without padding; the others are baselines"},
      {.name = "models",
       .type = ParameterType::kChoice,
       .fallback = "full",
       .words = {"full", "small"},
       .phase = Phase::kSetup,
       .help = "small puts a small built-in in the place of each large one"},
      {.name = "stretch",
       .type = ParameterType::kNumber,
       .fallback = "auto",
       .min = 1e-3,
       .max = 1e6,
       .words = {"auto", "paper"},
       .help = "Spreads the arrivals; auto keeps the real-time share of a slow device as it was on "
               "REEF's, and paper does so on a fast one too"},
      queue_depth_parameter(),
      {.name = "trace",
       .fallback = "0",
       .max = 100'000,
       .help = "Launches to record as a timeline, after the timed part"},
      {.name = "units",
       .fallback = "auto",
       .min = 1,
       .max = 1024,
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "Virtual compute units of the host device; auto is one for each thread"},
      {.name = "duration",
       .type = ParameterType::kTime,
       .fallback = "auto",
       .min = 1e-3,
       .max = 86400,
       .words = {"auto"},
       .help =
           "Length of the timed part, however far it is stretched; auto is the workload's time"},
  });
}

std::vector<std::string> models_of_workload(const Params& params) {
  std::set<std::string> models;
  const std::string& workload = params.text("workload");
  for (const disb::Task& task : disb::load_workload(workload).tasks) {
    // Named as the workload is, so that a run can be moved together with its inputs.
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

Benchmark disb_benchmark() {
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
      .parameters = disb_parameters(),
      .metrics =
          {time("rt_latency", "Of real-time requests, from their planned arrival"),
           time("be_latency", "The same of best-effort requests"),
           time("preemption",
                "From noticing a real-time request until best-effort work has left the device"),
           time("choosing", "The padding of one launch, with a reading of the clock"),
           rate("throughput", "Requests of all clients"),
           rate("rt_throughput", "Of the real-time ones"),
           rate("be_throughput", "Of the best-effort ones"),
           count("dropped", Better::kLower,
                 "Planned arrivals that were never sent, as their client was busy"),
           count("rt_dropped", Better::kLower, "Of those, the real-time ones"),
           count("be_dropped", Better::kLower, "And the best-effort ones"),
           count("padded_blocks", Better::kNeither,
                 "Best-effort blocks that real-time launches carried"),
           count("stretch", Better::kNeither,
                 "The factor between the workload's times and those played"),
           count("trace_share", Better::kNeither,
                 "Of a workload with traces, the part played, unless that is all"),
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
                  {"trace", "Timeline", FigureKind::kTrace, "trace", "scheduler"}},
      .reconcile = reconcile_disb,
      .demand = disb_demand,
      .set_up = set_up_with<DisbFixture>,
      .further_inputs = models_of_workload,
  };
}

}  // namespace hetbench::reef
