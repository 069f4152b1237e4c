#include "hardware/perftest/figures.hpp"

#include <array>
#include <cctype>
#include <utility>

#include "core/words.hpp"

namespace hetbench::perftest {
namespace {

void add_latencies(const Report& report, const Cells& cells, Row& row) {
  if (!cells.has("ttypical") && !cells.has("tavg")) {
    throw InputError("the results have neither t_typical nor t_avg");
  }
  const bool halved = report.verb == "write" || report.verb == "send";
  const auto add = [&](const std::string& suffix, double microseconds) {
    if (microseconds == 0) return;
    if (halved) row.metrics["one_way" + suffix] = microseconds / 1e6;
    row.metrics["round_trip" + suffix] = (halved ? 2 : 1) * microseconds / 1e6;
  };
  add("_min", cells.get("tmin"));
  add("_p50", cells.get("ttypical"));
  add("_mean", cells.get("tavg"));
  // Our own percentiles need as many samples as these. N iterations give N-1 samples.
  const double samples = cells.get("iterations", "niterations") - 1;
  if (samples >= 299) add("_p99", cells.get("99percentile", "percentile99"));
  if (samples >= 2995) add("_p999", cells.get("999percentile", "percentile999"));
}

/// JSON names no unit, but the two that it may have are a factor of 119 apart.
double infer_bandwidth_unit(double average, double bytes_per_second) {
  return average > bytes_per_second / std::sqrt(kMebibyte * kGigabit) ? kMebibyte : kGigabit;
}

void add_rates(const Cells& cells, std::optional<double> unit, Row& row) {
  if (!cells.has("bwaverage")) throw InputError("the results have no BW average");
  const double average = cells.get("bwaverage");
  const double rate = cells.get("msgrate") * 1e6;
  if (average == 0 && rate == 0) return;
  if (!unit && rate == 0) {
    throw InputError("without a MsgRate the unit of BW_average is unknown; use the text output");
  }
  if (!unit) unit = infer_bandwidth_unit(average, rate * row.size);
  // With two decimals, a small bandwidth keeps one digit or none.
  row.metrics["bandwidth"] = average < 0.1 && rate > 0 ? rate * row.size : average * *unit;
  row.metrics["throughput"] = rate > 0 ? rate : average * *unit / row.size;
  if (const double peak = cells.get("bwpeak"); peak >= 0.1) {
    row.metrics["bandwidth_peak"] = peak * *unit;
  }
}

}  // namespace

std::string key_of(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key;
}

bool read_title(std::string_view title, Report& report) {
  if (!title.ends_with("Test")) return false;
  constexpr std::array<std::pair<const char*, const char*>, 5> kVerbs = {{{"rdmawrite", "write"},
                                                                          {"rdmaread", "read"},
                                                                          {"send", "send"},
                                                                          {"atomicfetch", "faa"},
                                                                          {"atomiccmp", "cas"}}};
  const std::string key = key_of(title);
  report.latency = mentions(key, "latency");
  report.bidirectional = mentions(key, "bidirectional");
  for (const auto& [start, verb] : kVerbs) {
    if (key.starts_with(start)) report.verb = verb;
  }
  if (key.starts_with("rdmawriteimm") || key.starts_with("sendimm"))
    report.settings["immediate"] = "ON";
  if (mentions(key, "multicast")) report.settings["multicast"] = "ON";
  return !report.verb.empty() && (report.latency || mentions(key, "bw"));
}

void read_memory_settings(Report& report) {
  for (const char* key : {"usecudamemory", "userocmmemory", "usemusamemory"}) {
    report.gpu_memory |= report.setting(key) == "ON";
  }
}

double require_figure(std::string_view word) {
  return word == "inf" || word == "nan" || word == "-nan" ? 0 : require_amount(word);
}

Row row_from(const Report& report, const Cells& cells, std::optional<double> bandwidth_unit) {
  Row row{cells.get("bytes", "msgsize")};
  if (row.size < 1 || row.size != std::floor(row.size)) {
    throw InputError("the results lack a message size in whole bytes");
  }
  if (report.latency) {
    add_latencies(report, cells, row);
  } else {
    add_rates(cells, bandwidth_unit, row);
  }
  return row;
}

}  // namespace hetbench::perftest
