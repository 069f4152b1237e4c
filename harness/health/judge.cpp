#include "harness/health/judge.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <unordered_map>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "harness/health/statistics.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::health {
namespace {

/// A cell is one case at one place. Its ends index the hosts of a pair, and are the same otherwise.
struct Cell {
  const store::RunSummary::Entry* entry = nullptr;
  std::array<std::size_t, 2> ends{};
  std::optional<Symptom> symptom;  // This may be any symptom but being slow.
  std::string_view detail;
  std::optional<Score> score;
  std::size_t cases = 1;  // A link that was measured in both directions has two cases.

  [[nodiscard]] const store::CaseSummary& result() const { return entry->second; }
  [[nodiscard]] bool is_bad(double typical, double margin) const {
    return symptom || (score && stands_out(*score, typical, margin));
  }
  [[nodiscard]] std::pair<bool, double> gravity() const {
    return {symptom.has_value(), score ? score->middle : -HUGE_VAL};
  }
};

class PlaceJudge {
 public:
  PlaceJudge(const JudgingContext& context, const PlacedCases& group, Entries cases)
      : context_(context),
        pairs_(group.pairs),
        is_ring_(group.is_ring),
        comparison_{cases.front()->first.benchmark, group.shared, cases.size()} {
    comparison_.metric = context.metric;
    const auto has_not_run = [](const store::RunSummary::Entry* entry) {
      return entry->second.measured.empty() && entry->second.problems.empty();
    };
    doubt(Doubt::Cause::kNotRun, std::erase_if(cases, has_not_run), "with no record yet");
    index_cells(cases);
    if (!choose_path()) {
      doubt_all_unmeasured();
      return;
    }
    for (Cell& cell : cells_) classify(cell);
    doubt_unscored();
    if (pairs_) merge_directions();
    estimate();
    const std::vector<bool> blamed = pairs_ ? blame_hosts() : std::vector<bool>(cells_.size());
    std::vector<const Cell*> unnamed;
    for (const Cell& cell : cells_) {
      if (blamed[cell.ends[0]] || blamed[cell.ends[1]]) continue;
      if (cell.is_bad(typical_, cell_margin_)) {
        name(place_of_cell(cell), cell);
      } else if (cell.score) {
        unnamed.push_back(&cell);
      }
    }
    if (is_ring_) doubt_ends_between_named(blamed);
    if (!unnamed.empty()) examine_unnamed(unnamed);
  }

  JudgedPlaces take() {
    return {.comparison = std::move(comparison_),
            .ends = std::move(places_),
            .levels = std::move(levels_),
            .typical_score = typical_,
            .typical_error = typical_error_,
            .observations = observations_,
            .common_failure = common_failure_};
  }

 private:
  void index_cells(const Entries& cases) {
    std::unordered_map<std::string, std::size_t> positions;
    const auto position = [&](const Params& params, std::string_view key) {
      const auto [found, added] = positions.try_emplace(name_in(params, key), places_.size());
      if (added) places_.push_back({{"host", *params.find(key)}});
      return found->second;
    };
    const auto position_in_ring = [&](const Params& end) {
      const auto [found, added] = positions.try_emplace(describe_place(end), places_.size());
      if (added) places_.push_back(end);
      return found->second;
    };
    cells_.reserve(cases.size());
    for (const store::RunSummary::Entry* entry : cases) {
      const Params& params = entry->first.params;
      Cell cell{entry, {cells_.size(), cells_.size()}};
      if (is_ring_) {
        const std::vector<Params> ends = ends_of(params);
        cell.ends = {position_in_ring(ends.front()), position_in_ring(ends.back())};
      } else if (pairs_) {
        cell.ends = {position(params, "host"), position(params, "peer")};
      } else {
        places_.push_back(place_of(params));
      }
      cells_.push_back(cell);
    }
    ends_ = places_.size();
  }

  /// Two hosts have a link on every rail, so a link of a ring is named with its adapter.
  [[nodiscard]] Params place_of_cell(const Cell& cell) const {
    const Params& params = cell.entry->first.params;
    Params place = place_of(params);
    if (!is_ring_) return place;
    for (const auto& [key, device] : device_of(params)) place.set(key, device);
    return place;
  }

