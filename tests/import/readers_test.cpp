#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "harness/import/formats.hpp"

namespace hetbench::harness::import {
namespace {

std::map<std::string, std::string> made_up_logs() {
  std::map<std::string, std::string> logs;
  for (const auto& file : std::filesystem::directory_iterator(HETBENCH_IMPORT_INPUTS)) {
    std::ostringstream text;
    text << std::ifstream(file.path()).rdbuf();
    logs[file.path().filename().string()] = text.str();
  }
  return logs;
}

/// Empty if the text is refused.
std::set<std::string> figures_in(std::string_view text) {
  std::set<std::string> figures;
  try {
    for (const Imported& record : read_any_format(text, {}, 1.0).records) {
      for (const store::Measurement& metric : record.metrics) {
        figures.insert(fmt::format("{} {} {}", record.benchmark, metric.name, metric.value));
      }
    }
  } catch (const InputError&) {
    return {};
  }
  return figures;
}

TEST(ImportReaders, NoCutOfALogGivesAnotherFigure) {
  for (const auto& [name, log] : made_up_logs()) {
    // A CSV has no end to look for, and the singletons are refused only when they are whole.
    if (name.starts_with("csv") || name == "nccl-singletons.txt") continue;
    const std::set<std::string> whole = figures_in(log);
    ASSERT_FALSE(whole.empty()) << name;
    // The figures are near the end. A step of 3 cuts most numbers twice.
    for (std::size_t cut = 1; cut < std::min<std::size_t>(log.size(), 200); cut += 3) {
      const std::set<std::string> part = figures_in(log.substr(0, log.size() - cut));
      ASSERT_TRUE(std::ranges::includes(whole, part)) << name << " less " << cut << " bytes";
    }
  }
}

TEST(ImportReaders, SplicedLogsAreReadOrRefused) {
  std::vector<std::string> logs;
  for (const auto& entry : made_up_logs()) logs.push_back(entry.second);
  std::mt19937 random(1);
  std::size_t read = 0;
  for (int round = 0; round < 600; ++round) {
    std::string log = logs[random() % logs.size()];
    for (int splice = 0; splice < 3; ++splice) {
      const std::string& other = logs[random() % logs.size()];
      const std::size_t at = random() % (log.size() + 1), removed = random() % 20;
      const std::size_t from = random() % other.size(), added = random() % 80;
      log.replace(at, removed, other, from, added);
    }
    ASSERT_NO_THROW(read += figures_in(log).empty() ? 0 : 1) << log;
  }
  EXPECT_GT(read, 100U);
}

}  // namespace
}  // namespace hetbench::harness::import
