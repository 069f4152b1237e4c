// The harness with one benchmark whose work is known, for the tests of --counters=perf and
// --profile. Each operation takes one page fault, sleeps once, and spins in a function of its own.
#include <sys/mman.h>

#include <hetbench/command_line.hpp>
#include <hetbench/rank.hpp>

using namespace hetbench;

namespace {

constexpr param::Choice<> kHabit{.name = "habit",
                                 .fallback = "counts",
                                 .words = {"counts", "uncounted", "untimed"},
                                 .help = "What it tells the harness"};

void take_a_page_fault() {
  void* const page = mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<volatile char*>(page) = 1;
  munmap(page, 1);
}

// The counts differ, or the compiler could merge these into one function.
[[gnu::noinline]] void spin_while_loading() {
  for (volatile int i = 0; i < 20'000'000;) i = i + 1;
}
[[gnu::noinline]] void spin_while_warming() {
  for (volatile int i = 0; i < 300'000;) i = i + 1;
}
[[gnu::noinline]] void spin_while_timed() {
  for (volatile int i = 0; i < 400'000;) i = i + 1;
}

class ObservedFixture final : public Fixture {
 public:
  ObservedFixture(Rank& rank, const Params& /*params*/) : rank_(rank) {
    rank.use_backend("memory", "host", Fidelity::kHardware);
  }

  Outcome measure(const Params& params) override {
    Outcome outcome{.metrics = {{"answer", 1}}, .checks = {{"right", true}}};
    if (params[kHabit] == "untimed") return outcome;
    load();
    TimedWindow window(rank_, params);
    const double operations = window.on_each_thread([&](const Pass& pass) {
      double own = 0;
      for (; own < 50 || !pass.is_over(); ++own) {
        take_a_page_fault();
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        pass.timed ? spin_while_timed() : spin_while_warming();
      }
      return own;
    });
    load();
    if (params[kHabit] == "counts") outcome.operations = operations;
    return outcome;
  }

 private:
  static void load() {
    for (int page = 0; page < 1000; ++page) take_a_page_fault();
    spin_while_loading();
  }

  Rank& rank_;
};

}  // namespace

int main(int argc, char** argv) {
  Catalog catalog;
  catalog.add(
      {.name = "test/observed",
       .summary = "Does known work.",
       .parameters = {kHabit},
       .metrics = {{"answer"}},
       .headline = {"answer"},
       .checks = {{"right", "It always is"}},
       .demand = [](const Params&) { return Demand{{{"pair", 2, false}, {"one", 1, false}}}; },
       .set_up = set_up_with<ObservedFixture>});
  return harness::run_command_line(argc, argv, catalog);
}
