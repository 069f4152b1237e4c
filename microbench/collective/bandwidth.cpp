#include <algorithm>
#include <bit>

#include "core/host_list.hpp"
#include "microbench/collective/benchmarks.hpp"
#include "microbench/collective/communicator.hpp"
#include "microbench/collective/groups.hpp"

namespace hetbench::collective {
namespace {

constexpr param::Choice<Kind> kCollective{.name = "collective",
                                          .fallback = "all_reduce",
                                          .words = kKindNames,
                                          .help = "Reductions are sums, and rank 0 is the root"};
constexpr param::Size kArraySize{.name = "size",
                                 .fallback = "8,4KiB,1MiB,64MiB",
                                 .min = 1,
                                 .max = 64.0 * kGiB,
                                 .help = "Bytes of the whole array, as in nccl-tests"};
constexpr param::Choice<Type> kElementType{
    .name = "type", .fallback = "float", .words = kTypeNames, .help = "Type of the elements"};
constexpr param::Flag kInPlace{
    .name = "in_place", .fallback = "false", .help = "The output takes the place of the input"};
constexpr param::CountOrWord kMembers{
    .name = "ranks",
    .fallback = "auto",
    .min = 1,
    .max = 65536,
    .words = {"auto", "all"},
    .phase = Phase::kSetup,
    .help =
        "all is one for each GPU, or each host if there is no GPU; auto is that, but at least 2"};

Operation operation_of(const Params& params) {
  return {params[kCollective], params[kArraySize], params[kElementType], params[kInPlace]};
}

std::unique_ptr<gpu::Device> open_device_if_useful(Rank& rank, const Params& params) {
  const LibraryName library = params[kLibrary];
  const std::string device = params[param::kDevice];
  const bool may_have_gpu =
      device != "host" && (device != "auto" || !gpu::survey_gpus().gpus.empty());
  const bool is_useful =
      library == LibraryName::kNccl || (library == LibraryName::kAuto && may_have_gpu);
  return is_useful ? open_device(rank, params) : nullptr;
}

/// Each rank tells the others this of its group.
struct GroupTimes {
  double mean = 0;
  double slowest = 0;
  double own = 0;
  double bus_bytes = 0;  ///< One operation moves this much over a rank's link.
};

class CollectiveFixture final : public Fixture {
 public:
  CollectiveFixture(Rank& rank, const Params& params)
      : rank_(rank),
        groups_(groups_of(params, rank.hosts)),
        device_(open_device_if_useful(rank, params)),
        library_(rank, params, params[kLibrary], device_.get()),
        // Only the case's timeout ends a wait, since NCCL takes long to start on many hosts.
        communicator_(library_, groups_[rank.index()],
                      {.patience = param::kTimeout.max, .throws = true}) {
    if (!device_ || library_.name() != "fabric") return;
    rank.conditions.backends.erase("device");
    rank.conditions.gpu.clear();
    rank.conditions.notes.insert(
        "Not every rank has a GPU of its own, so the collectives run on host memory.");
  }

  Outcome measure(const Params& params) override {
    communicator_.prepare(operation_of(params));
    communicator_.warm_up(params[param::kWarmup]);
    {
      const TimedPart timed(rank_);
      communicator_.time(params[param::kDuration]);
    }
    const Result result = communicator_.finish();

    Outcome outcome{.metrics = {{"latency_mean", result.own_seconds},
                                {"bandwidth", result.bandwidth(result.mean_seconds)}},
                    .checks = {{"payload_intact", result.own_output_intact}},
                    .details = library_.details()};
    outcome.details["iterations"] = std::to_string(result.iterations);
    // A collective is one operation of its whole group, so only the first member counts it.
    const auto first = std::ranges::find(groups_, groups_[rank_.index()]);
    if (static_cast<std::size_t>(first - groups_.begin()) == rank_.index())
      outcome.operations = static_cast<double>(result.iterations);
    if (result.operation.size != params[kArraySize]) {
      outcome.details["size"] = std::to_string(result.operation.size);
      outcome.notes.insert(
          "A size was rounded so that it divides among the ranks; each rank's details have it.");
    }
    if (!result.corruption.empty()) outcome.notes.insert("Wrong data: " + result.corruption + ".");
    if (result.ranks > 1) {
      outcome.metrics["bus_bandwidth"] = result.bus_bandwidth(result.mean_seconds);
    } else {
      outcome.notes.insert(
          "A rank that is alone in its group only copies, and has no bus bandwidth.");
    }
    compare_groups(result, outcome);
    return outcome;
  }

