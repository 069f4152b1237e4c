#include "harness/output/counter_table.hpp"

#include <algorithm>

#include "core/names.hpp"
#include "harness/store/run_directory.hpp"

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

TextTable counter_table(const store::RunSummary& summary) {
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
  store::read_records(store::records_file(summary.path), [&](store::Record& record,
                                                             std::string_view /*line*/) {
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
