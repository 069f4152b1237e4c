#include <rapidcheck.h>

#include <hetbench/error.hpp>
#include <hetbench/parameter.hpp>

#include "core/names.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench {
namespace {

using Values = std::vector<Value>;

Parameter numeric(ParameterType type) { return {.type = type, .max = 1e18, .words = {"auto"}}; }
Values sizes(std::string_view text) { return numeric(ParameterType::kSize).parse(text); }

TEST(Parameter, ReadsValuesAsPeopleWriteThem) {
  EXPECT_EQ(sizes("64, 4KiB,4 kib, 1.5KiB,10M,1GB,1e3,1_024,AUTO"),
            (Values{64, 4096, 1536, 10000000, 1000000000, 1000, 1024, "auto"}));
  EXPECT_EQ(sizes("64..256,128,1000..3000"), (Values{64, 128, 256, 1000, 2000}));
  EXPECT_EQ(numeric(ParameterType::kTime).parse("200ms,0.2,2us,2\u00b5s,1.5min"),
            (Values{0.2, 2e-6, 90}));
  EXPECT_EQ(numeric(ParameterType::kTime).parse("1us..4us"), (Values{1e-6, 2e-6, 4e-6}));
  EXPECT_EQ(numeric(ParameterType::kRate).parse("100Gb/s,12.5GB/s,100Gbps,8Mbit/s"),
            (Values{12500000000, 1000000}));
  EXPECT_EQ(Parameter{.type = ParameterType::kFlag}.parse("on,True,0"), (Values{true, false}));
}

TEST(Parameter, TakesEveryValueInTheRangeOfAnIndex) {
  const Parameter gpu{.name = "peer_gpu", .max = 1023};
  EXPECT_EQ(gpu.parse("0..3"), (Values{0, 1, 2, 3}));
  EXPECT_EQ(gpu.parse("1..4"), (Values{1, 2, 3, 4}));
  EXPECT_ERROR(gpu.parse("3..1"), InputError, "must rise");
  EXPECT_ERROR(gpu.parse("0..1024"), InputError, "out of range");
  EXPECT_ERROR((Parameter{.name = "row", .max = 1e15}.parse("0..1G")), InputError, "at most");
  EXPECT_EQ((Parameter{.name = "threads", .max = 8}.parse("1..4")), (Values{1, 2, 4}));
}

TEST(Parameter, NamesWhatIsWrong) {
  EXPECT_ERROR(sizes("4KiBs"), InputError, "such as 64, 4KiB");
  EXPECT_ERROR(sizes("0.5"), InputError, "whole number");
  EXPECT_ERROR(sizes("-1"), InputError, "out of range");
  EXPECT_ERROR(sizes("1e30"), InputError, "out of range");
  EXPECT_ERROR(sizes("8,,16"), InputError, "missing");
  EXPECT_ERROR(sizes("0..64"), InputError, "start above 0");
  EXPECT_ERROR(sizes("64..8"), InputError, "rise");
  EXPECT_ERROR(sizes("1...8"), InputError, "two dots");
  EXPECT_ERROR(sizes("1,000"), InputError, "comma separates");
  EXPECT_ERROR(sizes("atuo"), InputError, "did you mean 'auto'");
  EXPECT_ERROR(numeric(ParameterType::kRate).parse("100G"), InputError, "12.5GB/s or 100Gb/s");
  EXPECT_ERROR(numeric(ParameterType::kTime).parse("5m"), InputError, "a time such as");
  EXPECT_ERROR(Parameter{.max = 9}.parse("nan"), InputError, "is not a number");
}

TEST(Parameter, ReadsBackWhatItFormats) {
  EXPECT_TRUE(rc::check([](std::uint32_t mantissa, std::uint8_t shift) {
    for (const auto type : {ParameterType::kCount, ParameterType::kSize}) {
      const Value value = std::int64_t{mantissa} << (shift % 24);
      RC_ASSERT(numeric(type).parse(numeric(type).format(value)) == Values{value});
    }
    const Parameter time = numeric(ParameterType::kTime);
    const Values nanoseconds = time.parse(fmt::format("{}ns", mantissa));
    RC_ASSERT(time.parse(time.format(nanoseconds[0])) == nanoseconds);
  }));
}

TEST(Parameter, ReadsBackARangeWhoseDoublingsGrowLongerThanItPrints) {
  for (const ParameterType type : {ParameterType::kNumber, ParameterType::kTime}) {
    const Parameter parameter = numeric(type);
    for (const Value& value : parameter.parse(".577777777..17777704"))
      EXPECT_EQ(parameter.parse(parameter.format(value)), Values{value});
  }
}

TEST(Parameter, DoesNotEndANumberAtANulCharacter) {
  EXPECT_THROW(sizes(std::string_view("4\0KiB", 5)), InputError);
}

TEST(Parameter, AnyTextGivesValuesInRangeOrAnInputError) {
  const auto piece = rc::gen::element<std::string>("1", "0", "9", ".", "..", ",", "e", "-", "K",
                                                   "i", "B", "ms", " ", "inf", "\xff");
  EXPECT_TRUE(rc::check([&] {
    for (int i = 0; i < 50; ++i) {
      const auto pieces = *rc::gen::resize(6, rc::gen::container<std::vector<std::string>>(piece));
      try {
        for (const Value& value :
             Parameter{.type = ParameterType::kSize, .min = 1, .max = 1e9}.parse(
                 join(pieces, ""))) {
          RC_ASSERT(std::get<std::int64_t>(value) >= 1 &&
                    std::get<std::int64_t>(value) <= 1000000000);
        }
      } catch (const InputError& error) {
        RC_ASSERT(!std::string(error.what()).empty());
      }
    }
  }));
}

TEST(Units, ShowThreeDigits) {
  EXPECT_EQ(format_measured(4.123e-8, Unit::kSeconds), "41.2 ns");
  EXPECT_EQ(format_measured(999.7e-9, Unit::kSeconds), "1.00 us");
  EXPECT_EQ(format_measured(12.5e9, Unit::kBytesPerSecond), "12.5 GB/s");
  EXPECT_EQ(format_measured(32768, Unit::kBytes), "32 KiB");
  EXPECT_EQ(format_measured(0.0625, Unit::kOne), "0.0625");
  EXPECT_EQ(format_wait(200), "3 min 20 s");
}

TEST(Params, AWholeNumberMatchesHoweverItWasWritten) {
  EXPECT_EQ((Params{{"duration", 1.0}}), (Params{{"duration", 1}}));
  EXPECT_ERROR((Params{{"verb", "read"}}.count("verb")), Error, "'verb'");
}

TEST(Names, QuoteForAShell) {
  EXPECT_EQ(shell_quoted("runs/a-1"), "runs/a-1");
  EXPECT_EQ(shell_quoted("it's $x"), "'it'\\''s $x'");
}

TEST(Parameter, ANumberMayBeAFractionOrAPercentage) {
  const Parameter share{.type = ParameterType::kNumber, .min = 0.005, .max = 1};
  EXPECT_EQ(share.parse("90%,0.9,1%,1"), (std::vector<Value>{0.9, 0.01, 1}));
  EXPECT_EQ(share.format(0.9), "0.9");
  EXPECT_EQ(share.allowed(), "0.005 to 1");
}

TEST(Parameter, APathIsTakenWholeIfItExists) {
  const Parameter path{.type = ParameterType::kPath, .words = {"a"}};
  const test::Scratch scratch;
  const std::string file = scratch.write("x,y", "");
  EXPECT_EQ(path.parse(file), std::vector<Value>{file});
  EXPECT_EQ(path.parse("A,Some/File"), (std::vector<Value>{"a", "Some/File"}));
}

}  // namespace
}  // namespace hetbench
