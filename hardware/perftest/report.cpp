#include "hardware/perftest/report.hpp"

#include <utility>

#include "core/words.hpp"
#include "hardware/perftest/figures.hpp"

namespace hetbench::perftest {
namespace {

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  if (text.size() >= 2 && text.front() == '"') return text.substr(1, text.size() - 2);
  return text;
}

/// No JSON library reads the bare words and trailing commas of the versions before 2024. Both
/// forms are flat pairs in two groups, with no punctuation in a value that matters.
Report parse_json(std::string_view text) {
  if (std::ranges::count(text, '{') != std::ranges::count(text, '}') ||
      !trim(text).ends_with('}')) {
    throw InputError("perftest's JSON is cut short; copy the whole file, or run the test again");
  }
  Report report;
  Cells cells;
  bool in_results = false;
  bool has_results = false;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find_first_of("{},\n"));
    const bool closes = text.substr(pair.size()).starts_with('}');
    text.remove_prefix(std::min(text.size(), pair.size() + 1));
    if (const std::size_t colon = pair.find(':'); colon != std::string_view::npos) {
      const std::string key = key_of(pair.substr(0, colon));
      const std::string_view value = unquoted(pair.substr(colon + 1));
      if (key == "results") {
        if (has_results) throw InputError("it holds several reports; give each its own file");
        in_results = true;
      } else if (in_results) {
        cells.set(key, require_figure(value));
      } else if (key != "test") {
        report.settings[key] = value;
      } else if (!read_title(value, report)) {
        throw InputError("'{}' is no test of perftest that can be read", value.substr(0, 60));
      }
    }
    if (closes && std::exchange(in_results, false)) has_results = true;
  }
  if (!has_results || report.verb.empty()) {
    throw InputError("perftest's JSON holds no results; use the file that the client wrote");
  }
  report.from_json = true;
  report.events = report.settings.contains("testwithevents");
  for (const char* key : {"cudadevice", "musadevice"}) {
    if (!report.settings.contains(key) || report.setting(key) == "-1") continue;
    report.gpu_memory = true;
    report.settings["gpu"] = report.setting(key);
  }
  read_memory_settings(report);
  report.rows.push_back(row_from(report, cells, std::nullopt));
  return report;
}

}  // namespace

std::string Report::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

bool is_json(std::string_view text) {
  return trim(text).starts_with('{') && mentions(text.substr(0, 200), "test_info");
}

bool is_text(std::string_view text) {
  return mentions(text, "Dual-port") || mentions(text, "#iterations");
}

Output read_json_report(std::string_view text) {
  try {
    return {.reports = {parse_json(text)}};
  } catch (const InputError& error) {
    return {.problems = {{0, error.what()}}};
  }
}

std::vector<Report> parse_output(std::string_view text) {
  Output output = is_json(text) ? read_json_report(text) : read_text_report(text);
  for (const Problem& problem : output.problems) {
    if (problem.is_loss || output.reports.empty()) throw InputError("{}", problem.text);
  }
  if (output.reports.empty()) throw InputError("perftest printed no results");
  return std::move(output.reports);
}

}  // namespace hetbench::perftest