  void doubt_ends_between_named(const std::vector<bool>& blamed) {
    std::vector<bool> is_judged = blamed;
    for (const Cell& cell : cells_) {
      if (blamed[cell.ends[0]] || blamed[cell.ends[1]]) continue;
      is_judged[cell.ends[0]] = is_judged[cell.ends[1]] = true;
    }
    for (std::size_t end = 0; end < ends_; ++end) {
      if (is_judged[end]) continue;
      comparison_.doubts.push_back(
          {Doubt::Cause::kAlone, 0,
           fmt::format("whether {} is healthy: all its partners are named; run again without them",
                       describe_place(places_[end]))});
    }
  }

  void doubt(Doubt::Cause cause, std::size_t cases, std::string text, std::string example = "") {
    if (cases > 0)
      comparison_.doubts.push_back({cause, cases, std::move(text), std::move(example)});
  }

  void doubt_all_unmeasured() {
    doubt(Doubt::Cause::kUnmeasured, cells_.size(),
          "that failed or were skipped at every like place, which singles out none");
    const auto has_failed = [](const Cell& cell) {
      return cell.result().problems.front().status == store::Status::kFailed;
    };
    if (cells_.empty() || !std::ranges::all_of(cells_, has_failed)) return;
    common_failure_ = cells_.front().result().problems.front().reason;
  }

  void doubt_unscored() {
    std::size_t skipped = 0, without_metric = 0;
    for (const Cell& cell : cells_) {
      if (cell.symptom || cell.score) continue;
      ++(cell.result().measured.empty() ? skipped : without_metric);
    }
    doubt(Doubt::Cause::kUnmeasured, skipped, "skipped, as at most like places");
    doubt(Doubt::Cause::kNoMetric, without_metric,
          comparison_.metric.name.empty()
              ? "with no metric that has a better direction and is fine enough to compare"
              : fmt::format("with no usable {} on the usual back end", comparison_.metric.name));
  }

  /// Finds the fidelity and back ends that most hosts reach.
  bool choose_path() {
    // The vote is by host and not by case, since two of the three pairs of three hosts include the
    // weak one.
    constexpr double kNowhere = kFidelityNames.size();
    std::vector<double> best(ends_, kNowhere);
    for (const Cell& cell : cells_) {
      for (const store::Measured& measured : cell.result().measured) {
        for (const std::size_t end : cell.ends) {
          best[end] = std::min<double>(best[end], static_cast<int>(measured.fidelity));
        }
      }
    }
    std::erase(best, kNowhere);
    if (best.empty()) return false;
    most_measured_ = 2 * best.size() >= ends_;
    fidelity_ = static_cast<Fidelity>(static_cast<int>(lower_median(best)));

    std::map<std::string_view, std::vector<const store::Measured*>> paths;
    for (const Cell& cell : cells_) {
      for (const store::Measured& measured : cell.result().measured) {
        if (measured.fidelity == fidelity_) paths[measured.backends].push_back(&measured);
      }
    }
    const auto& commonest =
        *std::ranges::max_element(paths, {}, [](const auto& path) { return path.second.size(); });
    comparison_.backends = commonest.first;
    return true;
  }

  [[nodiscard]] std::optional<Score> score_series(const store::Series& series) const {
    constexpr std::size_t kFewestOfTail = 3;
    std::optional<Score> score = score_of(series.values, comparison_.metric.better);
    if (score) score->is_sequential = series.sampling == store::Sampling::kSequential;
    if (!score || !comparison_.metric.is_tail) return score;
    // One disturbance spoils the tail of a repetition, so only the better repetitions count.
    if (score->repetitions < kFewestOfTail) return std::nullopt;
    score->middle = score->good;
    return score;
  }