 private:
  /// Collective. Rank 0 reports the worst figures of the job, and a row for each group.
  void compare_groups(const Result& result, Outcome& outcome) const {
    const std::vector<GroupTimes> all = rank_.group.all_gather_values(GroupTimes{
        result.mean_seconds, result.slowest_seconds, result.own_seconds, result.bus_bandwidth(1)});
    if (rank_.index() != 0) return;
    std::vector<std::vector<std::size_t>> members(std::ranges::max(groups_) + 1);
    for (std::size_t rank = 0; rank < all.size(); ++rank) members[groups_[rank]].push_back(rank);

    Table& table = outcome.tables["groups"];
    table.columns = {"hosts",           "ranks",        "latency_mean",
                     "latency_slowest", "slowest_rank", "bus_bandwidth_slowest"};
    std::vector<double> bus_rates;
    for (const std::vector<std::size_t>& group : members) {
      std::vector<std::string> hosts;
      hosts.reserve(group.size());
      for (const std::size_t rank : group) hosts.push_back(rank_.hosts[rank]);
      const std::size_t slowest =
          std::ranges::max(group, {}, [&](std::size_t rank) { return all[rank].own; });
      const GroupTimes& times = all[slowest];
      if (group.size() > 1) bus_rates.push_back(times.bus_bytes / times.slowest);
      table.rows.push_back({compress_hosts(hosts), static_cast<std::int64_t>(group.size()),
                            times.mean, times.slowest, static_cast<std::int64_t>(slowest),
                            times.bus_bytes / times.slowest});
    }
    outcome.metrics["latency_slowest"] = std::ranges::max(all, {}, &GroupTimes::slowest).slowest;
    if (!bus_rates.empty()) outcome.metrics["bus_bandwidth_slowest"] = std::ranges::min(bus_rates);
  }

  Rank& rank_;
  std::vector<std::size_t> groups_;
  std::unique_ptr<gpu::Device> device_;
  Library library_;
  Communicator communicator_;
};

bool may_use_fabric(const Params& params) {
  return params[kLibrary] == LibraryName::kAuto || params[kLibrary] == LibraryName::kFabric;
}

std::optional<std::string> reconcile_collective(Params& params) {
  if (params[kInPlace] && !works_in_place(params[kCollective])) {
    throw InputError("{} does not work in place; set in_place=false",
                     params.text(kCollective.name));
  }
  if (may_use_fabric(params)) {
    validate_fabric_parameters(params);
    return std::nullopt;
  }
  bool was_set = false;
  for (const Parameter& parameter : with_fabric_parameters({})) {
    const Value* value = params.find(parameter.name);
    was_set |= value != nullptr && *value != parameter.parse(parameter.fallback).front();
    params.erase(parameter.name);
  }
  if (!was_set) return std::nullopt;
  return "NCCL and MPI choose their own network, so the fabric's parameters do not apply to them";
}

Demand collective_demand(const Params& params) {
  // The harness turns a word into a number once it has probed the hosts.
  const std::size_t ranks = params[kMembers].value_or(2);
  const Operation operation = operation_of(params);
  // Sums may take a further array, in our algorithms as in MPI's.
  const std::size_t arrays = (operation.in_place ? 1 : 2) + (sums(operation.kind) ? 1 : 0);
  RankDemand each{.role = "gpu", .memory = 16 * kMiB};
  const bool may_be_on_gpu = params[param::kDevice] != "host" && !gpu::vendor().empty();
  if (params[kLibrary] != LibraryName::kNccl || !may_be_on_gpu) {
    each.memory += arrays * operation.size;
  }
  // Filling and checking take five passes, and eight operations may be too long to fit `duration`.
  double seconds = 0.01 + static_cast<double>(operation.size) * 4e-9;
  if (may_use_fabric(params)) {
    const std::size_t peers = operation.kind == Kind::kAllToAll
                                  ? ranks
                                  : std::min<std::size_t>(ranks, 2 * std::bit_width(ranks));
    each.memory += peers * (kMiB + endpoint_cost(params).memory);
    seconds += 8 * (modelled_seconds(params, 2 * operation.size) +
                    static_cast<double>(4 * ranks) * modelled_seconds(params, 0));
  }
  return {std::vector(ranks, each), seconds, params[kLibrary] == LibraryName::kMpi};
}

Benchmark declare_bandwidth() {
  return {
      .name = "collective/bandwidth",
      .summary =
          "All-reduce and its kin over NCCL, RCCL, MPI or the fabric, with every element checked.",
      .needs = {"A GPU for each rank and NCCL or RCCL, or RDMA adapters, for hardware figures"},
      .parameters = with_fabric_parameters(with_device_parameters(
          {kCollective, kArraySize, kElementType, kInPlace, kLibrary, kGroups, kMembers})),
      .metrics = {{"latency_mean", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "One of many operations back to back, as a mean over the ranks"},
                  {"latency_slowest", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "The same in the slowest rank"},
                  {"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                   "The size over a group's mean time, which nccl-tests calls algbw"},
                  {"bus_bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                   "That scaled to what each rank's link carries, which nccl-tests calls busbw"},
                  {"bus_bandwidth_slowest", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                   "The same by the slowest rank of the slowest group"}},
      .headline = {"latency_mean", "bus_bandwidth", "bus_bandwidth_slowest"},
      .checks = {{"payload_intact", "Every element of every rank's output is right"}},
      .figures = {{"bandwidth", "Bus bandwidth by size", FigureKind::kLine, "bus_bandwidth",
                   "size"},
                  {"latency", "Time of a collective by size", FigureKind::kLine, "latency_mean",
                   "size", true},
                  {"ranks", "Bus bandwidth by ranks", FigureKind::kLine, "bus_bandwidth", "ranks"}},
      .reconcile = reconcile_collective,
      .demand = collective_demand,
      .set_up = set_up_with<CollectiveFixture>,
  };
}

}  // namespace
}  // namespace hetbench::collective

namespace hetbench::microbench {

Benchmark collective_bandwidth() { return collective::declare_bandwidth(); }

}  // namespace hetbench::microbench
