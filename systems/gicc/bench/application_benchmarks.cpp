#include <hetbench/group.hpp>

#include "core/crc32c.hpp"
#include "hardware/topology/settings.hpp"
#include "systems/gicc/apps/application.hpp"
#include "systems/gicc/bench/benchmarks.hpp"
#include "systems/gicc/bench/sampler.hpp"

namespace hetbench::gicc {
namespace {

using apps::Application;

enum class Scaling { kStrong, kWeak };
enum class Reference { kAuto, kSmall };

// Each application gives the grid its own default and range, and the steps their own default.
constexpr param::Count kGrid{.name = "grid", .help = "Cells along each axis"};
constexpr param::Count kSteps{.name = "steps", .min = 1, .max = 1e7, .help = "Steps in one run"};
constexpr param::Choice<Scaling> kScaling{
    .name = "scaling",
    .fallback = "strong",
    .words = {"strong", "weak"},
    .help = "strong splits the grid among the ranks, and weak gives each a whole one"};
constexpr param::Choice<Reference> kReference{
    .name = "reference",
    .fallback = "auto",
    .words = {"auto", "small"},
    .help = "What is checked against one rank; auto is the grid itself if one rank can hold it"};

/// What the three applications differ in.
struct Kind {
  decltype(&apps::make_jacobi) make;
  std::size_t least_layers;  ///< Each rank needs at least this many layers.
  int layer_axes;            ///< A layer has this many dimensions.
  double arrays;            ///< The device and the host together hold this many copies of the grid.
  double seconds_for_cell;  ///< A CPU thread takes about this long for a cell in one step.
  double bytes_for_cell = 0;  ///< A step must move at least this many bytes for a cell.
};

/// A summary of one layer, which is small enough to gather and does not depend on the number of
/// ranks.
struct LayerDigest {
  bool operator==(const LayerDigest&) const = default;