  void classify(Cell& cell) const {
    const auto note = [&](Symptom symptom, std::string_view detail) {
      if (cell.symptom && *cell.symptom <= symptom) return;
      cell.symptom = symptom;
      cell.detail = detail;
    };
    for (const store::Problem& problem : cell.result().problems) {
      if (problem.status == store::Status::kFailed) note(Symptom::kFailed, problem.reason);
      if (problem.status == store::Status::kSkipped && most_measured_)
        note(Symptom::kSkipped, problem.reason);
    }
    if (cell.entry->first.params.find("adapter") != nullptr) {
      for (const Params& end : ends_of(cell.entry->first.params)) {
        const auto shortfall = context_.kinds.shortfall_at(name_in(end, "host"), end);
        if (!shortfall.empty()) note(Symptom::kRate, shortfall);
      }
    }
    for (const store::Measured& measured : cell.result().measured) {
      if (measured.fidelity < fidelity_) continue;
      if (measured.fidelity > fidelity_) {
        note(Symptom::kBackend, measured.backends != comparison_.backends
                                    ? std::string_view(measured.backends)
                                    : to_string(measured.fidelity));
      } else if (measured.backends != comparison_.backends) {
        note(Symptom::kBackend, measured.backends);
      } else if (const store::Series* series = measured.find(comparison_.metric.name)) {
        cell.score = score_series(*series);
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
      Cell& link = links[found->second];
      const std::size_t cases = (added ? 0 : link.cases) + (cell.symptom || cell.score ? 1 : 0);
      if (cell.gravity() > link.gravity()) link = cell;
      link.cases = cases;
    }
    cells_ = std::move(links);
  }

  enum class CountAt { kBothEnds, kInitiator };

  /// Returns the scores at each end, from the cells whose ends are both `chosen`.
  [[nodiscard]] std::vector<std::vector<double>> scores_by_end(const std::vector<bool>& chosen,
                                                               CountAt count_at) const {
    std::vector<std::vector<double>> by_end(ends_);
    for (const Cell& cell : cells_) {
      if (!cell.score || !chosen[cell.ends[0]] || !chosen[cell.ends[1]]) continue;
      by_end[cell.ends[0]].push_back(cell.score->middle);
      if (pairs_ && count_at == CountAt::kBothEnds)
        by_end[cell.ends[1]].push_back(cell.score->middle);
    }
    return by_end;
  }

  /// Returns the ends that set the standard: all, or if they fall into two groups, the better
  /// group. A host is placed by its better links, since most links are slow when half of the hosts
  /// are.
  std::vector<bool> find_standard_ends() {
    constexpr std::size_t kOneLinkIn = 8;
    std::vector<bool> chosen(ends_, true);
    levels_.assign(ends_, HUGE_VAL);
    std::vector<double> known;
    std::vector<std::vector<double>> by_end = scores_by_end(chosen, CountAt::kBothEnds);
    for (std::size_t end = 0; end < ends_; ++end) {
      if (by_end[end].empty()) continue;
      std::ranges::sort(by_end[end]);
      levels_[end] = by_end[end][by_end[end].size() / kOneLinkIn];
      known.push_back(levels_[end]);
    }
    const auto gap = find_gap(std::move(known), kLeastHealthyShare, evidence_);
    for (std::size_t end = 0; gap && end < ends_; ++end) chosen[end] = levels_[end] <= *gap;
    return chosen;
  }

  /// Medians are taken for each host first: three bad hosts of ten are in most of the pairs.
  void estimate() {
    std::vector<Score> known;
    evidence_.judged = context_.tests;
    for (const Cell& cell : cells_) {
      if (!cell.score) continue;
      known.push_back(*cell.score);
      evidence_.extra_repetitions += cell.score->repetitions - 1;
    }
    scored_ = known.size();
    if (known.empty()) return;
    evidence_.error = usual_error(known);
    // In a ring, the median at an end would be the better of its two links, which hides their
    // spread.
    const CountAt count_at = pairs_ && !is_ring_ ? CountAt::kBothEnds : CountAt::kInitiator;
    std::vector<std::vector<double>> by_end = scores_by_end(find_standard_ends(), count_at);
    const auto is_empty = [](const auto& scores) { return scores.empty(); };
    // Where not all pairs were measured, the better hosts may have no link to each other.
    if (std::ranges::all_of(by_end, is_empty))
      by_end = scores_by_end(std::vector(ends_, true), count_at);
    std::erase_if(by_end, is_empty);
    std::size_t scores_in_all = 0;
    for (const auto& scores : by_end) scores_in_all += scores.size();
    observations_ =
        scores_in_all / (count_at == CountAt::kBothEnds ? 2 : 1) + evidence_.extra_repetitions;
    std::vector<double> levels;
    levels.reserve(by_end.size());
    for (const auto& scores : by_end) levels.push_back(lower_median(scores));
    typical_ = lower_median(levels);
    comparison_.typical = value_of(typical_, comparison_.metric.better);

    const double between = deviation_of(levels, typical_);
    const auto hosts = static_cast<double>(by_end.size());
    const double peers = static_cast<double>(scores_in_all) / hosts;
    double noise = evidence_.error;
    if (pairs_) {
      std::vector<double> distances;
      distances.reserve(by_end.size());
      for (std::vector<double>& scores : by_end) {
        for (double& score : scores) score = std::abs(score - typical_);
        distances.push_back(lower_median(scores));
      }
      noise = std::max(noise, deviation_from_mad(median(std::move(distances))));
    }
    cell_margin_ = outlier_margin(std::max(between, noise), observations_, context_.tests);
    // A host's median over many peers is steadier than any one pair.
    const double of_host = std::max(between, noise * std::min(1.0, 2 / std::sqrt(peers)));
    host_margin_ = outlier_margin(of_host, observations_, context_.tests);
    typical_error_ = kErrorOfMedian * of_host / std::sqrt(hosts);
    comparison_.factor = std::exp(cell_margin_);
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
    // A healthy host between two bad ones has only bad links too. So of hosts with the same share,
    // those come first whose bad links lead to the soundest peers.
    std::vector<double> excuse(ends_);
    for (const Cell& cell : cells_) {
      if (!is_bad(&cell)) continue;
      excuse[cell.ends[0]] += bad_share[cell.ends[1]];
      excuse[cell.ends[1]] += bad_share[cell.ends[0]];
    }
    std::vector<std::size_t> order(ends_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t host) {
      return std::tuple(-bad_share[host], excuse[host], host);
    });

    std::vector<bool> blamed(ends_);
    for (const std::size_t host : order) {
      std::vector<const Cell*> open = links[host];
      std::erase_if(open, [&](const Cell* c) { return blamed[c->ends[0]] || blamed[c->ends[1]]; });
      const auto bad = static_cast<std::size_t>(std::ranges::count_if(open, is_bad));
      // In a ring, the neighbour of a named adapter has only one link left to be judged by.
      const bool is_bad_with_all = is_ring_ && links[host].size() > 1 && bad_share[host] == 1;
      if (bad < (is_bad_with_all ? 1 : 2) || 2 * bad <= open.size()) continue;
      blamed[host] = true;
      std::erase_if(open, std::not_fn(is_bad));
      const auto middle = open.begin() + static_cast<std::ptrdiff_t>(open.size() / 2);
      std::ranges::nth_element(open, middle, {}, &Cell::gravity);
      Outlier& outlier = name(places_[host], **middle);
      const auto is_alike = [&](const Cell* c) {
        return is_bad(c) && c->symptom == (*middle)->symptom;
      };
      outlier.bad_peers = static_cast<std::size_t>(std::ranges::count_if(links[host], is_alike));
      outlier.peers = links[host].size();
    }
    return blamed;
  }

