#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Reads what perftest's ib_* tools print, and the JSON that they write.
namespace hetbench::perftest {

struct Row {
  double size = 0;
  /// These have the names and units of rdma/latency or rdma/bandwidth. There are none for a row of
  /// zeros, which perftest prints when it cannot calibrate its clock.
  std::map<std::string, double> metrics;
};

/// One end of one run of a tool.
struct Report {
  std::string verb;
  bool latency = false;  ///< If this is false, the run measured bandwidth.
  bool bidirectional = false;
  bool events = false;
  bool gpu_memory = false;  ///< This holds for one end. The other does not learn of it.
  /// This is true with --run_infinitely, which prints a row every few seconds.
  bool ran_until_stopped = false;
  bool from_server = false;
  bool from_json = false;
  std::size_t line = 0;  ///< Its title is on this line.
  std::string failure;   ///< These are the program's own words, if it told of a failure.
  /// This is the heading. Its keys are the letters and digits of each name, such as "txdepth".
  std::map<std::string, std::string> settings;
  struct End {
    std::string port;        ///< This is its GID, or its LID. JSON has neither.
    std::string queue_pair;  ///< This is the whole address, which no other connection shares.
  } local, remote;
  std::vector<Row> rows;

  /// Returns an empty string if the heading lacks the setting.
  [[nodiscard]] std::string setting(const std::string& name) const;
};

struct Problem {
  std::size_t line = 0;
  std::string text;
  bool is_loss = true;  ///< If this is false, no result is missing.
};

struct Output {
  std::vector<Report> reports;  ///< These are whole, and each has rows.
  std::vector<Problem> problems;
  std::vector<Report> unfinished;  ///< These ended early, and each has a problem too.
};

bool is_json(std::string_view text);
bool is_text(std::string_view text);

/// Reads a log with any number of runs, and other text around them.
Output read_text_report(std::string_view text);
/// Reads one document.
Output read_json_report(std::string_view text);

/// Reads text or JSON. Throws InputError if there is no report, or if one is lost.
std::vector<Report> parse_output(std::string_view text);

}  // namespace hetbench::perftest
