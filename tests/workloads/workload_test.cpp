#include <gtest/gtest.h>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/workloads/samples.hpp"
#include "workloads/ycsb/properties.hpp"

namespace hetbench::ycsb {
namespace {

Workload workload_of(const std::string& text, const PropertyNames& overridden = {}) {
  return load_workload(test::Scratch().write("mine", text), overridden);
}

/// Each property as "line[key][value]".
std::string listed(std::string_view text) {
  std::string all;
  for (const auto& [key, property] : parse_properties(text)) {
    all += fmt::format("{}[{}][{}]", property.line, key, property.value);
  }
  return all;
}

TEST(Properties, FollowJavasSyntax) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"a=1\rb:2\r\nc 3\n\nd", "1[a][1]2[b][2]3[c][3]5[d][]"},
           {" \t\fa \t= \f1 # two ", "1[a][1 # two ]"},
           {"a==1\nb : :2\nc d=e", "1[a][=1]2[b][:2]3[c][d=e]"},
           {"a=1\na=2", "2[a][2]"},
           {"  # a=1\\\nb=2\n!c=3", "2[b][2]"},
           {"a=1\\\r\n   2\\\n #3\nb=4", "1[a][12#3]4[b][4]"},
           {"a=1\\\\\nb=2\\\\\\\nc", "1[a][1\\]2[b][2\\c]"},
           {"a=1\\\n\nb=2\\", "1[a][1]3[b][2]"},
           {"ke\\\n  y=1", "1[key][1]"},
           {R"(a\=b\ c\:=\t\n\r\f\q\u0041\u20ac)", "1[a=b c:][\t\n\r\fqA\xe2\x82\xac]"},
           {"=1", "1[][1]"},
           {"k=\xe9", "1[k][\xc3\xa9]"}}) {
    EXPECT_EQ(listed(text), expected) << text;
  }
}

TEST(Workload, StockMixesAreThoseOfYcsbsOwnFiles) {
  if (test::public_sample("").empty()) GTEST_SKIP() << "HETBENCH_TEST_DATA is not set";
  for (const std::string_view letter : kStockWorkloads) {
    Workload expected = load_workload(std::string(letter));
    expected.record_count = expected.operation_count = 1000;
    expected.unused_keys = {"readallfields"};
    EXPECT_EQ(load_workload(test::public_sample("ycsb/workload" + std::string(letter))), expected)
        << letter;
  }
  const Workload full = load_workload(test::public_sample("ycsb/workload_template"));
  EXPECT_EQ(full.value_length, 1000U);
  EXPECT_EQ(full.operation_count, 3'000'000U);
  EXPECT_EQ(full.unused_keys.front(), "discardscannedrecord");
}

TEST(Workload, StockWorkloadsLeaveTheSizesOpen) {
  const Workload scans = load_workload("E");
  EXPECT_EQ(scans.proportions, (Proportions{.insert = 0.05, .scan = 0.95}));
  EXPECT_EQ(scans.scan_length.max, 100U);
  EXPECT_FALSE(scans.record_count || scans.operation_count || scans.value_length);
  EXPECT_EQ(load_workload("d").distribution, Distribution::kLatest);
}

TEST(Workload, AnOmittedProportionKeepsItsDefault) {
  const Proportions shares = workload_of("readproportion=.5\ninsertproportion=0.5f").proportions;
  EXPECT_DOUBLE_EQ(shares.update, 0.05);
  EXPECT_DOUBLE_EQ(shares.insert, 0.5);
  EXPECT_DOUBLE_EQ(shares.sum(), 1.05);
}

TEST(Workload, ReadsEverySettingAsWindowsSavesIt) {
  const Workload read = workload_of(
      "\xef\xbb\xbfrecordcount=+5000 \r\noperationcount=0\r\nthreadcount = 4\t\r\ntarget=2500\r\n"
      "maxexecutiontime=30\r\nrequestdistribution=hotspot \r\nhotspotdatafraction=0.1\r\n"
      "hotspotopnfraction=0.9\r\nexponential.percentile=90\r\nexponential.frac=0.5\r\n"
      "insertorder=ordered\r\nminscanlength=5\r\nmaxscanlength=50\r\nminfieldlength=4\r\n"
      "scanlengthdistribution=zipfian\r\nfieldcount=2\r\nfieldlengthdistribution=uniform\r\n"
      "table=t\r\nmongodb.url=x\r\ntable=u\r\n");
  EXPECT_EQ(read, (Workload{.distribution = Distribution::kHotspot,
                            .hotspot_data_fraction = 0.1,
                            .hotspot_operation_fraction = 0.9,
                            .exponential_percentile = 90,
                            .exponential_fraction = 0.5,
                            .scan_length = {LengthDistribution::kZipfian, 5, 50},
                            .insert_order = InsertOrder::kOrdered,
                            .record_count = 5000,
                            .thread_count = 4,
                            .target = 2500,
                            .max_execution_time = 30,
                            .value_length = 200,
                            .field_count = 2,
                            .field_length = {LengthDistribution::kUniform, 4, 100},
                            .unused_keys = {"mongodb.url", "table"}}));
}

TEST(Workload, ReadsWhatThePortsWrite) {
  EXPECT_EQ(workload_of("workload=core\ninsertorder=hashed "), Workload{});
  const Workload cpp = workload_of(
      "workload=com.yahoo.ycsb.workloads.CoreWorkload\nfield_len_dist=zipfian\nzipfian_const=0.8");
  EXPECT_EQ(cpp.field_length.distribution, LengthDistribution::kZipfian);
  EXPECT_EQ(cpp.zipfian_constant, 0.8);
  EXPECT_FALSE(cpp.value_length);
}

