#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

/// A rank that mpirun or srun started speaks to the harness in lines on its standard output. Each
/// has a checksum, a kind, the number of the rank that speaks, a sequence number and the rest,
/// between two control characters that mark it.
///
/// Launchers pass output on in messages that may end in the middle of a line, and put labels and
/// other ranks' messages between them. So every line is written twice, and a damaged copy is
/// dropped. Both copies together are no longer than a message, so at most one of them is cut.
namespace hetbench::harness::launch {

enum class LineKind : char {
  kHello = 'h',    ///< The rest is the rank's process id.
  kPiece = 'p',    ///< The rest is the next piece of a report.
  kReport = 'r',   ///< The pieces so far are a whole report, and the rest says of which rank.
  kWaiting = 'w',  ///< It is out of time or told to end, and was waiting for the others.
  kBusy = 'b',     ///< It is out of time or told to end, and was not waiting.
  kCrashed = 'c',  ///< The rest is the number of the signal.
  kPulse = 'a',    ///< It is alive, and can reach the harness.
  kDone = 'd',     ///< Only the ending of MPI is left.
  kFatal = 'f',    ///< The rest says why the job cannot start.
};

/// Slurm's messages have 1,024 bytes, Open MPI's about 4,096, and Hydra's more.
inline constexpr std::size_t kLongestLine = 512;

/// Returns a line that is no part of a report, with no more of `rest` than fits.
std::string marked_line(LineKind kind, std::size_t speaker, std::string_view rest = {});

/// Writes both copies of a line, and ends the process if the launcher is gone, since then nobody
/// can be told. A signal handler may call it.
void say_line(int descriptor, const std::string& line);

/// Sends one speaker's reports, however long they are.
class ReportSender {
 public:
  ReportSender(int descriptor, std::size_t speaker) : descriptor_(descriptor), speaker_(speaker) {}

  /// Two threads of a rank may give up, and so call this, at once.
  void send(std::size_t rank, std::string_view report);

 private:
  int descriptor_;
  std::size_t speaker_;
  std::mutex speaking_;
  std::size_t sequence_ = 0;
};

struct MarkedLine {
  LineKind kind = LineKind::kHello;
  std::size_t speaker = 0;
  std::size_t sequence = 0;  ///< This counts the lines of a speaker's reports.
  std::string rest;
};

/// Tells marked lines, and the parts of those that were cut, from other output.
bool has_mark(std::string_view line);

/// Returns nothing for other output, and for a damaged copy.
std::optional<MarkedLine> read_marked_line(std::string_view line);

/// Puts one speaker's reports together.
class ReportReceiver {
 public:
  struct Received {
    std::size_t rank = 0;
    std::optional<std::string> report;  ///< This is absent if both copies of a piece were lost.
  };

  /// Takes any of the speaker's lines, and returns a report if the line ends one.
  std::optional<Received> take(const MarkedLine& line);

 private:
  std::size_t next_sequence_ = 0;
  std::optional<std::string> pieces_ = "";
};

}  // namespace hetbench::harness::launch
