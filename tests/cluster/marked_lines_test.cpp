#include "harness/launch/marked_lines.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <map>
#include <random>

#include <hetbench/detail/posix.hpp>

#include "core/names.hpp"

namespace hetbench::harness::launch {
namespace {

using Reports = std::vector<std::optional<std::string>>;

std::string output_of(std::size_t speaker, const Reports& reports) {
  const FileDescriptor file(memfd_create("output", 0));
  ReportSender sender(file.get(), speaker);
  for (const auto& report : reports) {
    sender.send(speaker, report.value_or(""));
    say_line(file.get(), marked_line(LineKind::kPulse, speaker));
  }
  std::string output(lseek(file.get(), 0, SEEK_CUR), '\0');
  EXPECT_EQ(pread(file.get(), output.data(), output.size(), 0), std::ssize(output));
  return output;
}

std::map<std::size_t, Reports> reports_in(const std::string& output) {
  std::map<std::size_t, ReportReceiver> receivers;
  std::map<std::size_t, Reports> reports;
  for (const std::string& line : split(output, '\n')) {
    const std::optional<MarkedLine> marked = read_marked_line(line);
    if (!marked) continue;
    if (const auto received = receivers[marked->speaker].take(*marked))
      reports[received->rank].push_back(received->report);
  }
  return reports;
}

/// Passes the ranks' output on as a launcher does that knows nothing of lines.
std::string mixed(std::vector<std::string> outputs, std::size_t message, std::string_view label,
                  std::mt19937& random) {
  std::string all;
  while (!outputs.empty()) {
    std::string& output = outputs[random() % outputs.size()];
    all.append(label).append(output.substr(0, message));
    output.erase(0, message);
    std::erase(outputs, "");
  }
  return all;
}

TEST(MarkedLines, ReportsSurviveALauncherThatCutsAndMixesLines) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::map<std::size_t, Reports> sent;
    std::vector<std::string> outputs;
    for (const std::size_t rank : {0, 7, 19999}) {
      for (const std::size_t longest : {10, 20000, 500, 5000}) {
        std::string report(1 + random() % longest, ' ');
        for (char& letter : report) letter = " 12"[random() % 3];
        sent[rank].emplace_back(report);
      }
      outputs.push_back(output_of(rank, sent[rank]));
    }
    for (const std::size_t message : {1024, 4095}) {
      const std::string output = mixed(outputs, message, "", random);
      ASSERT_EQ(reports_in(output), sent) << seed;
      for (const std::string& line : split(output, '\n'))
        ASSERT_TRUE(line.empty() || has_mark(line)) << line;
      ASSERT_EQ(reports_in(mixed(outputs, message, "[1,7]<stdout>:", random)), sent) << seed;
    }
  }
}

TEST(MarkedLines, AReportWithAChangedDigitIsLostAndTheNextIsNot) {
  std::string output = output_of(3, {std::string(2000, '1') + "[7]", "next"});
  const auto change_a_copy = [&] { output.replace(output.find("[7]"), 3, "[8]"); };
  change_a_copy();
  EXPECT_EQ(reports_in(output).at(3), (Reports{std::string(2000, '1') + "[7]", "next"}));
  change_a_copy();
  EXPECT_EQ(reports_in(output).at(3), (Reports{std::nullopt, "next"}));
}

TEST(MarkedLines, ALongReasonWithLineBreaksIsOneShortLine) {
  const std::string line = marked_line(LineKind::kFatal, 999999, "a\nb" + std::string(5000, 'c'));
  EXPECT_LE(line.size(), kLongestLine);
  EXPECT_TRUE(read_marked_line(line).value_or(MarkedLine{}).rest.starts_with("a bccc"));
}

TEST(MarkedLines, OtherOutputIsNotTakenForOne) {
  EXPECT_FALSE(has_mark("h 0 0 hello"));
  for (const char* line : {"", "h 0 0 hello", "\x02", "\x03\x02", "\x02\x03", "\00200000000\x03"})
    EXPECT_FALSE(read_marked_line(line)) << line;
}

}  // namespace
}  // namespace hetbench::harness::launch
