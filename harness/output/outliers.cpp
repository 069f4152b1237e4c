#include "harness/output/outliers.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "harness/output/outlier_statistics.hpp"
#include "harness/output/places.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness {
namespace {

/// One case at one place. Its ends index the hosts of a pair, and are the same otherwise.
struct Cell {
  const RunSummary::Entry* entry = nullptr;
  std::array<std::size_t, 2> ends{};
  std::optional<Flaw> flaw;  // Any but being slow.
  std::string_view detail;
  std::optional<Score> score;

  [[nodiscard]] const CaseSummary& result() const { return entry->second; }
  [[nodiscard]] bool is_bad(double typical, double margin) const {
    return flaw || (score && stands_out(*score, typical, margin));
  }
  [[nodiscard]] std::pair<bool, double> gravity() const {
    return {flaw.has_value(), score ? score->middle : -HUGE_VAL};
  }
};

/// Judges cases that should all give the same result.
class PlaceJudge {
 public:
  PlaceJudge(const Benchmark& declaration, const PlacedCases& group, const Entries& cases,
             std::size_t judged)
      : judged_(judged), verdict_{cases.front()->first.benchmark, group.shared, cases.size()} {
    index_cells(cases, group.pairs);
    if (!choose_path(declaration)) return;
    for (Cell& cell : cells_) classify(cell);
    if (group.pairs) merge_directions();
    estimate(group.pairs);
    const std::vector<bool> blamed = group.pairs ? blame_hosts() : std::vector<bool>(cells_.size());
    for (const Cell& cell : cells_) {
      if (blamed[cell.ends[0]] || blamed[cell.ends[1]]) continue;
      if (cell.is_bad(typical_, cell_margin_)) name(place_of(cell.entry->first.params), cell);
    }
  }

  PlaceComparison take() { return std::move(verdict_); }

 private:
  void index_cells(const Entries& cases, bool pairs) {
    std::unordered_map<std::string, std::size_t> positions;
    const auto position = [&](const Params& params, std::string_view key) {
      const auto [found, added] = positions.try_emplace(name_in(params, key), hosts_.size());
      if (added) hosts_.push_back(params.find(key));
      return found->second;
    };
    cells_.reserve(cases.size());
    for (const RunSummary::Entry* entry : cases) {
      const Params& params = entry->first.params;
      Cell cell{entry, {cells_.size(), cells_.size()}};
      if (pairs) cell.ends = {position(params, "host"), position(params, "peer")};
      cells_.push_back(cell);
    }
    ends_ = pairs ? hosts_.size() : cells_.size();
  }

  /// Finds the fidelity and back ends that most hosts reach, and the metric to judge them by.
  bool choose_path(const Benchmark& declaration) {
    // By host, not by case: two of the three pairs of three hosts have the weak one in them.
    constexpr double kNowhere = kFidelityNames.size();
    std::vector<double> best(ends_, kNowhere);
    for (const Cell& cell : cells_) {
      for (const Measured& measured : cell.result().measured) {
        for (const std::size_t end : cell.ends) {
          best[end] = std::min<double>(best[end], static_cast<int>(measured.fidelity));
        }
      }
    }
    std::erase(best, kNowhere);
    if (best.empty()) return false;
    most_measured_ = 2 * best.size() >= ends_;
    fidelity_ = static_cast<Fidelity>(static_cast<int>(lower_middle(best)));

    std::map<std::string_view, std::vector<const Measured*>> paths;
    for (const Cell& cell : cells_) {
      for (const Measured& measured : cell.result().measured) {
        if (measured.fidelity == fidelity_) paths[measured.backends].push_back(&measured);
      }
    }
    const auto& commonest =
        *std::ranges::max_element(paths, {}, [](const auto& path) { return path.second.size(); });
    verdict_.backends = commonest.first;
    verdict_.measured = true;
    choose_metric(declaration, commonest.second);
    return true;
  }

