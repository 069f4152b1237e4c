#include "harness/health/places.hpp"

#include "harness/store/statistics.hpp"

namespace hetbench::harness::health {

Params device_of(const Params& params) {
  Params device;
  for (const char* key : {"adapter", "gpu"}) {
    const Value* name = params.find(key);
    if (name != nullptr && name_in(params, key) != "auto") device.set(key, *name);
  }
  return device;
}

Params place_of(const Params& params) {
  Params place;
  if (const Value* host = params.find("host")) {
    place.set("host", *host);
    if (const Value* peer = params.find("peer")) {
      place.set("peer", *peer);
      return place;
    }
  } else {
    // A benchmark's own parameter of this name would be a number of hosts.
    const Value* group = params.find("hosts");
    if (group == nullptr || !std::holds_alternative<std::string>(*group)) return place;
    place.set("hosts", *group);
  }
  for (const auto& [key, name] : device_of(params)) place.set(key, name);
  return place;
}

std::string name_in(const Params& place, std::string_view key) {
  const Value* value = place.find(key);
  return value != nullptr ? Parameter{}.format(*value) : "";
}

std::string host_or_group(const Params& place) {
  return name_in(place, place.find("host") != nullptr ? "host" : "hosts");
}

std::string kind_of(const Params& place) {
  if (place.find("hosts") != nullptr) return "group";
  if (place.find("peer") != nullptr) return "link";
  if (place.find("gpu") != nullptr) return "gpu";
  return place.find("adapter") != nullptr ? "adapter" : "host";
}

std::string describe_place(const Params& place) {
  std::string text = host_or_group(place);
  for (const auto& [key, joint] : {std::pair{"peer", " - "}, {"adapter", " "}, {"gpu", " gpu "}}) {
    if (place.find(key) != nullptr) text += joint + name_in(place, key);
  }
  return text;
}

std::vector<PlacedCases> group_by_place(const Entries& entries) {
  std::vector<PlacedCases> groups;
  std::map<std::pair<bool, Params>, std::size_t> positions;
  std::pair<bool, Params> key;
  for (const store::RunSummary::Entry* entry : entries) {
    const Params& params = entry->first.params;
    const Params place = place_of(params);
    if (std::ranges::empty(place)) continue;
    key.first = place.find("peer") != nullptr;
    key.second = params;
    for (const auto& named : place) key.second.erase(named.first);
    const auto [found, added] = positions.try_emplace(key, groups.size());
    if (added) groups.push_back({key.second, key.first});
    groups[found->second].cases.push_back(entry);
  }
  return groups;
}

store::RunSummary::Entry merge_places(const PlacedCases& group) {
  std::map<std::pair<Fidelity, std::string>, store::Measured> by_path;
  for (const store::RunSummary::Entry* entry : group.cases) {
    for (const store::Measured& own : entry->second.measured) {
      store::Measured& all = by_path[{own.fidelity, own.backends}];
      all.backends = own.backends;
      all.fidelity = own.fidelity;
      all.oversubscribed |= own.oversubscribed;
      ++all.repetitions;
      for (const store::Series& series : own.metrics) {
        store::add_to_series(all.metrics, {series.name, median(series.values), series.unit});
      }
    }
  }
  store::CaseSummary summary;
  for (auto& path : by_path) summary.measured.push_back(std::move(path.second));
  return {plan::CaseKey{group.cases.front()->first.benchmark, group.shared}, std::move(summary)};
}

}  // namespace hetbench::harness::health
