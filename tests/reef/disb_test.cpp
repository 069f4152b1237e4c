#include <cmath>
#include <map>
#include <set>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/workloads/samples.hpp"
#include "workloads/disb/schedule.hpp"

namespace hetbench::disb {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

Workload parsed(const std::string& text) {
  const test::Scratch scratch;
  return load_workload(scratch.write("w.json", text));
}

std::string task_text(const std::string& id, const std::string& load,
                      const std::string& client = R"("model_name": "vgg19")") {
  return fmt::format(R"({{"id": "{}", "load": {{{}}}, "client": {{{}}}}})", id, load, client);
}

Workload of_tasks(const std::string& tasks) {
  return parsed(R"({"time": 10, "tasks": [)" + tasks + "]}");
}

std::string following(const std::string& id, const std::string& ids) {
  return task_text(id, R"("type": "dependent", "prev_task_ids": [)" + ids + "]");
}

/// The planned times of the first task's requests, if each takes `service`, and then its drops.
std::vector<double> sent(const Workload& workload, double service, double end, double stretch = 1,
                         std::uint64_t seed = 1) {
  Schedule schedule(workload, std::vector(workload.tasks.size(), service), stretch, seed);
  std::vector<double> planned;
  for (double now = schedule.next_time(0); now < end; now = std::max(now, schedule.next_time(0))) {
    planned.push_back(*schedule.take(0, now));
    EXPECT_FALSE(schedule.take(0, now + service));
    schedule.delivered(0, now += service);
  }
  schedule.close(end);
  planned.push_back(static_cast<double>(schedule.dropped(0)));
  return planned;
}

TEST(DisbFiles, TheStandardOnesAreOurBuiltIns) {
  if (test::public_sample("").empty()) GTEST_SKIP() << "HETBENCH_TEST_DATA is not set";
  const auto essence = [](const Workload& workload) {
    std::multiset<std::tuple<std::string, bool, Load, double, bool, double>> tasks;
    for (const Task& task : workload.tasks)
      tasks.emplace(task.model, task.real_time, task.load, task.frequency, task.staggered,
                    workload.time);
    return tasks;
  };
  for (const char* name : {"A", "B", "C", "D", "E"}) {
    EXPECT_EQ(essence(load_workload(test::public_sample(fmt::format("disb/{}.json", name)))),
              essence(load_workload(lower_case(name))))
        << name;
  }
  std::map<std::string, std::size_t> arrivals;
  for (const Task& task : load_workload(test::public_sample("disb/REAL.json")).tasks)
    arrivals[task.model] += task.trace.size();
  EXPECT_EQ(arrivals, (decltype(arrivals){{"resnet152", 375},
                                          {"densenet201", 202},
                                          {"vgg19", 560},
                                          {"inception_v3", 374},
                                          {"distilbert", 173}}));
}

TEST(DisbFiles, KeepEveryTaskOfTheOlderLayouts) {
  const Workload samples = parsed(
      "\xef\xbb\xbf"
      R"({"time": 2, "tasks": [ // No ids.
      {"strategy": {"type": "periodic", "frequency": 0.5, "priority": 1}, "client": {"model_name": "bert", "priority": 1}},
      {"load": {"type": "continuous"}, "client": {"model_name": "inception", "priority": 0}}]})");
  ASSERT_EQ(samples.tasks.size(), 2U);
  EXPECT_EQ(samples.tasks[0].id, "001_distilbert_be");
  EXPECT_FALSE(samples.tasks[0].staggered);
  EXPECT_EQ(samples.tasks[1].id, "002_inception_v3_rt");
  EXPECT_TRUE(samples.drops_late);

  const Workload artifact =
      parsed(R"({"time": 1, "rt": [{"name": "vgg", "frequency": 20, "trace": [30, 10]}],
      "be": [{"name": "densenet", "frequency": 100}, {"name": "densenet", "frequency": 100}]})");
  ASSERT_EQ(artifact.tasks.size(), 3U);
  EXPECT_EQ(artifact.tasks[0].trace, (std::vector{0.01, 0.03}));
  EXPECT_TRUE(artifact.tasks[0].real_time && !artifact.tasks[2].real_time && !artifact.drops_late);
}

TEST(DisbFiles, FindAModelBesideThem) {
  const test::Scratch scratch;
  const std::string model = scratch.write("vgg19.onnx", "");
  const std::string file =
      scratch.write("w.json", R"({"time": 1, "rt": [{"name": "vgg19", "frequency": 1}]})");
  EXPECT_EQ(load_workload(file).tasks[0].model, model);
}