  /// Says why the places that were not named may still not be healthy.
  void examine_unnamed(const std::vector<const Cell*>& cells) {
    const bool is_split = pairs_ && find_split(cells);
    std::size_t cases = 0, unsteady = 0, faster = 0;
    std::string first_unsteady;
    for (const Cell* cell : cells) {
      cases += cell->cases;
      faster += cell->score->middle < typical_ - cell_margin_ ? 1 : 0;
      if (cell->score->middle <= typical_ + cell_margin_) continue;
      if (unsteady == 0) first_unsteady = describe_place(place_of_cell(*cell));
      unsteady += cell->cases;
    }
    if (scored_ == 1) {
      doubt(Doubt::Cause::kAlone, cases, "with no like place to be compared with",
            ", as at " + describe_place(place_of_cell(*cells.front())));
    } else if (comparison_.factor > kMostUsefulFactor) {
      doubt(Doubt::Cause::kNoise, cases,
            fmt::format("so noisy, or at so few places, that a place {:g} times worse than usual "
                        "would not be named; more repetitions help",
                        kMostUsefulFactor));
    } else {
      doubt(Doubt::Cause::kUnsteady, unsteady,
            fmt::format("slow in some repetitions but not in others, as at {}", first_unsteady));
    }
    if (faster == 0 || is_split) return;
    comparison_.doubts.push_back({Doubt::Cause::kFaster, 0,
                                  "whether the usual level is itself slow: a few places are better "
                                  "than it by more than the margin"});
  }