  /// The first of the headline, then of the rest, that has a better direction.
  void choose_metric(const Benchmark& declaration, const std::vector<const Measured*>& usual) {
    std::size_t best = SIZE_MAX;
    for (const Measured* measured : usual) {
      for (const Series& series : measured->metrics) {
        const auto rank = static_cast<std::size_t>(
            std::ranges::find(declaration.headline, series.name) - declaration.headline.begin());
        if (series.better == Better::kNeither || rank >= best) continue;
        best = rank;
        verdict_.metric = series.name;
        verdict_.unit = series.unit;
        verdict_.better = series.better;
      }
    }
  }

  void classify(Cell& cell) const {
    const auto note = [&](Flaw flaw, std::string_view detail) {
      if (cell.flaw && *cell.flaw <= flaw) return;
      cell.flaw = flaw;
      cell.detail = detail;
    };
    for (const Problem& problem : cell.result().problems) {
      if (problem.status == Status::kFailed) note(Flaw::kFailed, problem.reason);
      if (problem.status == Status::kSkipped && most_measured_)
        note(Flaw::kSkipped, problem.reason);
    }
    for (const Measured& measured : cell.result().measured) {
      if (measured.fidelity < fidelity_) continue;
      if (measured.fidelity > fidelity_) {
        note(Flaw::kBackend, measured.backends != verdict_.backends
                                 ? std::string_view(measured.backends)
                                 : to_string(measured.fidelity));
      } else if (measured.backends != verdict_.backends) {
        note(Flaw::kBackend, measured.backends);
      } else if (const Series* series = measured.find(verdict_.metric)) {
        cell.score = score_of(series->values, verdict_.better);
      }
    }
  }

  /// A link is as bad as its worse direction, so a host that only sends slowly is still found.
  void merge_directions() {
    std::unordered_map<std::size_t, std::size_t> positions;
    positions.reserve(cells_.size());
    std::vector<Cell> links;
    for (const Cell& cell : cells_) {
      const auto [low, high] = std::minmax(cell.ends[0], cell.ends[1]);
      const auto [found, added] = positions.try_emplace(low * ends_ + high, links.size());
      if (added) links.push_back(cell);
      if (cell.gravity() > links[found->second].gravity()) links[found->second] = cell;
    }
    cells_ = std::move(links);
  }

  /// Medians are taken for each host first: three bad hosts of ten are in most of the pairs.
  void estimate(bool pairs) {
    std::vector<std::vector<double>> by_end(ends_);
    std::vector<double> errors;
    std::size_t observations = 0;
    for (const Cell& cell : cells_) {
      if (!cell.score) continue;
      by_end[cell.ends[0]].push_back(cell.score->middle);
      if (pairs) by_end[cell.ends[1]].push_back(cell.score->middle);
      errors.push_back(cell.score->error);
      observations += cell.score->repetitions;
    }
    std::erase_if(by_end, [](const auto& scores) { return scores.empty(); });
    if (by_end.empty()) return;
    std::vector<double> levels;
    levels.reserve(by_end.size());
    for (const auto& scores : by_end) levels.push_back(lower_middle(scores));
    typical_ = lower_middle(levels);
    verdict_.typical = value_of(typical_, verdict_.better);

    const double between = deviation_of(levels, typical_);
    const double peers =
        2 * static_cast<double>(errors.size()) / static_cast<double>(by_end.size());
    double noise = median(std::move(errors));
    if (pairs) {
      std::vector<double> distances;
      distances.reserve(by_end.size());
      for (std::vector<double>& scores : by_end) {
        for (double& score : scores) score = std::abs(score - typical_);
        distances.push_back(lower_middle(scores));
      }
      noise = std::max(noise, deviation_from(median(std::move(distances))));
    }
    cell_margin_ = outlier_margin(std::max(between, noise), observations, judged_);
    // A host's median over many peers is steadier than any one pair.
    host_margin_ = outlier_margin(std::max(between, noise * std::min(1.0, 2 / std::sqrt(peers))),
                                  observations, judged_);
    verdict_.factor = std::exp(pairs ? host_margin_ : cell_margin_);
  }

