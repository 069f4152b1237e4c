#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "hardware/perftest/report.hpp"
#include "microbench/perftest/tool.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::perftest {
namespace {

std::string printed(const std::string& title, const std::string& columns, const std::string& row) {
  return fmt::format("-----\n {}\n Dual-port : OFF\t\tDevice : mlx5_0\n-----\n {}\n {}\n-----\n",
                     title, columns, row);
}

std::map<std::string, double> metrics_in(const std::string& text) {
  return parse_output(text).at(0).rows.at(0).metrics;
}

TEST(PerftestReport, OnlyWritesAndSendsAreHalved) {
  for (const auto& [title, halved] : {std::pair{"RDMA_Write", true},
                                      {"Send", true},
                                      {"RDMA_Read", false},
                                      {"Atomic FETCH_AND_ADD", false},
                                      {"Atomic CMP_AND_SWAP", false}}) {
    const auto metrics = metrics_in(printed(std::string(title) + " Latency Test",
                                            "#bytes #iterations t_typical[usec]", "8 1000 1.50"));
    EXPECT_DOUBLE_EQ(metrics.at("round_trip_p50"), halved ? 3e-6 : 1.5e-6) << title;
    EXPECT_EQ(metrics.contains("one_way_p50"), halved) << title;
  }
}

TEST(PerftestReport, ColumnsAreFoundByName) {
  const auto timed =
      metrics_in(printed("RDMA_Read Latency Test",
                         "#bytes #iterations t_avg[usec] tps average CPU_Util[%]", "2 9 4 250 99"));
  EXPECT_THAT(timed, ::testing::ElementsAre(::testing::Pair("round_trip_mean", 4e-6)));
  for (const auto& [unit, bytes] :
       {std::pair{"MB/sec", 1048576.0}, {"MiB/sec", 1048576.0}, {"Gb/sec", 125e6}}) {
    const auto metrics = metrics_in(printed(
        "Send BW Test",
        fmt::format("#bytes #sl #iterations BW peak[{0}] BW average[{0}] MsgRate[Mpps]", unit),
        "64 3 1000 0.00 10.00 0.5"));
    EXPECT_DOUBLE_EQ(metrics.at("bandwidth"), 10 * bytes);
    EXPECT_FALSE(metrics.contains("bandwidth_peak"));
  }
}

TEST(PerftestReport, TailsNeedAsManySamplesAsOurs) {
  const auto with = [](int iterations) {
    return metrics_in(
        printed("RDMA_Read Latency Test",
                "#bytes #iterations t_typical[usec] 99% percentile[usec] 99.9% percentile[usec]",
                fmt::format("2 {} 1 2 3", iterations)));
  };
  EXPECT_FALSE(with(200).contains("round_trip_p99"));
  EXPECT_DOUBLE_EQ(with(1000).at("round_trip_p99"), 2e-6);
  EXPECT_FALSE(with(1000).contains("round_trip_p999"));
  EXPECT_DOUBLE_EQ(with(5000).at("round_trip_p999"), 3e-6);
}

std::string valid_json(double average) {
  return fmt::format(R"({{"test_info": {{"test": "RDMA_Write_BW_Test", "TX_depth": 128}},)"
                     R"("results": {{"MsgSize": 65536, "BW_average": {}, "MsgRate": 0.186}}}})",
                     average);
}

TEST(PerftestReport, TheUnitOfJsonFollowsFromTheMessageRate) {
  EXPECT_DOUBLE_EQ(metrics_in(valid_json(97.52)).at("bandwidth"), 97.52 * 125e6);
  EXPECT_DOUBLE_EQ(metrics_in(valid_json(11625)).at("bandwidth"), 11625.0 * 1048576);
}

TEST(PerftestReport, NoCutGivesAnotherFigure) {
  for (const std::string& whole :
       {valid_json(97.52), printed("Send Latency Test", "#bytes t_avg[usec]", "8 12.75")}) {
    for (std::size_t length = 0; length + 1 < whole.size(); ++length) {
      EXPECT_THROW(parse_output(whole.substr(0, length)), InputError) << length;
    }
  }
}

TEST(PerftestTool, GivesItsOutputOrItsLastWords) {
  const Deadline soon = Deadline::after(60);
  EXPECT_EQ(Tool({"sh", "-c", "echo a; echo b >&2"}).await_output(soon), "a\nb\n");
  EXPECT_ERROR(Tool({"sh", "-c", "echo no device; exit 1"}).await_output(soon), Error,
               "exited with status 1: no device");
  EXPECT_ERROR(Tool({"true"}).await_listening(free_port(), soon), Error, "before it listened");
  EXPECT_ERROR(Tool({"ib_no_such_lat"}), Unavailable, "install the package perftest");
}

TEST(PerftestTool, EveryWaitEnds) {
  Tool stuck({"sleep", "600"});
  EXPECT_ERROR(stuck.await_listening(free_port(), Deadline::after(0.01)), Error, "did not listen");
  EXPECT_ERROR(stuck.await_output(Deadline::after(0.01)), Error, "did not end in time");
}

TEST(PerftestTool, DiesWithItsRank) {
  const test::Scratch scratch;
  const std::string file = scratch.path() + "/pid";
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const pid_t rank = fork();
  if (rank == 0) {
    const Tool tool({"sh", "-c", "echo $$ >\"$0\"; exec sleep 30", file});
    const Deadline deadline = Deadline::after(60);
    while (read_setting(file).empty() && !deadline.expired()) usleep(1000);
    raise(SIGKILL);
  }
  int status = 0;
  ASSERT_EQ(waitpid(rank, &status, 0), rank);
  ASSERT_GT(waitpid(std::stoi(read_setting(file)), &status, 0), 0);
  EXPECT_TRUE(WIFSIGNALED(status));
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace
}  // namespace hetbench::perftest
