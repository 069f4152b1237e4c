#include "harness/claims/conditions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <hetbench/setup.hpp>

#include "core/words.hpp"
#include "sdk/ddio_setup.hpp"
#include "sdk/htm_setup.hpp"

namespace hetbench::harness::claims {
namespace {

/// Says whether a parameter tells where or for how long a case ran, and not what it did.
bool is_circumstance(const std::string& key) {
  // --each adds `host` and `peer`. The stores declare `fit`, which shrinks a case to the memory.
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {param::kDuration.name, param::kWarmup.name, param::kSeed.name, param::kNuma.name,
       param::kFabric.name, param::kAdapter.name, param::kTrafficClass.name,
       param::kServiceLevel.name, param::kPkeyIndex.name, param::kDevice.name, param::kGpu.name,
       param::kHtm.name, param::kPath.name, param::kOverwrite.name, param::kMedia.name,
       param::kSwitchDdio.name, "host", "peer", "fit"});
  return std::ranges::count(kKeys, key) > 0;
}

bool has_setting(const plan::Setting& setting, const Benchmark& declaration, const Params& params) {
  const Parameter* parameter = declaration.find_parameter(setting.key);
  if (parameter == nullptr) return false;
  // An imported case leaves out what is at our default.
  const Value* own = params.find(setting.key);
  return std::ranges::any_of(split(setting.values, ','), [&](const std::string& wanted) {
    try {
      const Value value = own != nullptr ? *own : parameter->parse(parameter->fallback).front();
      return std::ranges::count(parameter->parse(wanted), value) > 0;
    } catch (const InputError&) {
      return false;  // The program that made the run did not allow that value.
    }
  });
}

std::string gigabits(double bytes_per_second) {
  return fmt::format("{:g} Gb/s", bytes_per_second * 8 / 1e9);
}

std::string objection_to_port(const store::RankRecord& rank, const Needs& needs,
                              const ProbedLinks& links) {
  if (mentions(rank.adapter, "+")) return "a rank used several adapters, and the claim is of one";
  const std::string device = rank.adapter.substr(0, rank.adapter.find(':'));
  if (!needs.adapter.empty() && fnmatch(needs.adapter.c_str(), device.c_str(), 0) != 0) {
    return fmt::format("it was measured on {}, and the claim is of {}", device, needs.adapter);
  }
  if (needs.link_rate == 0 && needs.link_layer.empty()) return "";
  const ProbedLinks::Link* link = links.find(rank.host, rank.adapter);
  if (link == nullptr || (!needs.link_layer.empty() && link->layer.empty()) ||
      (needs.link_rate > 0 && link->rate == 0)) {
    return fmt::format("the run does not show what link {} has", device);
  }
  if (!needs.link_layer.empty() && lower_case(link->layer) != lower_case(needs.link_layer)) {
    return fmt::format("the link is {}, and the claim is of {}", link->layer, needs.link_layer);
  }
  // A faster link would meet the figure without testing it.
  if (needs.link_rate > 0 && std::abs(link->rate / needs.link_rate - 1) > 0.05) {
    return fmt::format("the link has {}, and the claim is of {}", gigabits(link->rate),
                       gigabits(needs.link_rate));
  }
  return "";
}

std::string objection_to_ranks(const store::Record& record, const Needs& needs,
                               const ProbedLinks& links) {
  std::set<std::string_view> hosts;
  for (const store::RankRecord& rank : record.ranks) hosts.insert(rank.host);
  if (needs.hosts > 1 && hosts.size() < needs.hosts) {
    if (hosts.empty()) return "the record does not show whether its traffic left one host";
    return fmt::format("it ran on {} of the {} hosts that the claim needs", hosts.size(),
                       needs.hosts);
  }
  if (needs.adapter.empty() && needs.link_layer.empty() && needs.link_rate == 0) return "";
  std::string objection = "the record does not name its adapter";
  for (const store::RankRecord& rank : record.ranks) {
    if (rank.adapter.empty()) continue;
    objection = objection_to_port(rank, needs, links);
    if (!objection.empty()) break;
  }
  return objection;
}

}  // namespace

bool is_case_of(const Quantity& quantity, const Benchmark& declaration, const Params& params) {
  const auto is_met = [&](const plan::Setting& s) { return has_setting(s, declaration, params); };
  const auto is_harmless = [&](const Params::Entry& entry) {
    const auto& [key, value] = entry;
    const Parameter* parameter = declaration.find_parameter(key);
    return is_circumstance(key) || std::ranges::count(quantity.any, key) > 0 ||
           std::ranges::count(quantity.settings, key, &plan::Setting::key) > 0 ||
           (parameter != nullptr && parameter->fallback == parameter->format(value));
  };
  return std::ranges::all_of(quantity.settings, is_met) && std::ranges::all_of(params, is_harmless);
}

ProbedLinks::ProbedLinks(const store::Manifest& manifest) {
  for (const store::Invocation& invocation : manifest.invocations) {
    for (const store::HostProbe& probe : invocation.probes()) {
      for (const store::HostProbe::Port& port : probe.rdma.ports) {
        links_[{probe.host, port.name()}] = {port.link_layer, port.rate};
      }
    }
  }
}

const ProbedLinks::Link* ProbedLinks::find(const std::string& host,
                                           const std::string& adapter) const {
  const auto found = links_.find({host, adapter.substr(0, adapter.rfind(':'))});
  return found == links_.end() ? nullptr : &found->second;
}

std::string objection_to(const store::Record& record, Unit unit, const Needs& needs,
                         const ProbedLinks& links) {
  // Whatever the claim says, no stand-in decides a time or a rate.
  if (needs.hardware || (unit != Unit::kOne && unit != Unit::kBytes)) {
    if (record.fidelity != Fidelity::kHardware) {
      return fmt::format(
          "its fidelity is {}{}", to_string(record.fidelity),
          record.backends.empty() ? "" : " (" + store::describe(record.backends) + ")");
    }
    if (record.oversubscribed) return "busy threads outnumbered the cores, or lost theirs";
    if (record.backends.contains(store::kProfiler)) return "it was slowed by --profile";
  }
  for (const auto& [kind, name] : needs.backends) {
    const auto used = record.backends.find(kind);
    if (used == record.backends.end() || used->second != name) {
      return fmt::format("it was not measured with {}={}", kind, name);
    }
  }
  return objection_to_ranks(record, needs, links);
}

std::string mismatch_with_paper(const store::Record& record, const Needs& needs) {
  for (const auto& [name, range] : needs.metrics) {
    const auto metric = std::ranges::find(record.metrics, name, &store::Measurement::name);
    if (metric == record.metrics.end()) return "its case has no " + name;
    if (metric->value >= range.low && metric->value <= range.high) continue;
    return fmt::format("its {} is {:.3g}, and the claim is of {:g} to {:g}", name, metric->value,
                       range.low, range.high);
  }
  return "";
}

}  // namespace hetbench::harness::claims