  std::uint64_t checksum;
  /// This sums the squares of the cells, or of their last change if that is known.
  double squares;
};

std::vector<LayerDigest> gather_digests(Group& group, const Application::Result& result) {
  std::vector<LayerDigest> own;
  for (std::size_t start = 0; start < result.cells.size(); start += result.layer_cells) {
    LayerDigest& digest = own.emplace_back(LayerDigest{
        crc32c(std::as_bytes(std::span(result.cells).subspan(start, result.layer_cells))), 0});
    for (std::size_t i = start; i < start + result.layer_cells; ++i) {
      const double value =
          double{result.cells[i]} - (result.previous.empty() ? 0 : result.previous[i]);
      digest.squares += value * value;
    }
  }
  std::vector<LayerDigest> all;
  for (const auto& theirs : group.all_gather_vectors(own))
    all.insert(all.end(), theirs.begin(), theirs.end());
  return all;
}

stencil::Grid grid_of(const Params& params) {
  const std::size_t side = params[kGrid];
  return {side, params[kScaling] == Scaling::kWeak ? side * params[kRanks] : side};
}

double cells_of(const Kind& kind, const stencil::Grid& grid) {
  return static_cast<double>(grid.layers) *
         std::pow(static_cast<double>(grid.side), kind.layer_axes);
}

Timing median_of(std::vector<Timing> timings) {
  std::ranges::sort(timings, {}, &Timing::elapsed);
  return timings[timings.size() / 2];
}

enum class Purpose { kCheck, kCheckAndTime };

struct Alone {
  double elapsed = 0;
  std::vector<LayerDigest> digests;
};

/// Solves the whole grid on this rank's device, while the other ranks wait.
Alone run_alone(const Kind& kind, const Member& member, const stencil::Grid& grid,
                Purpose purpose) {
  SoleGroup group;
  const Options options{
      .patience = member.options.patience,
      .device_share = member.params[kOneProcess] ? static_cast<unsigned>(member.group.size()) : 1};
  const std::unique_ptr<Application> application = kind.make(group, member.device, grid, options);
  const auto run = [&] { return application->run(member.params[kSteps], member.deadline); };
  std::vector<Timing> timings = {run()};
  if (purpose == Purpose::kCheckAndTime) {
    const Deadline end = Deadline::after(member.params[param::kDuration] / 2);
    for (timings = {run()}; !end.expired();) timings.push_back(run());
  }
  return {median_of(timings).elapsed, gather_digests(group, application->result(member.deadline))};
}

/// Returns true if the whole grid fits on rank 0's device and in its host's memory, with room to
/// spare.
bool fits_one_rank(const Kind& kind, const Member& member, const stencil::Grid& grid) {
  const std::uint64_t room = std::min(member.device.free_memory(), memory_limits().available);
  const bool fits = member.params[kReference] == Reference::kAuto &&
                    kind.arrays * sizeof(float) * cells_of(kind, grid) < static_cast<double>(room);
  return member.broadcast<int>(fits) != 0;
}

double norm_of(const std::vector<LayerDigest>& digests) {
  double squares = 0;
  for (const LayerDigest& digest : digests) squares += digest.squares;
  return std::sqrt(squares);
}

struct Together {
  Outcome outcome;
  Timing timing;
  std::vector<LayerDigest> digests;
};

Together run_together(const Kind& kind, Member& member, const stencil::Grid& grid) {
  const std::size_t steps = member.params[kSteps];
  const auto application = kind.make(member.group, member.device, grid, member.options);
  Sampler sampler(member, application->runtime());
  std::vector<Timing> timings;
  const auto run = [&](std::uint64_t /*rounds*/, const Pass& pass) {
    const Timing own = application->run(steps, member.deadline);
    // A run takes the slowest rank's time, and its computing is the mean over the ranks.
    Timing whole;
    for (const Timing& theirs : member.group.all_gather_values(own)) {
      whole.elapsed = std::max(whole.elapsed, theirs.elapsed);
      whole.computing += theirs.computing / static_cast<double>(member.group.size());
    }
    if (pass.timed) timings.push_back(whole);
    return own;
  };
  sampler.repeat(1, run, steps);
  return {sampler.finish({}), median_of(timings),
          gather_digests(member.group, application->result(member.deadline))};
}

Outcome measure_application(const Kind& kind, Member& member) {
  const stencil::Grid grid = grid_of(member.params);
  const std::size_t ranks = member.group.size();
  auto [outcome, timing, digests] = run_together(kind, member, grid);
  if (member.leads()) {
    outcome.metrics["elapsed"] = timing.elapsed;
    outcome.metrics["communication_time"] = std::max(timing.elapsed - timing.computing, 0.0);
    outcome.metrics["norm"] = norm_of(digests);
    if (kind.bytes_for_cell > 0) {
      outcome.metrics["bandwidth"] = kind.bytes_for_cell * cells_of(kind, grid) *
                                     static_cast<double>(member.params[kSteps]) / timing.elapsed;
    }
  }

  const bool is_whole = fits_one_rank(kind, member, grid);
  constexpr std::size_t kSmallSide = 64;
  const stencil::Grid checked =
      is_whole ? grid : stencil::Grid{kSmallSide, std::max(kSmallSide, kind.least_layers * ranks)};
  if (!is_whole) {
    outcome.notes.insert(
        "The check is of a smaller grid on the same ranks, which one rank can hold.");
    const auto small = kind.make(member.group, member.device, checked, member.options);
    small->run(member.params[kSteps], member.deadline);
    digests = gather_digests(member.group, small->result(member.deadline));
  }
  bool matches = false;
  if (member.leads()) {
    const bool is_weak = grid.layers != grid.side;
    const Alone alone = run_alone(kind, member, checked,
                                  is_whole && !is_weak ? Purpose::kCheckAndTime : Purpose::kCheck);
    matches = digests == alone.digests && norm_of(digests) > 0;
    if (is_weak) {
      outcome.metrics["efficiency"] =
          run_alone(kind, member, {grid.side, grid.side}, Purpose::kCheckAndTime).elapsed /
          timing.elapsed;
    } else if (is_whole) {
      outcome.metrics["efficiency"] = alone.elapsed / static_cast<double>(ranks) / timing.elapsed;
    }
    if (outcome.metrics.contains("efficiency") && member.params[kOneProcess] && ranks > 1) {
      outcome.notes.insert(
          "efficiency is against one rank that is held to its share of the device, 1/ranks, and "
          "not against the whole device.");
    }
  }
  outcome.checks["matches_one_rank"] = member.broadcast<int>(matches) != 0;
  return outcome;
}

struct Sizes {
  std::string grid;
  double least;
  double most;
  std::string steps;
  std::string norm;
};

Benchmark declare(const std::string& name, const std::string& summary, const Kind& kind,
                  const Sizes& sizes) {
  param::Count side = kGrid.with_default(sizes.grid);
  side.min = sizes.least;
  side.max = sizes.most;
  Benchmark own{
      .name = name,
      .summary = summary,
      .parameters = {kRanks, side, kSteps.with_default(sizes.steps), kScaling, kReference},
      .metrics = {{"elapsed", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "All steps on the slowest rank, as the median of the runs"},
                  {"communication_time", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "The part of that which a rank did not spend computing, launches included"},
                  {"efficiency", Unit::kOne, Better::kHigher, Combine::kMean,
                   "Against one rank in mode direct, measured in the same case; with one_process, "
                   "that rank has 1/ranks of the device"},
                  {"norm", Unit::kOne, Better::kNeither, Combine::kMean, sizes.norm}},
      .headline = {"elapsed", "communication_time", "efficiency"},
      .checks = {{"matches_one_rank", "Every layer equals that of a run on one rank, bit for bit"}},
      .figures = {{"mode", "Time by mode", FigureKind::kBar, "elapsed", "mode"},
                  {"efficiency", "Parallel efficiency", FigureKind::kLine, "efficiency", "ranks"},
                  {"communication", "Communication time", FigureKind::kLine, "communication_time",
                   "ranks", true},
                  {"grid", "Time by grid", FigureKind::kLine, "elapsed", "grid", true}},
      .reconcile = [kind](Params& params) {
        if (grid_of(params).layers < kind.least_layers * params[kRanks]) {
          throw InputError("each rank needs {} layers; raise grid or lower ranks",
                           kind.least_layers);
        }
        return std::nullopt;
      }};
  if (kind.bytes_for_cell > 0) {
    own.metrics.push_back({"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                           "One read and one write of each cell in each step, as a copy counts"});
  }
  const auto need = [kind](const Params& params) {
    const stencil::Grid grid = grid_of(params);
    const double cells = cells_of(kind, grid);
    const double work =
        kind.make == apps::make_matmul ? cells * static_cast<double>(grid.side) : cells;
    const double ranks = static_cast<double>(params[kRanks]);
    const double seconds_for_cell = kind.seconds_for_cell / (names_gpu(params) ? 50 : 1);

    return Requirements{
        static_cast<std::uint64_t>(kind.arrays * sizeof(float) * cells / ranks),
        params[param::kDuration] + 3e-8 * cells +
            4 * static_cast<double>(params[kSteps]) * (work * seconds_for_cell + 1e-4 * ranks)};
  };
  return make_benchmark(std::move(own), need,
                        [kind](Member& member) { return measure_application(kind, member); });
}

}  // namespace

Benchmark jacobi_benchmark() {
  return declare("gicc/jacobi", "A five-point stencil on a ring of ranks, with halos sent early.",
                 {apps::make_jacobi, 1, 1, 5, 4e-10, 2 * sizeof(float)},
                 {"1024", 3, 131072, "200", "L2 norm of the last step's change"});
}

Benchmark minimod_benchmark() {
  return declare("gicc/minimod", "Minimod's 25-point acoustic wave, with its absorbing shell.",
                 {apps::make_minimod, 4, 2, 6, 2e-9},
                 {"64", 55, 4096, "100", "L2 norm of the wave"});
}

Benchmark matmul_benchmark() {
  return declare(
      "gicc/matmul", "A matrix product whose stripes go round a ring; a step adds one product.",
      {apps::make_matmul, 1, 1, 7, 5e-11}, {"512", 1, 32768, "4", "Frobenius norm of the sum"});
}

}  // namespace hetbench::gicc
