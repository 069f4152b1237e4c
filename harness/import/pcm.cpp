#include "hardware/counters/pcm.hpp"

#include "core/words.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness::import {
namespace {

using counters::Tool;

counters::Counts average_of_log(std::string_view text, Tool tool, double interval) {
  counters::PcmReader reader(tool, interval);
  counters::Average average;
  for_each_line(text, [&](std::string_view line) {
    if (const auto other = counters::pcm_tool_of(line); other && other != tool) {
      throw InputError("the output of {} follows that of {}; give each a file of its own",
                       to_string(*other), to_string(tool));
    }
    if (const auto sample = reader.read(line)) average.add(*sample);
  });
  if (const auto sample = reader.finish()) average.add(*sample);
  return average.counts();
}

std::optional<Tool> first_pcm_tool(std::string_view text) {
  std::optional<Tool> tool;
  for_each_line(text, [&](std::string_view line) {
    if (!tool) tool = counters::pcm_tool_of(line);
  });
  return tool;
}

}  // namespace

void read_pcm(std::string_view text, std::optional<double> interval, Reading& reading) {
  const std::optional<Tool> tool = first_pcm_tool(text);
  if (!tool) return;
  const counters::Counts counts = average_of_log(text, *tool, interval.value_or(1));
  if (counts.empty()) {
    return reading.leave_out(
        0, fmt::format("{} printed no sample; let it run longer", to_string(*tool)));
  }

  Imported record;
  record.source = to_string(*tool);
  record.benchmark = "pcm/" + record.source.substr(record.source.find('-') + 1);
  record.shown_fidelity = Fidelity::kHardware;  // No guest is shown these counters.
  const bool has_rates = tool != Tool::kPcmPcie || interval;
  for (const counters::CounterMetric& metric : counters::counter_metrics()) {
    const std::optional<double> value = metric.value_in(counts);
    if (value && (has_rates || !metric.is_rate())) {
      record.metrics.push_back({metric.name, *value, metric.unit});
    }
  }
  if (!has_rates) {
    record.notes.insert(
        "pcm-pcie does not print its interval; for rates, import with --set interval=1s or the "
        "one that was used.");
  }
  const double rejected = counts.at(counters::kRejected);
  if (rejected > 0) record.notes.insert("Impossible counts were left out; see rejected_counts.");
  if (record.metrics.size() == 1) {
    record.skip(rejected > 0 ? "every sample has impossible counts"
                             : "it has no ratio, and its rates need --set interval=SECONDS");
  }
  add_import(reading.records, std::move(record));
}

}  // namespace hetbench::harness::import
