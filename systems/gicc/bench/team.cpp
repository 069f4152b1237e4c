#include "systems/gicc/bench/team.hpp"

#include <bit>

#include <hetbench/connect.hpp>
#include <hetbench/group.hpp>
#include <hetbench/rank.hpp>

#include "core/names.hpp"
#include "hardware/fabric/agreement.hpp"
#include "hardware/injected_faults.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench::gicc {
namespace {

Mode mode_of(const Params& params) {
  return static_cast<Mode>(std::ranges::find(kModeNames, params.text("mode")) - kModeNames.begin());
}

std::size_t ranks_of(const Params& params) {
  return params.find("ranks") != nullptr ? params.count("ranks") : 2;
}

bool has_queues(Mode mode) { return mode == Mode::kDirect || mode == Mode::kLocked; }

Options options_of(const Params& params) {
  const std::string& route = params.text("route");
  Options options{.mode = mode_of(params),
                  .queue_depth = static_cast<std::uint32_t>(params.count("queue_depth")),
                  .budget = {.window = static_cast<std::uint32_t>(params.count("window")),
                             .entries = params.count("entries")},
                  .fabric = fabric_options(params, 0)};
  const fabric::Options& wished = options.fabric;
  const bool names_network = (wished.backend != "auto" && wished.backend != "shm") ||
                             wished.provider != "auto" || wished.models_link();
  options.mappings = route == "auto" && !names_network;
  if (route == "software") options.adapter = Adapter::kSoftware;
  if (route == "adapter") options.adapter = Adapter::kMlx5;
  return options;
}

/// With a thread of the host beside the device's.
bool may_need_service(const Params& params) {
  const Options options = options_of(params);
  return is_resident(options.mode) && (options.mode != Mode::kDirect || !options.mappings);
}

void merge_into(Outcome& all, const Outcome& own) {
  all.metrics.insert(own.metrics.begin(), own.metrics.end());
  for (const auto& [name, samples] : own.distributions) all.distributions[name].merge(samples);
  for (const auto& [name, held] : own.checks)
    all.checks.try_emplace(name, true).first->second &= held;
  all.clock_step = std::max(all.clock_step, own.clock_step);
  all.notes.insert(own.notes.begin(), own.notes.end());
}

class Team final : public Fixture {
 public:
  Team(Rank& rank, const Params& params, std::function<Outcome(Member&)> measure)
      : rank_(rank),
        measure_(std::move(measure)),
        members_(params.flag("one_process") ? ranks_of(params) : 1) {
    const Options options = options_of(params);
    const std::string& backend = options.fabric.backend;
    const bool has_own_network = options.mode == Mode::kTriggered || options.mode == Mode::kMpi;
    if (has_own_network &&
        (options.fabric.models_link() || (backend != "auto" && backend != "ofi"))) {
      throw Unavailable("mode {} cannot use that fabric or a modelled link; leave fabric to auto",
                        params.text("mode"));
    }
    spread_over_shared_cpus();
    Params of_device = params;
    of_device.set("threads", static_cast<std::int64_t>(members_ * params.count("threads")));
    device_ = open_device(rank, of_device);
    if (const gpu::Properties& own = device_->properties(); own.is_gpu()) {
      rank.gpu_to_reach = {own.index, own.backend == "hip"};
    }
    if (options.mode == Mode::kMpi) note_network_of_mpi();
    if (options.mode == Mode::kLocked && options.mappings && is_on_one_host()) {
      rank.conditions.notes.insert(
          "On one host mode=direct makes plain stores and mode=locked posts to queues; to compare "
          "their ways of posting, give both route=queues.");
    }
  }

  Outcome measure(const Params& params) override {
    if (members_ == 1) return play(rank_.group, 0, params);
    ThreadGroup::Meeting meeting(members_, rank_.deadline.seconds_left());
    std::vector<Outcome> outcomes(members_);
    rank_.on_each_thread([&](std::size_t thread) {
      if (thread >= members_) return;
      ThreadGroup group(thread, meeting);
      outcomes[thread] = play(group, thread, params);
    });
    Outcome all;
    for (const Outcome& own : outcomes) merge_into(all, own);
    return all;
  }

 private:
  Outcome play(Group& group, std::size_t member, const Params& params) {
    Options options = options_of(params);
    options.patience = rank_.deadline.seconds_left();
    if (injected_faults().alter_fabric) injected_faults().alter_fabric(options.fabric);
    options.open_fabric = [&] {
      const std::scoped_lock lock(mutex_);
      return open_fabric(rank_, params);
    };
    options.on_service_start = [cpu = cpus_[cpus_.size() - 1 - member]] { pin_this_thread(cpu); };
    Member own{group, *device_, options, params, rank_.deadline};
    own.describe = [&](const Runtime& runtime, Outcome& outcome) { describe(runtime, outcome); };
    own.timed = [&](const std::function<void()>& work) {
      std::optional<TimedPart> timed;
      if (member == 0) timed.emplace(rank_);
      work();
    };
    return measure_(own);
  }

  void describe(const Runtime& runtime, Outcome& outcome) {
    const Routing& routing = runtime.routing();
    const std::scoped_lock lock(mutex_);
    rank_.use_backend("route", join(routing.routes, "+"), routing.fidelity);
    if (!routing.note.empty()) outcome.notes.insert(routing.note);
    if (!routing.adapter) return;
    rank_.use_backend("fabric", "ofi", routing.adapter->fidelity);
    rank_.use_backend("provider", split(routing.adapter->provider, ';').front(),
                      routing.adapter->fidelity);
    rank_.conditions.adapter = routing.adapter->adapter;
    outcome.metrics["peak_entries"] = static_cast<double>(runtime.usage().peak_entries);
  }