TEST(Workload, ReadsTheSpellingsOfForks) {
  const Workload fork = workload_of(
      "recordcount=40m\noperationcount=1.5B\nthreadcount=1k\ntarget=20K\nfield_len_dist=fixed\n"
      "scanlengthdistribution=fixed\ndeleteproportion=0.25\nmergeproportion=0");
  EXPECT_EQ(fork, (Workload{.proportions = {.read = 0.95, .update = 0.05, .erase = 0.25},
                            .scan_length = {LengthDistribution::kConstant, 1, 1000},
                            .record_count = 40'000'000,
                            .operation_count = 1'500'000'000,
                            .thread_count = 1000,
                            .target = 20'000,
                            .unused_keys = {"mergeproportion"}}));
  EXPECT_EQ(workload_of("field_len_dist=uniform\nfieldlengthdistribution=constant").unused_keys,
            std::vector<std::string>{"field_len_dist"});
}

TEST(Workload, AnOverriddenKeyIsNotJudged) {
  for (const auto& [key, value] :
       std::vector<std::pair<std::string, std::string>>{{"recordcount", "${RECORDS}"},
                                                        {"readproportion", "-1"},
                                                        {"requestdistribution", "pareto"},
                                                        {"fieldlengthdistribution", "histogram"},
                                                        {"fieldlength", "0"},
                                                        {"zipfian_const", "1.2"},
                                                        {"target", "fast"}}) {
    const std::string text = fmt::format("{}={}", key, value);
    EXPECT_ERROR(workload_of(text, {"threadcount"}), InputError, key);
    EXPECT_EQ(workload_of(text, {key}), Workload{.unused_keys = {key}});
  }
  EXPECT_EQ(workload_of("minscanlength=2000", {"maxscanlength"}).scan_length.min, 2000U);
  EXPECT_NO_THROW(workload_of("readproportion=0\nupdateproportion=0", {"scanproportion"}));
  EXPECT_EQ(workload_of("recordcount=7", {"recordcount"}).record_count, 7U);
}

TEST(Workload, AFaultNamesFileLineAndCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"requestdistribution=zipf", "requestdistribution is 'zipf': unknown distribution"},
           {"scanlengthdistribution=latest", "scanlengthdistribution is 'latest': unknown"},
           {"fieldlengthdistribution=histogram", "fieldlengthdistribution is 'histogram': hist"},
           {"recordcount=1e6", "recordcount is '1e6': write a whole number"},
           {"recordcount=-1", "recordcount is '-1'"},
           {"recordcount=99999999999999999999", "recordcount is '9999"},
           {"recordcount=k", "recordcount is 'k'"},
           {"recordcount=1.2345k", "recordcount is '1.2345k'"},
           {"recordcount=20000000000b", "recordcount is '20000000000b'"},
           {"fieldlength=8b", "fieldlength is '8b': write a whole number"},
           {"deleteproportion=-1", "deleteproportion is -1; it must be 0 or more"},
           {"multigetproportion=0.05", "multigetproportion is '0.05': that operation cannot"},
           {"recordcount", "recordcount is ''"},
           {"scanproportion=0,5", "scanproportion is '0,5': write a number"},
           {"scanproportion=nan", "scanproportion is 'nan'"},
           {"target=1 # slow", "target is '1 # slow': write a number, such as 0.5 (a comment"},
           {"target=-1", "target is -1; it must be positive"},
           {"insertproportion=-0.1", "insertproportion is -0.1; it must be 0 or more"},
           {"readproportion=0", "all proportions are 0"},
           {"hotspotopnfraction=80", "hotspotopnfraction is 80; it must be from 0 to 1"},
           {"exponential.percentile=100", "exponential.percentile is 100"},
           {"zipfian_const=1", "zipfian_const is 1"},
           {"minscanlength=2000", "minscanlength is 2000, above the maxscanlength of 1000"},
           {"maxscanlength=0", "maxscanlength is 0"},
           {"fieldcount=0", "fieldcount is 0"},
           {"fieldcount=9223372036854775808", "fieldcount times fieldlength"},
           {"dir=c:\\users", "\\u needs four hexadecimal digits"},
           {"workload=a.RestWorkload", "workload is 'a.RestWorkload': only YCSB's Core"}}) {
    EXPECT_ERROR(workload_of("# mine\nupdateproportion=0\n" + line), InputError,
                 "/mine: line 3: " + cause);
  }
}

TEST(Workload, RefusesWhatIsNoWorkloadFile) {
  EXPECT_ERROR(load_workload("g"), InputError, "a letter from a to f");
  EXPECT_ERROR(load_workload(test::Scratch().path()), InputError, "not a regular file");
  EXPECT_ERROR(workload_of(""), InputError, "sets no property");
  EXPECT_ERROR(workload_of("{\"readproportion\": 1}"), InputError, "sets no property");
  EXPECT_ERROR(workload_of(std::string("\xff\xfer\0=\0", 6)), InputError, "UTF-16");
  EXPECT_ERROR(workload_of(std::string(2 << 20, '#')), InputError, "over 1 MiB");
}

TEST(Workload, IsValidatedAfterAChange) {
  Workload workload = load_workload("c");
  EXPECT_NO_THROW(validate(workload));
  workload.proportions.read = 0;
  EXPECT_ERROR(validate(workload), InputError, "all proportions are 0");
}

}  // namespace
}  // namespace hetbench::ycsb
