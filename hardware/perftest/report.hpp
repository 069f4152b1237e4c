#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Reads what perftest's ib_* tools print, and the JSON that they write.
namespace hetbench::perftest {

struct Row {
  double size = 0;
  /// With the names and units of rdma/latency or rdma/bandwidth. Empty for a row of zeros, which
  /// perftest prints when it cannot calibrate its clock.
  std::map<std::string, double> metrics;
};

/// One end of one run of a tool.
struct Report {
  std::string verb;
  bool latency = false;  ///< Else bandwidth.
  bool bidirectional = false;
  bool events = false;
  bool gpu_memory = false;         ///< Of this end. The other end does not learn of it.
  bool ran_until_stopped = false;  ///< With --run_infinitely, which prints a row every few seconds.
  bool from_server = false;
  bool from_json = false;
  std::size_t line = 0;  ///< Of its title.
  std::string failure;   ///< The program's own words, if it told of one.
  /// The heading, by the letters and digits of each name: "txdepth", "device".
  std::map<std::string, std::string> settings;
  struct End {
    std::string port;        ///< Its GID, or its LID. JSON has neither.
    std::string queue_pair;  ///< The whole address, which no other connection shares.
  } local, remote;
  std::vector<Row> rows;

  /// Empty if the heading lacks it.
  [[nodiscard]] std::string setting(const std::string& name) const;
};

struct Problem {
  std::size_t line = 0;
  std::string text;
  bool is_loss = true;  ///< Else no result is missing.
};

struct Output {
  std::vector<Report> reports;  ///< The whole ones. Each has rows.
  std::vector<Problem> problems;
  std::vector<Report> unfinished;  ///< Those that ended early. Each has a problem too.
};

bool is_json(std::string_view text);
bool is_text(std::string_view text);

/// Reads a log with any number of runs, and other text around them.
Output read_text_report(std::string_view text);
/// Reads one document.
Output read_json_report(std::string_view text);

/// Reads either. Throws InputError if there is no report, or if one is lost.
std::vector<Report> parse_output(std::string_view text);

}  // namespace hetbench::perftest
