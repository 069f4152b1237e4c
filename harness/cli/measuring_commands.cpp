#include <nlohmann/json.hpp>

#include <memory>

#include "harness/cli/commands.hpp"
#include "harness/cli/run.hpp"
#include "harness/output/table.hpp"
#include "harness/plan/suite.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

void declare_probe(Commands& commands) {
  CLI::App* command =
      commands.app.add_subcommand("probe", "Describe this machine, and what it lacks");
  const CLI::Option* json =
      command->add_flag("--json")->description("Print it as run.json stores it");
  command->callback([json] {
    const Json probe = probe_host();
    print(*json ? dump(probe, 1) + "\n" : probe_to_text(probe));
  });
}

void declare_run(Commands& commands) {
  const auto run = std::make_shared<RunRequest>(RunRequest{commands.words});
  CLI::App* command =
      commands.app.add_subcommand("run", "Measure, store the records and show them");
  command->add_option("TARGET", run->plan.targets,
                      "A suite file, a built-in suite, a benchmark or a pattern");
  command->add_option("--set", run->plan.settings, "Set a parameter; several values make a sweep")
      ->type_name("KEY=V[,V...]")
      ->allow_extra_args(false);
  command
      ->add_option_function<std::string>(
          "--repetitions",
          [run](const std::string& text) {
            run->plan.repetitions = parse_repetitions(text, "--repetitions");
          },
          "Fresh sets of processes for each case (6, unless the suite says otherwise)")
      ->type_name("N");
  command->add_option("--out", run->out, "The run's directory (a new one under results/runs)")
      ->type_name("DIR");
  command->add_flag("--resume", run->resume, "Complete the run in --out, and retry what failed");
  command->add_option("--rerun", run->reruns, "Resume, and measure these cases again too")
      ->type_name("KEY=V[,V...]")
      ->allow_extra_args(false);
  command->add_flag("--dry-run", run->dry_run, "Print the cases and an estimate of the time");
  command->callback([run, &commands] { commands.status = run_benchmarks(commands.catalog, *run); });
}

}  // namespace

void declare_measuring_commands(Commands& commands) {
  declare_probe(commands);
  declare_run(commands);
}

}  // namespace hetbench::harness
