#include "harness/cli/run_options.hpp"

#include "harness/plan/suite.hpp"

namespace hetbench::harness::cli {
namespace {

void declare_until(CLI::App& command, const std::shared_ptr<run::RunRequest>& run) {
  const auto add = [&](const char* flag, const char* type, auto member, auto parse,
                       const char* help) {
    const auto read = [=](const std::string& text) { run->plan.until.*member = parse(text, flag); };
    command.add_option_function<std::string>(flag, read, help)->type_name(type);
  };
  add("--until", "WIDTH", &plan::UntilRequest::width, plan::parse_width,
      "Repeat each case until its main metric's 95% interval is within this, such as 2%");
  add("--max-repetitions", "N", &plan::UntilRequest::max_repetitions, plan::parse_max_repetitions,
      "With --until, the most repetitions of a case (100)");
  add("--max-time", "TIME", &plan::UntilRequest::max_time, plan::parse_max_time,
      "With --until, begin no round that would take the run past this time");
}

}  // namespace

void declare_run_options(CLI::App& command, const std::shared_ptr<run::RunRequest>& run) {
  command.add_option("--set", run->plan.settings, "Set a parameter; several values make a sweep")
      ->type_name("KEY=V[,V...]")
      ->allow_extra_args(false);
  command
      .add_option_function<std::string>(
          "--repetitions",
          [run](const std::string& text) {
            run->plan.repetitions = plan::parse_repetitions(text, "--repetitions");
          },
          "Fresh sets of processes for each case (6, unless the suite says otherwise)")
      ->type_name("N");
  declare_until(command, run);
  command.add_option("--cluster", run->cluster, "Run on the hosts that this file names")
      ->type_name("FILE");
  command
      .add_option("--each", run->each,
                  "Run each case on every host, adapter, gpu, pair of hosts or rail")
      ->type_name("KIND");
  command.add_flag("--counters{all}", run->counters,
                   "Add the counters of CPUs, Intel PCM, ipmctl and GPUs; --counters=perf,gpu,... "
                   "for only some");
}

}  // namespace hetbench::harness::cli
