#include "sdk/htm_setup.hpp"

namespace hetbench {
namespace {

/// Collective. Returns the reason of the first rank that cannot run RTM regions, if there is one.
std::string first_obstacle(Rank& rank, const htm::Support& own) {
  const std::vector<std::string> obstacles =
      rank.group.all_gather(own.runs_regions ? "" : own.reason);
  for (std::size_t i = 0; i < obstacles.size(); ++i) {
    if (obstacles[i].empty()) continue;
    if (obstacles[i] == obstacles[rank.index()]) return obstacles[i];
    return fmt::format("{} (on {})", obstacles[i], rank.name_of(i));
  }
  return "";
}

}  // namespace

bool choose_rtm(Rank& rank, const Params& params, const htm::Support& own) {
  const std::string wanted = params[param::kHtm];
  if (wanted != "software") {
    const std::string obstacle = first_obstacle(rank, own);
    if (obstacle.empty()) {
      rank.use_backend("htm", "rtm", own.usable() ? Fidelity::kHardware : Fidelity::kSoftware);
      if (!own.usable()) rank.conditions.notes.insert(own.reason + ".");
      return true;
    }
    if (wanted == "rtm") throw Unavailable("htm=rtm cannot be had. {}", obstacle);
    if (own.runs_regions) {
      rank.conditions.notes.insert(fmt::format("Not every rank can use RTM. {}.", obstacle));
    }
  }
  rank.use_backend("htm", "software", Fidelity::kSoftware);
  rank.conditions.notes.insert("Transactions run in software: these figures say nothing of HTM.");
  return false;
}

}  // namespace hetbench