  /// Names the hosts that are bad with most of their peers, the worst first. A named host's pairs
  /// no longer count against its peers.
  std::vector<bool> blame_hosts() {
    std::vector<std::vector<const Cell*>> links(ends_);
    std::vector<double> bad_share(ends_);
    const auto is_bad = [&](const Cell* cell) { return cell->is_bad(typical_, host_margin_); };
    for (const Cell& cell : cells_) {
      for (const std::size_t end : cell.ends) links[end].push_back(&cell);
    }
    for (std::size_t host = 0; host < ends_; ++host) {
      bad_share[host] = static_cast<double>(std::ranges::count_if(links[host], is_bad)) /
                        static_cast<double>(links[host].size());
    }
    std::vector<std::size_t> order(ends_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](std::size_t host) { return std::pair(-bad_share[host], host); });

    std::vector<bool> blamed(ends_);
    for (const std::size_t host : order) {
      std::vector<const Cell*> open = links[host];
      std::erase_if(open, [&](const Cell* c) { return blamed[c->ends[0]] || blamed[c->ends[1]]; });
      const auto bad = static_cast<std::size_t>(std::ranges::count_if(open, is_bad));
      if (bad < 2 || 2 * bad <= open.size()) continue;
      blamed[host] = true;
      std::erase_if(open, std::not_fn(is_bad));
      const auto middle = open.begin() + static_cast<std::ptrdiff_t>(open.size() / 2);
      std::ranges::nth_element(open, middle, {}, &Cell::gravity);
      Outlier& outlier = name({{"host", *hosts_[host]}}, **middle);
      const auto is_alike = [&](const Cell* c) { return is_bad(c) && c->flaw == (*middle)->flaw; };
      outlier.bad_peers = static_cast<std::size_t>(std::ranges::count_if(links[host], is_alike));
      outlier.peers = links[host].size();
    }
    return blamed;
  }

  Outlier& name(Params place, const Cell& cell) {
    return verdict_.outliers.emplace_back(Outlier{
        std::move(place), cell.flaw.value_or(Flaw::kSlow),
        cell.flaw ? 0 : value_of(cell.score->middle, verdict_.better), std::string(cell.detail)});
  }

  std::size_t judged_;
  PlaceComparison verdict_;
  std::vector<Cell> cells_;
  std::vector<const Value*> hosts_;
  std::size_t ends_ = 0;
  Fidelity fidelity_ = Fidelity::kHardware;
  bool most_measured_ = false;
  double typical_ = 0;
  double cell_margin_ = 0;
  double host_margin_ = 0;
};

/// A host's devices may be of different kinds, so each is compared with those of its name on other
/// hosts. Names that too few hosts have go with the commonest.
std::vector<Entries> split_by_device(const PlacedCases& group) {
  constexpr std::size_t kFewestAlike = 3;
  std::map<std::pair<std::string, std::string>, Entries> by_name;
  for (const RunSummary::Entry* entry : group.cases) {
    const Params& params = entry->first.params;
    // A case that has not run yet says nothing about its place.
    if (entry->second.measured.empty() && entry->second.problems.empty()) continue;
    by_name[{name_in(params, "adapter"), name_in(params, "gpu")}].push_back(entry);
  }
  std::vector<Entries> parts;
  Entries rare;
  for (auto& [name, cases] : by_name) {
    if (cases.size() < kFewestAlike) {
      rare.insert(rare.end(), cases.begin(), cases.end());
    } else {
      parts.push_back(std::move(cases));
    }
  }
  if (rare.empty()) return parts;
  if (parts.empty()) return {rare};
  Entries& commonest = *std::ranges::max_element(parts, {}, &Entries::size);
  commonest.insert(commonest.end(), rare.begin(), rare.end());
  return parts;
}

}  // namespace

std::vector<PlaceComparison> find_outliers(const RunSummary& summary) {
  std::vector<PlaceComparison> comparisons;
  for (const Entries& entries : summary.by_benchmark()) {
    const Benchmark& declaration = summary.manifest.declaration(entries.front()->first.benchmark);
    for (const PlacedCases& group : group_by_place(entries)) {
      for (const Entries& cases : split_by_device(group)) {
        comparisons.push_back(PlaceJudge(declaration, group, cases, summary.cases.size()).take());
      }
    }
  }
  return comparisons;
}

}  // namespace hetbench::harness
