#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"
#include "microbench/perftest/report.hpp"

namespace hetbench::harness {
namespace {

/// A software device can have any name, so an unknown name shows nothing.
std::optional<Fidelity> fidelity_shown_by(const perftest::Report& report) {
  const std::string device = report.setting("device");
  if (device.starts_with("rxe") || device.starts_with("siw")) return Fidelity::kSoftware;
  if (report.setting("linktype") == "IB") return Fidelity::kHardware;
  for (const char* driver : {"mlx4_", "mlx5_", "bnxt_re", "irdma", "cxgb4_", "qedr", "efa_"}) {
    if (device.starts_with(driver)) return Fidelity::kHardware;
  }
  return std::nullopt;
}

Params perftest_params(const perftest::Report& report) {
  Params params{{"verb", report.verb}};
  const auto copy = [&](const char* key, const char* setting) {
    if (!report.setting(setting).empty()) params.set(key, require_amount(report.setting(setting)));
  };
  if (!report.latency) {
    params.set("direction", report.bidirectional ? "both" : "one");
    params.set("batch", 1);
    copy("batch", "postlist");
    copy("depth", "txdepth");
    copy("queue_pairs", "numberofqps");
  }
  // Modes that our benchmarks lack appear only when they are on, so such a case matches none.
  if (const std::string type = report.setting("connectiontype"); !type.empty() && type != "RC") {
    params.set("connection", lower_case(type));
  }
  if (report.events) params.set("events", true);
  for (const auto& [key, setting] : {std::pair{"immediate", "immediate"},
                                     {"dual_port", "dualport"},
                                     {"shared_receive_queue", "usingsrq"},
                                     {"gpu_memory", "usecudamemory"},
                                     {"gpu_memory", "userocmmemory"}}) {
    if (report.setting(setting) == "ON") params.set(key, true);
  }
  return params;
}

/// The limit is a parameter only where it decides otherwise than our default would. Elsewhere it
/// would keep the case from matching ours for no reason.
void add_inline_limit(const perftest::Report& report, const Catalog& catalog, Imported& record) {
  const auto theirs = number_in(report.setting("maxinlinedata"));
  const Benchmark* benchmark = catalog.find(record.benchmark);
  if (!theirs || benchmark == nullptr || (report.verb != "write" && report.verb != "send")) return;
  const auto ours = parse_quantity(benchmark->find_parameter("inline")->fallback, Unit::kBytes);
  const double size = record.params.number("size");
  if ((size <= *theirs) != (size <= ours)) record.params.set("inline", *theirs);
}

void mark_echoes(const perftest::Report& report, Imported& record) {
  std::string figures = Benchmark{.name = record.benchmark}.describe(record.params);
  for (const Measurement& metric : record.metrics) figures += fmt::format(" {}", metric.value);
  if (report.from_json) {
    record.echo_of = figures;
    return;
  }
  record.marks.push_back(figures);
  if (report.local.queue_pair.empty()) return;
  const auto& client = report.from_server ? report.remote : report.local;
  const std::string connection =
      fmt::format("{} {}", client.queue_pair, record.params.number("size"));
  (report.from_server ? record.echo_of : record.marks.emplace_back()) = connection;
}

Imported perftest_record(const perftest::Report& report) {
  Imported record;
  record.benchmark = report.latency ? "rdma/latency" : "rdma/bandwidth";
  record.params = perftest_params(report);
  record.source = "perftest";
  record.backends = {{"fabric", "verbs"}};
  record.shown_fidelity = fidelity_shown_by(report);
  if (report.latency) {
    record.notes.insert("perftest leaves its two slowest samples out of the median and the mean.");
  }
  if (report.local.port.empty() || report.remote.port.empty()) return record;
  record.ranks = {
      {.host = report.local.port,
       .role = report.from_server ? "target" : "initiator",
       .adapter = report.setting("device")},
      {.host = report.remote.port, .role = report.from_server ? "initiator" : "target"}};
  if (report.local.port == report.remote.port) {
    record.notes.insert("Both ends used one port, so the traffic never reached the cable.");
  }
  return record;
}

}  // namespace

Imports read_perftest(std::string_view text, const Catalog& catalog) {
  Imports imports;
  for (const perftest::Report& report : perftest::parse_output(text)) {
    const Imported common = perftest_record(report);
    for (const perftest::Row& row : report.rows) {
      Imported& record = add_import(imports, common);
      record.params.set("size", row.size);
      add_inline_limit(report, catalog, record);
      for (const auto& [name, value] : row.metrics) {
        const Unit rate = name == "throughput" ? Unit::kOpsPerSecond : Unit::kBytesPerSecond;
        record.metrics.push_back(
            imported_metric(name, value, report.latency ? Unit::kSeconds : rate));
      }
      if (row.metrics.empty()) {
        record.status = Status::kSkipped;
        record.reason = "perftest printed zeros, as when it cannot calibrate its clock";
      }
      mark_echoes(report, record);
    }
  }
  return imports;
}

}  // namespace hetbench::harness