  /// Ranks that are given the same CPUs would otherwise all compute on the first of them.
  void spread_over_shared_cpus() {
    const auto all = rank_.group.all_gather_vectors(rank_.cpus);
    for (std::size_t other = 0; other < rank_.index(); ++other) {
      if (rank_.shares_host_with(other) && all[other] == all[rank_.index()]) {
        std::ranges::rotate(rank_.cpus, rank_.cpus.begin() + 1);
      }
    }
    cpus_ = rank_.cpus;
  }

  [[nodiscard]] bool is_on_one_host() const {
    return std::ranges::count(rank_.hosts, rank_.hosts[0]) == std::ssize(rank_.hosts);
  }

  /// MPI does not say what it uses, but it cannot use what is not there.
  void note_network_of_mpi() const {
    if (is_on_one_host()) return;
    const fabric::Reach reach = fabric::survey({});
    if (reach.verbs || !reach.provider.empty()) return;
    rank_.use_backend("route", "mpi", Fidelity::kSoftware);
    rank_.conditions.notes.insert("A host has no fast adapter, so MPI runs over TCP.");
  }

  Rank& rank_;
  std::function<Outcome(Member&)> measure_;
  std::size_t members_;
  std::vector<int> cpus_;
  std::unique_ptr<gpu::Device> device_;
  std::mutex mutex_;
};

std::vector<Parameter> with_gicc_parameters(std::vector<Parameter> own) {
  own.insert(
      own.begin(),
      {.name = "mode",
       .type = ParameterType::kChoice,
       .fallback = "direct",
       .words = {kModeNames.begin(), kModeNames.end()},
       .phase = Phase::kSetup,
       .help = "Who communicates: the kernel in the first three, else a thread or the host"});
  own.insert(
      own.end(),
      {{.name = "route",
        .type = ParameterType::kChoice,
        .fallback = "auto",
        .words = {"auto", "queues", "adapter", "software"},
        .phase = Phase::kSetup,
        .help = "auto maps the windows of a host's ranks; direct and locked post to mlx5 with "
                "adapter, to its stand-in with software, and to whichever there is with queues"},
       {.name = "one_process",
        .type = ParameterType::kFlag,
        .fallback = "false",
        .phase = Phase::kSetup,
        .help = "The ranks are threads that share a device, for a machine with one GPU"},
       {.name = "queue_depth",
        .fallback = "256",
        .min = 8,
        .max = 32768,
        .help = "Of each send queue and of the command ring; a power of two"},
       {.name = "window",
        .fallback = "2",
        .min = 1,
        .max = 32,
        .help = "triggered: the epochs of each batch that are staged ahead"},
       {.name = "entries",
        .fallback = "256",
        .min = 2,
        .max = 65536,
        .help = "triggered: the most deferred work that a rank may have queued"}});
  return with_fabric_parameters(with_compute_parameters(std::move(own)));
}

std::optional<std::string> reconcile_gicc(Params& params) {
  validate_fabric_parameters(params);
  const Mode mode = mode_of(params);
  if (!std::has_single_bit(params.count("queue_depth"))) {
    throw InputError("queue_depth must be a power of two");
  }
  if (mode != Mode::kTriggered) {
    params.set("window", std::int64_t{Budget{}.window});
    params.set("entries", static_cast<std::int64_t>(Budget{}.entries));
  }
  if (!has_queues(mode) && params.text("route") != "adapter") params.set("route", "auto");
  if (mode != Mode::kMpi) return std::nullopt;
  if (params.flag("one_process")) throw InputError("mode=mpi needs a process for each rank");
  params.set("route", "auto");
  if (params.text("fabric") == "auto" && params.text("provider") == "auto") return std::nullopt;
  params.set("fabric", "auto");
  params.set("provider", "auto");
  return "MPI chooses its own network, so mode=mpi takes fabric=auto";
}

}  // namespace

Parameter ranks_parameter() {
  return {.name = "ranks",
          .fallback = "2",
          .min = 1,
          .max = 4096,
          .phase = Phase::kSetup,
          .help = "Each with a device of its own"};
}

Benchmark complete(Benchmark own, std::function<Need(const Params&)> need,
                   std::function<Outcome(Member&)> measure) {
  own.needs = {"GPUs, and between hosts mlx5 or Slingshot, for hardware figures"};
  own.parameters = with_gicc_parameters(std::move(own.parameters));
  own.metrics.push_back({"peak_entries", Unit::kOne, Better::kNeither, Combine::kMean,
                         "triggered: the most deferred work that a rank had queued"});
  own.metrics.push_back({"staging_share", Unit::kOne, Better::kLower, Combine::kMean,
                         "triggered: the share of its time for which the kernel awaited staging"});
  own.reconcile = [check = std::move(own.reconcile)](Params& params) {
    if (check) check(params);
    return reconcile_gicc(params);
  };
  own.demand = [need = std::move(need)](const Params& params) {
    const std::size_t ranks = ranks_of(params);
    const std::size_t together = params.flag("one_process") ? ranks : 1;
    const Need own_need = need(params);
    const RankDemand each{
        .role = "peer",
        .threads = together * (params.count("threads") + (may_need_service(params) ? 1 : 0)),
        .memory = together * own_need.memory};
    return Demand{std::vector(ranks / together, each), own_need.seconds + 0.05,
                  mode_of(params) == Mode::kMpi};
  };
  own.set_up = [measure = std::move(measure)](Rank& rank, const Params& params) {
    return std::make_unique<Team>(rank, params, measure);
  };
  return own;
}

}  // namespace hetbench::gicc
