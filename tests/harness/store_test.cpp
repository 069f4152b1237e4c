#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include <numeric>

#include <hetbench/error.hpp>

#include "harness/store/declaration.hpp"
#include "harness/store/json_field.hpp"
#include "harness/store/record.hpp"
#include "harness/store/statistics.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::harness::store {
namespace {

Record sample_record() {
  Record record{
      {"a/b", {{"size", 8}, {"duration", 0.2}, {"on", true}, {"label", "\"q\"\n\u00e9"}}}};
  record.repetition = 4;
  record.backends = {{"fabric", "shm"}};
  record.metrics = {{"time", 1.0 / 3, Unit::kSeconds, Better::kLower}};
  record.checks = {{"right", true}};
  record.notes = {"a note"};
  return record;
}

TEST(StoredDeclaration, MarksTimelinesAndReferencesOnlyWhereThereAreSome) {
  const Json json = declaration_to_json(
      {.metrics = {{.name = "rate"}, {.name = "pace", .combine = Combine::kTimeline}},
       .figures = {{.kind = FigureKind::kTimeline}, {.reference = "limit"}}});
  EXPECT_FALSE(json["metrics"][0].contains("timeline"));
  EXPECT_FALSE(json["figures"][0].contains("reference"));
  const Benchmark read = declaration_from_json(JsonField(json));
  EXPECT_EQ(read.metrics[1].combine, Combine::kTimeline);
  EXPECT_EQ(read.figures[0].kind, FigureKind::kTimeline);
  EXPECT_EQ(read.figures[1].reference, "limit");
}

std::vector<Record> read_text(const std::string& text) {
  const test::Scratch scratch;
  std::vector<Record> records;
  read_records(scratch.write("r.jsonl", text),
               [&](Record& record, std::string_view /*line*/) { records.push_back(record); });
  return records;
}

TEST(Records, ReadBackExactly) {
  const std::string line = to_line(sample_record());
  EXPECT_EQ(to_line(read_text(line).at(0)), line);
}

TEST(Records, ATearAnywhereInTheLastLineLosesOnlyThatLine) {
  const std::string line = to_line(sample_record());
  ::testing::internal::CaptureStderr();
  for (std::size_t length = 0; length + 1 < line.size(); ++length) {
    ASSERT_EQ(read_text(line + line.substr(0, length)).size(), 1U) << length;
  }
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::HasSubstr("r.jsonl:2: the last line is torn"));
  EXPECT_EQ(read_text(line + line.substr(0, line.size() - 1)).size(), 2U);
}

TEST(Records, OtherDamageNamesItsLine) {
  const std::string line = to_line(sample_record());
  EXPECT_ERROR(read_text(line + line.substr(0, 30) + "\n" + line), InputError, "r.jsonl:2:");
  EXPECT_ERROR(read_text("{\"format\": 2}\n"), InputError, "needs a newer hetbench");
  EXPECT_ERROR(read_text("{\"format\": 1}\n"), InputError, "no 'benchmark'");
  EXPECT_TRUE(rc::check([&](std::uint16_t position, char byte) {
    std::string damaged = line;
    damaged[position % (line.size() - 1)] = byte;
    try {
      RC_ASSERT(read_text(damaged).size() == 1U);
    } catch (const InputError& error) {
      RC_ASSERT(std::string(error.what()).find("r.jsonl:") != std::string::npos);
    }
  }));
}

TEST(Statistics, TheMediansIntervalMatchesTheBinomialTables) {
  // Sample count, and the rank of the lower limit.
  for (const auto& [count, rank] :
       std::map<int, int>{{2, 1}, {6, 1}, {8, 1}, {9, 2}, {20, 6}, {100, 40}}) {
    std::vector<double> values(count);
    std::iota(values.rbegin(), values.rend(), 1);
    EXPECT_EQ(median(values), (count + 1) / 2.0);
    EXPECT_EQ(median_interval(values, Sampling::kFixed)->low, rank) << count;
    EXPECT_EQ(median_interval(values, Sampling::kFixed)->high, count + 1 - rank) << count;
  }
  EXPECT_FALSE(median_interval({1}, Sampling::kFixed));
}

}  // namespace
}  // namespace hetbench::harness::store
