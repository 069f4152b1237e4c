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
  bool from_server = false;
  bool from_json = false;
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

bool is_output(std::string_view text);

/// Every report has rows. Throws InputError if there is none, or if one is cut short.
std::vector<Report> parse_output(std::string_view text);

}  // namespace hetbench::perftest
