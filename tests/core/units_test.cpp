#include <gmock/gmock.h>

#include <cmath>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

namespace hetbench {
namespace {

double quantity(std::string_view text, Unit unit) {
  return static_cast<double>(parse_quantity(text, unit));
}

TEST(Units, WhateverIsPrintedIsReadBack) {
  for (const Unit& unit : {Unit::kOne, Unit::kSeconds, Unit::kBytes, Unit::kBytesPerSecond,
                           Unit::kOpsPerSecond, Unit::kFlopsPerSecond, Unit("W"), Unit("m"),
                           Unit("tokens/s"), Unit("errors_per_hour"), Unit("\u00b0C")}) {
    for (int exponent = -10; exponent < 17; ++exponent) {
      const double value = 6.02 * std::pow(10, exponent);
      std::string text = format_measured(value, unit);
      EXPECT_NEAR(quantity(text, unit) / value, 1, 0.006) << text;
      std::erase(text, ' ');
      EXPECT_NEAR(quantity(text, unit) / value, 1, 0.006) << text;
    }
  }
  for (const double seconds : {42, 200, 7500}) {
    EXPECT_EQ(quantity(format_wait(seconds), Unit::kSeconds), seconds);
  }
  EXPECT_EQ(quantity("600TFLOP/s", Unit::kFlopsPerSecond), 600e12);
  EXPECT_EQ(quantity("1.5 PFLOPS", Unit::kFlopsPerSecond), 1.5e15);
  EXPECT_THROW(quantity("1 min 30", Unit::kSeconds), InputError);
}

TEST(Units, UsualSpellingsBecomeBaseUnits) {
  const std::vector<std::tuple<std::string, std::string, double>> spellings = {
      {"usec", "s", 1e-6},
      {"msecs", "s", 1e-3},
      {"Seconds", "s", 1},
      {"MiB", "B", 0x1p20},
      {"bytes", "B", 1},
      {"GB/sec", "B/s", 1e9},
      {"MBps", "B/s", 1e6},
      {"Mbps", "B/s", 125e3},
      {"gbps", "B/s", 125e6},
      {"Gbits/sec", "B/s", 125e6},
      {"GBytes/sec", "B/s", 1e9},
      {"kb/s", "B/s", 125},
      {"ops/s", "op/s", 1},
      {"Mops/s", "op/s", 1e6},
      {"Mpps", "op/s", 1e6},
      {"IOPS", "op/s", 1},
      {"kIOPS", "op/s", 1e3},
      {"GFLOPS", "FLOP/s", 1e9},
      {"%", "1", 0.01}};
  for (const auto& [written, base, factor] : spellings) {
    const ScaledUnit read = parse_unit(written);
    EXPECT_EQ(to_string(read.unit), base) << written;
    EXPECT_DOUBLE_EQ(static_cast<double>(read.factor), factor) << written;
  }
}

TEST(Units, OthersAreKeptAsTheyAre) {
  for (const char* symbol : {"W", "C", "K", "tokens/s", "t/s", "m/s", "GT/s", "MHz", "ops", "dB"}) {
    const ScaledUnit read = parse_unit(symbol);
    EXPECT_EQ(to_string(read.unit), symbol);
    EXPECT_EQ(read.factor, 1);
    EXPECT_EQ(unit_from(symbol), read.unit);
  }
  EXPECT_EQ(format_measured(12345.6, Unit("tokens/s")), "12346 tokens/s");
  EXPECT_EQ(quantity("1.2kW", Unit("W")), 1200);
  EXPECT_DOUBLE_EQ(quantity("500 mW", Unit("W")), 0.5);
  EXPECT_THROW(quantity("350K", Unit("C")), InputError);
  EXPECT_THROW(quantity("80 C", Unit("W")), InputError);
}

TEST(Units, WhatMayBeBitsOrBytesIsRefused) {
  for (const char* symbol : {"mb/s", "gb/sec", "GBPS", "Gb"}) {
    EXPECT_THAT([&] { parse_unit(symbol); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("bits or bytes")));
  }
  for (const char* symbol : {"", "2.5", "a\nb", "a unit whose name goes on and on and on"}) {
    EXPECT_THROW(parse_unit(symbol), InputError) << symbol;
  }
  EXPECT_THROW(unit_from("us"), InputError);
}

TEST(Units, ANetworkRateIsAlsoInBits) {
  EXPECT_EQ(format_network_rate(49.1e9), "49.1 GB/s (393 Gb/s)");
}

}  // namespace
}  // namespace hetbench
