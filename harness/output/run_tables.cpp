#include "harness/output/run_tables.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/case_names.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/stops.hpp"

namespace hetbench::harness::output {
namespace {

bool may_have_ports(const store::RunSummary::Entry& entry) {
  return std::ranges::any_of(entry.second.measured, [](const store::Measured& measured) {
    return std::ranges::any_of(split(measured.backends, ' '), [](const std::string& backend) {
      return backend.starts_with("fabric=") && backend != "fabric=shm";
    });
  });
}

}  // namespace

std::string name_run(const store::RunSummary& summary) {
  std::set<std::string> hosts;
  for (const store::Invocation& invocation : summary.manifest.invocations) {
    for (const std::string& host : invocation.host_names()) hosts.insert(host);
  }
  const std::string where = hosts.size() > 4 ? fmt::format("{} hosts", hosts.size())
                                             : join(std::vector(hosts.begin(), hosts.end()), ", ");
  return summary.path.string() + (hosts.empty() ? "" : " on " + where);
}

std::string count_records(const store::RunSummary& summary) {
  return fmt::format("{} ok, {} skipped, {} failed", summary.count(store::Status::kOk),
                     summary.count(store::Status::kSkipped), summary.count(store::Status::kFailed));
}

std::string describe_missing(const store::RunSummary& summary) {
  if (summary.missing() == 0) return "";
  return fmt::format(" The run is incomplete: {} are missing, which run --resume measures.",
                     summary.missing());
}

std::vector<std::string> limits_reached(const store::RunSummary& shown,
                                        const store::RunSummary& whole) {
  if (!whole.manifest.plan.until) return {};
  const CaseNames names(whole);
  return store::limits_reached(shown,
                               [&](const plan::CaseKey& key) { return names.short_name(key); });
}

TextTable counter_table(const store::RunSummary& summary, const Selection& selection) {
  TextTable table{.title = "Port counters that rose",
                  .columns = {{"benchmark"},
                              {"counter"},
                              {"rise", true},
                              {"ports", true},
                              {"most on"},
                              {"there", true}}};
  if (std::ranges::none_of(summary.cases, may_have_ports)) return table;

  using ByPort = std::map<std::string, std::uint64_t>;
  std::map<std::pair<std::string, std::string>, ByPort> counters;
  store::for_each_record(summary.path, [&](store::Record& record) {
    if (!selection.keeps(record)) return;
    // Ranks that share a port have all seen the same events.
    std::map<std::pair<std::string, std::string>, std::uint64_t> once;
    for (const store::RankRecord& rank : record.ranks) {
      for (const auto& [key, rise] : rank.counters) {
        if (rise == 0) continue;
        const std::size_t slash = key.find('/');
        std::uint64_t& most = once[{key.substr(slash + 1), rank.host + " " + key.substr(0, slash)}];
        most = std::max(most, rise);
      }
    }
    for (const auto& [where, rise] : once) {
      counters[{record.benchmark, where.first}][where.second] += rise;
    }
  });
  for (const auto& [counter, ports] : counters) {
    std::uint64_t total = 0;
    for (const auto& port : ports) total += port.second;
    const auto& most = *std::ranges::max_element(ports, {}, &ByPort::value_type::second);
    table.rows.push_back({counter.first, counter.second, std::to_string(total),
                          std::to_string(ports.size()), most.first, std::to_string(most.second)});
  }
  return table;
}

}  // namespace hetbench::harness::output