  /// Finds groups of hosts that are fast within and slow between. No host stands out then, as the
  /// slow links are the usual ones.
  bool find_split(const std::vector<const Cell*>& links) {
    constexpr double kLeastShareOfFastLinks = 0.125;
    std::vector<double> scores;
    scores.reserve(links.size());
    for (const Cell* link : links) scores.push_back(link->score->middle);
    const auto gap = find_gap(scores, kLeastShareOfFastLinks, evidence_);
    if (!gap || typical_ <= *gap) return false;
    std::erase_if(scores, [&](double score) { return score > *gap; });
    const std::vector<std::vector<std::string>> groups = groups_joined_by(links, *gap);
    if (groups.size() < 2) return false;
    std::vector<std::string> others;
    for (const auto& group : std::span(groups).subspan(1)) {
      others.insert(others.end(), group.begin(), group.end());
    }
    Outlier split{
        .place = {{"host", compress_hosts(groups[0])}, {"peer", compress_hosts(others)}},
        .value = *comparison_.typical,
        .usual = value_of(median(scores), comparison_.metric.better),
        .detail = groups.size() > 2 ? fmt::format("there are {} groups", groups.size()) : "",
        .extent = Extent::kSplit};
    // Each switch on the way adds time, but should take away no bandwidth from a lone pair.
    if (comparison_.metric.better == Better::kHigher) {
      comparison_.outliers.push_back(std::move(split));
      return true;
    }
    comparison_.doubts.push_back(
        {Doubt::Cause::kSplit, 0,
         fmt::format("whether switches explain that {} is {:.2f} times higher between {} groups of "
                     "hosts than within them, of which one is {}",
                     comparison_.metric.name, split.value / split.usual, groups.size(),
                     name_in(split.place, "host"))});
    return true;
  }

  /// Returns the hosts that the links with a score of at most `worst` connect, group by group.
  [[nodiscard]] std::vector<std::vector<std::string>> groups_joined_by(
      const std::vector<const Cell*>& links, double worst) const {
    std::vector<std::vector<std::size_t>> peers(ends_);
    for (const Cell* link : links) {
      if (link->score->middle > worst) continue;
      peers[link->ends[0]].push_back(link->ends[1]);
      peers[link->ends[1]].push_back(link->ends[0]);
    }
    std::vector<std::vector<std::string>> groups;
    for (std::size_t first = 0; first < ends_; ++first) {
      if (peers[first].empty()) continue;
      groups.emplace_back();
      for (std::vector<std::size_t> open{first}; !open.empty();) {
        const std::size_t host = open.back();
        open.pop_back();
        if (peers[host].empty()) continue;
        groups.back().push_back(name_in(places_[host], "host"));
        std::ranges::copy(std::exchange(peers[host], {}), std::back_inserter(open));
      }
    }
    return groups;
  }

  Outlier& name(Params place, const Cell& cell) {
    return comparison_.outliers.emplace_back(
        Outlier{std::move(place), cell.symptom.value_or(Symptom::kSlow),
                cell.symptom ? 0 : value_of(cell.score->middle, comparison_.metric.better),
                comparison_.typical.value_or(0), std::string(cell.detail)});
  }

  const JudgingContext& context_;
  bool pairs_;
  bool is_ring_;
  PlaceComparison comparison_;
  std::vector<Cell> cells_;
  std::vector<Params> places_;  // Each end has its place here.
  std::vector<double> levels_;
  std::size_t ends_ = 0;
  Fidelity fidelity_ = Fidelity::kHardware;
  bool most_measured_ = false;
  std::string_view common_failure_;
  NoiseEstimate evidence_;
  std::size_t scored_ = 0;
  std::size_t observations_ = 0;
  double typical_ = 0;
  double typical_error_ = 0;
  double cell_margin_ = 0;
  double host_margin_ = 0;
};

}  // namespace

JudgedPlaces judge_places(const JudgingContext& context, const PlacedCases& group,
                          const Entries& cases) {
  return PlaceJudge(context, group, cases).take();
}

}  // namespace hetbench::harness::health