TEST(DisbFiles, AreRefusedWithTheCause) {
  const std::string loop = R"("type": "continuous")";
  EXPECT_ERROR(of_tasks(task_text("a_rt", loop, R"("model_name": "resnet125")")), InputError,
               "(a_rt): there is no resnet125.onnx");
  EXPECT_ERROR(of_tasks(task_text("camera", loop)), InputError, "(camera): it has no class");
  EXPECT_ERROR(of_tasks(task_text("a_rt", loop, R"("model_name": "vgg", "priority": 1)")),
               InputError, "disagree");
  EXPECT_ERROR(of_tasks(task_text("a_rt", loop, R"("model_name": "vgg", "batch_size": 8)")),
               InputError, "must be 1");
  EXPECT_ERROR(of_tasks(task_text("a_rt", R"("type": "poison")")), InputError,
               "did you mean 'poisson'");
  EXPECT_ERROR(of_tasks(task_text("a_rt", R"("type": "periodic", "frequency": "9")")), InputError,
               "without quotes");
  EXPECT_ERROR(of_tasks(task_text("a_rt", R"("type": "trace", "trace": [-1])")), InputError,
               "each time of a trace");
  EXPECT_ERROR(of_tasks(task_text("a_rt", loop) + "," + task_text("a_rt", loop)), InputError,
               "two tasks have the id");
  EXPECT_ERROR(of_tasks(following("a_rt", R"("b_rt")")), InputError,
               "a_rt follows an unknown task 'b_rt'");
  EXPECT_ERROR(of_tasks(following("a_rt", R"("b_rt")") + "," + following("b_rt", R"("c_rt")") +
                        "," + following("c_rt", R"("b_rt")")),
               InputError, "would never run: b_rt, c_rt");
  EXPECT_ERROR(of_tasks(""), InputError, "it has no task");
  EXPECT_ERROR(of_tasks("7"), InputError, "entry 1 of \"tasks\": \"client\" is missing");
  EXPECT_ERROR(parsed("{\"time\": 1,\n}"), InputError, "line 2");
  EXPECT_ERROR(parsed(std::string(1'000'000, '[')), InputError, "nested more than 32 deep");
}

TEST(DisbSchedule, ALateClientSendsItsNewestArrivalOrInTheOldLayoutAll) {
  Workload workload = {10, true, {{.load = Load::kPeriodic, .frequency = 1}}};
  EXPECT_EQ(sent(workload, 0.5, 3), (std::vector<double>{0, 1, 2, 0}));
  EXPECT_EQ(sent(workload, 2.5, 7), (std::vector<double>{0, 2, 5, 4}));
  EXPECT_EQ(sent(workload, 2.5, 7, 3), (std::vector<double>{0, 3, 6, 0}));
  workload.drops_late = false;
  EXPECT_EQ(sent(workload, 2.5, 7), (std::vector<double>{0, 1, 2, 4}));
  workload.tasks[0].frequency = 0;
  EXPECT_EQ(sent(workload, 1, 7), std::vector<double>{0});
  workload.tasks[0] = {.load = Load::kTrace, .trace = {1, 4, 11}};
  EXPECT_EQ(sent(workload, 1, 100, 2), (std::vector<double>{2, 8, 0}));
  workload.tasks[0] = {};
  EXPECT_EQ(sent(workload, 2, 5), (std::vector<double>{0, 2, 4, 0}));
}

TEST(DisbSchedule, PoissonGapsAreExponentialAndSeeded) {
  const Workload workload = {10, true, {{.load = Load::kPoisson, .frequency = 100}}};
  std::vector<double> times = sent(workload, 0, 200);
  EXPECT_EQ(times, sent(workload, 0, 200));
  EXPECT_NE(times, sent(workload, 0, 200, 1, 2));
  times.pop_back();
  EXPECT_NEAR(static_cast<double>(times.size()), 20'000, 500);
  double long_gaps = 0;
  for (std::size_t i = 1; i < times.size(); ++i)
    long_gaps += times[i] - times[i - 1] > 0.01 ? 1 : 0;
  EXPECT_NEAR(long_gaps / 20'000, std::exp(-1), 0.02);
}

TEST(DisbSchedule, ADependentTaskFiresOnceAllItsPredecessorsHaveDelivered) {
  const Workload workload = {
      10, true, {{}, {}, {.load = Load::kDependent, .predecessors = {0, 1}}}};
  Schedule schedule(workload, std::vector(3, 1.0), 1, 1);
  schedule.delivered(0, 1);
  schedule.delivered(0, 2);
  EXPECT_FALSE(schedule.take(2, 2));
  schedule.delivered(1, 3);
  EXPECT_EQ(schedule.take(2, 3.5), 3);
  for (const double at : {4, 5}) {
    schedule.delivered(0, at);
    schedule.delivered(1, at);
  }
  schedule.delivered(2, 6);
  EXPECT_EQ(schedule.take(2, 6), 5);
  EXPECT_EQ(schedule.dropped(2), 1U);
}

TEST(DisbSchedule, StaggersEqualFrequenciesAndStretchesASlowDevice) {
  const Workload d = load_workload("d");
  const std::vector slow(d.tasks.size(), 0.5);
  const Schedule schedule(d, slow, 1, 1);
  std::vector<double> starts;
  for (std::size_t i = 1; i < d.tasks.size(); i += 2) starts.push_back(schedule.next_time(i));
  EXPECT_THAT(starts, Pointwise(DoubleNear(1e-12), {0.0, 0.5, 1.0, 1.5, 2.0}));
  EXPECT_NEAR(utilisation_of(d, slow, stretch_for(d, slow)), 0.71, 0.001);
  EXPECT_EQ(stretch_for(d, std::vector(d.tasks.size(), 1e-3)), 1);
  const std::vector fast(d.tasks.size(), 1e-3);
  EXPECT_NEAR(utilisation_of(d, fast, stretch_to_paper_share(d, fast)), 0.71, 0.001);
  EXPECT_NEAR(stretch_for(load_workload("a"), std::vector{9.0, 0.482}), 100, 1e-9);
  EXPECT_EQ(stretch_for(load_workload("b"), std::vector{9.0, 9.0}), 1);
  const Workload own = {
      10, true, {{.model = "own.onnx", .real_time = true, .load = Load::kPoisson, .frequency = 7}}};
  EXPECT_NEAR(stretch_for(own, std::vector{1.0}), 10, 1e-9);
}

}  // namespace
}  // namespace hetbench::disb
