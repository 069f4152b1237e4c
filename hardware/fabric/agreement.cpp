#include "hardware/fabric/agreement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/host_list.hpp"
#include "core/names.hpp"

namespace hetbench::fabric {
namespace {

std::string describe_differences(std::span<const Reach> ranks) {
  std::map<std::string, std::set<std::string>> hosts_with;
  for (const Reach& rank : ranks) {
    const std::string kind = rank.verbs ? "verbs" : rank.provider;
    hosts_with[kind.empty() ? "none" : kind].insert(rank.host);
  }
  std::vector<std::string> groups;
  groups.reserve(hosts_with.size());
  for (const auto& [kind, hosts] : hosts_with) {
    const std::vector<std::string> names(hosts.begin(), hosts.end());
    groups.push_back(fmt::format("{} on {}", kind, compress_hosts(names)));
  }
  return join(groups, "; ");
}

}  // namespace

bool leaves_choice(const Options& options) {
  return (options.backend == "auto" || options.backend == "ofi") && options.provider == "auto" &&
         !options.models_link();
}

Options agree_across_hosts(Options options, std::span<const Reach> ranks) {
  if (options.models_link() || options.backend == "shm" || options.backend == "hostile") {
    throw Unavailable(
        "{} works within one host, and these ranks are on several; run it on one host, or leave "
        "the fabric to auto",
        options.models_link() ? "the link model" : "fabric=" + options.backend);
  }
  options.across_hosts = true;
  if (!leaves_choice(options)) return options;
  if (std::ranges::all_of(ranks, &Reach::verbs)) {
    options.backend = "verbs";
    return options;
  }
  options.backend = "ofi";
  options.provider = ranks.front().provider;
  const auto has_it = [&](const Reach& rank) { return rank.provider == options.provider; };
  if (!options.provider.empty() && std::ranges::all_of(ranks, has_it)) return options;

  const auto is_fast = [](const Reach& rank) { return rank.verbs || !rank.provider.empty(); };
  const auto blocked = std::ranges::find_if(
      ranks, [&](const Reach& rank) { return !is_fast(rank) && !rank.obstacle.empty(); });
  const std::string obstacle =
      blocked != ranks.end() ? fmt::format("On {}, {}. ", blocked->host, blocked->obstacle) : "";
  if (std::ranges::any_of(ranks, is_fast)) {
    throw Error(
        "the hosts have no fast fabric in common: {}. {}Mend or leave out the odd hosts, or "
        "measure TCP with provider=tcp",
        describe_differences(ranks), obstacle);
  }
  if (!obstacle.empty()) {
    throw Unavailable(
        "there is a fabric faster than TCP, but it cannot be used. {}To measure TCP, "
        "set provider=tcp",
        obstacle);
  }
  options.provider = "tcp";
  return options;
}

}  // namespace hetbench::fabric
