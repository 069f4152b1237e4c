#include <nlohmann/json.hpp>

#include "hardware/perftest/report.hpp"
#include "harness/import/commands.hpp"
#include "harness/import/failures.hpp"
#include "harness/import/formats.hpp"
#include "harness/import/streams.hpp"

namespace hetbench::harness::import {
namespace {

/// Returns all of `text` if the object that it starts with is never closed.
std::string_view first_object(std::string_view text) {
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"' || text[i] == '\n') {
      quoted = !quoted && text[i] == '"';
    } else if (!quoted && text[i] == '{') {
      ++depth;
    } else if (!quoted && text[i] == '}' && --depth == 0) {
      return text.substr(0, i + 1);
    }
  }
  return text;
}

void read_json_document(std::string_view text, const Catalog& catalog, Reading& reading) {
  const auto read = [&](const char* tool, auto* reader) {
    try {
      reader(text, reading);
    } catch (const nlohmann::json::exception& error) {
      // The library quotes the input, and nccl-tests' holds the user's whole environment.
      const std::string_view cause = error.what();
      reading.leave_out(
          0, fmt::format("the JSON of {} is cut short or damaged; run it again ({:.200})", tool,
                         cause.substr(0, cause.find("; last read"))));
    }
  };
  if (perftest::is_json(text)) {
    read_perftest(perftest::read_json_report(text), catalog, reading);
  } else if (mentions(text, "\"benchmarks\"") ||
             (mentions(text, "\"context\"") && mentions(text, "\"num_cpus\""))) {
    read("Google Benchmark", read_gbench_json);
  } else if (mentions(text, "\"nvbandwidth\"")) {
    read("nvbandwidth", read_nvbandwidth_json);
  } else if (mentions(text, "\"nccl_version\"") || mentions(text, "\"bus_bw\"")) {
    read("nccl-tests", read_nccl_json);
  }
}

/// A document starts a line, or follows another.
void read_json_documents(std::string_view text, const Catalog& catalog, Reading& reading) {
  std::size_t line = 1;
  const auto* counted = text.begin();
  while (!(text = trim(text)).empty()) {
    if (text.starts_with('{')) {
      line += static_cast<std::size_t>(std::count(counted, text.begin(), '\n'));
      counted = text.begin();
      const std::string_view document = first_object(text);
      const std::size_t first = reading.records.size();
      read_json_document(document, catalog, reading);
      for (Imported& record : std::span(reading.records).subspan(first)) record.line = line;
      text.remove_prefix(document.size());
    } else {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    }
  }
}

Reading read_stream(std::string_view text, const Catalog& catalog, std::optional<double> interval) {
  Reading reading;
  if (read_csv(text, catalog, reading)) return reading;
  read_json_documents(text, catalog, reading);
  if (perftest::is_text(text)) read_perftest(perftest::read_text_report(text), catalog, reading);
  read_osu(text, reading);
  read_nccl_text(text, reading);
  read_nvbandwidth_text(text, reading);
  read_nvshmem(text, reading);
  read_gbench_tables(text, reading);
  read_pcm(text, interval, reading);
  return reading;
}

/// A tool that names its hosts knows better than the launcher, which names where rank 0 ran.
void place_by_stream(const Stream& stream, std::size_t streams_with_results, Imported& record) {
  if (record.params.find("host") != nullptr || record.context.find("hosts") != nullptr) return;
  if (!stream.host.empty()) {
    record.params.set("host", stream.host);
    record.context.erase("host");
  } else if (!stream.heading.empty()) {
    record.context.set("host", stream.heading);
  }
  if (streams_with_results > 1 && !stream.task.empty()) record.context.set("task", stream.task);
}

/// A table that was cut between two rows looks whole.
void warn_of_early_end(std::string_view text, Reading& reading) {
  for (const char* sign : {"MPI_ABORT", "exited on signal", "BAD TERMINATION", "CANCELLED AT"}) {
    const std::size_t at = text.find(sign);
    if (at == text.npos) continue;
    const auto line = static_cast<std::size_t>(std::ranges::count(text.substr(0, at), '\n') + 1);
    return reading.warn(line, fmt::format("a step of the job ended early ({}). If that was a "
                                          "benchmark, its last rows are missing",
                                          sign));
  }
}

bool is_finished(const Imported& record) { return !record.unfinished; }

Reading read_streams(const std::string& text, const Catalog& catalog,
                     std::optional<double> interval) {
  const std::vector<Stream> streams = split_streams(text);
  std::vector<Reading> readings;
  readings.reserve(streams.size());
  std::size_t with_results = 0, records = 0;
  for (const Stream& stream : streams) {
    const Reading& own = readings.emplace_back(read_stream(stream.text, catalog, interval));
    if (std::ranges::any_of(own.records, is_finished)) ++with_results;
    check_record_limit(records += own.records.size());
  }
  const EchoedCommands commands(streams);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    const std::string crash = fmt::format("{:.200}", crash_message(streams[i].text));
    for (Imported& record : readings[i].records) {
      record.line = streams[i].line_in_file(record.line);
      place_by_stream(streams[i], with_results, record);
      commands.describe(streams[i], record);
      if (record.unfinished && record.reason.empty()) record.reason = crash;
    }
    // Where the host is unknown, the reader's remark says all that there is to say.
    std::erase_if(readings[i].records, [](const Imported& record) {
      return record.unfinished && !record.names_its_host();
    });
  }
  Reading silent, all;
  add_silent_hosts(streams, readings, silent);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    for (Remark& remark : readings[i].remarks) {
      remark.line = streams[i].line_in_file(remark.line);
      all.add(std::move(remark));
    }
    all.take(std::move(readings[i].records));
  }
  for (Remark& remark : silent.remarks) all.add(std::move(remark));
  all.take(std::move(silent.records));
  std::ranges::stable_partition(all.records, is_finished);
  return all;
}

}  // namespace

Reading read_any_format(std::string_view text, const Catalog& catalog,
                        std::optional<double> interval) {
  const std::string plain = plain_text(text);
  if (trim(plain).empty()) throw InputError("it is empty");
  Reading reading;
  if (read_csv(plain, catalog, reading)) return reading;
  reading = read_streams(plain, catalog, interval);
  // A lone table that stops without a sign of a crash was more likely copied in part.
  if (std::ranges::any_of(reading.records, [](const Imported& record) {
        return is_finished(record) || !record.reason.empty();
      })) {
    for (Imported& record : reading.records) {
      if (record.unfinished && record.reason.empty())
        record.reason = "its output ends before its results do";
    }
    warn_of_early_end(plain, reading);
    return reading;
  }
  const auto loss = std::ranges::find(reading.remarks, true, &Remark::is_loss);
  if (loss != reading.remarks.end()) throw InputError("{}", loss->with_line());
  reading.records.clear();
  if (!reading.remarks.empty()) return reading;
  throw InputError(
      "it holds no results in a known format, and begins '{:.60}'. The formats are those of "
      "perftest, OSU, nccl-tests, nvbandwidth, NVSHMEM's perftest and Google Benchmark, each with "
      "its heading; the unedited -csv of pcm-pcie, pcm-memory and pcm-iio; and CSV with a row "
      "that names the columns benchmark, metric, value and unit",
      trim(plain).substr(0, trim(plain).find('\n')));
}

}  // namespace hetbench::harness::import
