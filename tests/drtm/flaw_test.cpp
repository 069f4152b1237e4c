#include <semaphore>

#include "tests/drtm/support.hpp"
#include "workloads/increments/increments.hpp"

/// Each schedule is serializable as the protocol stands, and is not with one flaw put in.
namespace hetbench::test {
namespace {

/// A call on a thread of its own, which runs only when told to.
class Actor {
 public:
  static void at_step(std::size_t /*node*/, std::size_t /*worker*/, Step step) {
    if (Actor* const self = current;
        self != nullptr && self->until_ && (step == *self->until_ || step == Step::kRetrying)) {
      self->paused_.release();
      self->go_.acquire();
    }
  }

  Actor(drtm::Worker& worker, const Call& call)
      : thread_([this, &worker, call] {
          current = this;
          go_.acquire();
          worker.run(call);
          is_done_ = true;
          paused_.release();
        }) {}

  /// Or until it has to retry, or has ended.
  void run_until(Step step) {
    if (is_done_) return;
    until_ = step;
    go_.release();
    paused_.acquire();
  }
  void run_to_end() {
    if (is_done_) return;
    until_.reset();
    go_.release();
  }

 private:
  static inline thread_local Actor* current = nullptr;

  std::optional<Step> until_;
  std::atomic<bool> is_done_ = false;
  std::counting_semaphore<> go_{0};
  std::counting_semaphore<> paused_{0};
  std::jthread thread_;
};

struct Schedule {
  drtm::Options options;
  std::array<Call, 2> calls;
  std::vector<std::pair<std::size_t, Step>> turns;
};

/// The second actor is on the last node, and is its last worker.
std::optional<std::string> anomaly_of(Schedule schedule, DrtmFlaw flaw) {
  schedule.options.history = true;
  const Sabotage sabotage({flaw, Actor::at_step});
  const Toy toy;
  const Nodes nodes({}, toy, schedule.options);
  {
    std::array<Actor, 2> actors = {
        Actor(nodes[0].worker(0), schedule.calls[0]),
        Actor(nodes[schedule.options.nodes - 1].worker(schedule.options.workers - 1),
              schedule.calls[1])};
    for (const auto& [actor, step] : schedule.turns) actors.at(actor).run_until(step);
    for (Actor& actor : actors) actor.run_to_end();
  }
  return nodes.anomaly();
}

void expect_only_the_flaw_breaks(const Schedule& schedule, DrtmFlaw flaw) {
  EXPECT_EQ(anomaly_of(schedule, DrtmFlaw::kNone), std::nullopt);
  EXPECT_NE(anomaly_of(schedule, flaw), std::nullopt);
}

const Call kIncrement = Toy::call(Toy::kCopyPlusOne, {0, 0});

TEST(DrtmFlaws, ValidatingTheVersionBeforeTheLockAllowsWriteSkew) {
  expect_only_the_flaw_breaks(
      {{.workers = 2},
       {Toy::call(Toy::kCopyPlusOne, {0, 1}), Toy::call(Toy::kCopyPlusOne, {1, 0})},
       {{0, Step::kExecuted},
        {1, Step::kValidated},
        {0, Step::kMidValidation},
        {1, Step::kWrittenBack},
        {0, Step::kWrittenBack}}},
      DrtmFlaw::kVersionBeforeState);
}

TEST(DrtmFlaws, InstallingWithoutALockLosesAnUpdate) {
  expect_only_the_flaw_breaks(
      {{.nodes = 2}, {kIncrement, kIncrement}, {{0, Step::kValidated}, {1, Step::kWrittenBack}}},
      DrtmFlaw::kInstallUnlocked);
}

TEST(DrtmFlaws, AHandshakeWithoutTheWaitLosesAnUpdate) {
  expect_only_the_flaw_breaks({{.nodes = 2, .locking = drtm::Locking::kHandshake},
                               {kIncrement, kIncrement},
                               {{0, Step::kValidated}, {1, Step::kWrittenBack}}},
                              DrtmFlaw::kNoHandshakeWait);
}

TEST(DrtmFlaws, NotValidatingTheIndexLetsTwoScansMissEachOthersInsert) {
  for (const auto protocol : {drtm::Protocol::kDrtm, drtm::Protocol::kOcc}) {
    expect_only_the_flaw_breaks({{.workers = 2, .protocol = protocol},
                                 {Toy::call(Toy::kJoin, {1}), Toy::call(Toy::kJoin, {2})},
                                 {{0, Step::kExecuted}, {1, Step::kWrittenBack}}},
                                DrtmFlaw::kNoPhantomProtection);
  }
}

// The window is inside the adapter, where no step can pause, so this one takes many tries.
TEST(DrtmFlaws, CpuLocksOnAnAdapterThatSplitsItsAtomicsGoWrong) {
  const increments::Increments counters(
      {.nodes = 2, .rows = 1, .touched = 1, .reads = 0, .remote = 0.5});
  const auto goes_wrong = [&](DrtmFlaw flaw, std::uint64_t seed) {
    const Sabotage sabotage({flaw});
    Nodes nodes(
        {.backend = "hostile", .seed = seed}, counters, {.nodes = 2, .history = true},
        [flaw](drtm::Options& options) { options.timeout = flaw == DrtmFlaw::kNone ? 60 : 1; });
    try {
      nodes.work(1000);
    } catch (const Timeout&) {
      return true;  // The adapter has put back a lock that was released.
    }
    return nodes.anomaly().has_value();
  };
  EXPECT_FALSE(goes_wrong(DrtmFlaw::kNone, 1));
  bool caught = false;
  for (std::uint64_t seed = 1; seed < 100 && !caught; ++seed)
    caught = goes_wrong(DrtmFlaw::kCpuLocksOnAnyAdapter, seed);
  EXPECT_TRUE(caught);
}

TEST(DrtmSchedules, ALeaseThatLapsesBeforeConfirmationIsNotReliedOn) {
  // The writer outwaits the paused reader's lease, and then reads what that will write.
  const Schedule schedule{{.nodes = 2, .lease = 1e-3},
                          {Toy::call(Toy::kCopyPlusOne, {key_on(1, 0), 0}),
                           Toy::call(Toy::kCopyPlusOne, {0, key_on(1, 0)})},
                          {{0, Step::kExecuted},
                           {1, Step::kWrittenBack},
                           {1, Step::kWrittenBack},
                           {1, Step::kWrittenBack}}};
  EXPECT_EQ(anomaly_of(schedule, DrtmFlaw::kNone), std::nullopt);
}

}  // namespace
}  // namespace hetbench::test
