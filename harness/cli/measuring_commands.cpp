#include <nlohmann/json.hpp>

#include <memory>

#include "harness/artifact/like.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/run_options.hpp"
#include "harness/output/table.hpp"
#include "harness/probe/probe.hpp"
#include "harness/run/run.hpp"

namespace hetbench::harness::cli {

void declare_probe(Commands& commands) {
  CLI::App* command =
      commands.app.add_subcommand("probe", "Describe this machine, and what it lacks");
  const CLI::Option* json =
      command->add_flag("--json")->description("Print it as run.json stores it");
  const CLI::Option* cluster =
      command->add_option("--cluster")
          ->description(
              "Probe every host from inside a job; in a Slurm allocation, FILE is optional")
          ->expected(0, 1)
          ->type_name("FILE");
  const auto exclusions = std::make_shared<std::vector<std::string>>();
  command->add_option("--exclude", *exclusions, "Leave out these hosts")
      ->type_name("HOSTS")
      ->allow_extra_args(false)
      ->needs("--cluster");
  const CLI::Option* topology =
      command->add_option("--topology")
          ->description("Show the rails of the machine in this file of lstopo, and touch no device")
          ->type_name("FILE.xml")
          ->excludes("--cluster");
  command->callback([=, &commands] {
    if (*topology) {
      const store::HostProbe probe = probe::probe_topology_file(topology->results().back());
      output::print(*json ? store::dump(store::layout_to_json(probe), 1) + "\n"
                          : probe::layout_to_text(probe));
      return;
    }
    if (*cluster) {
      commands.status = run::probe_cluster(
          commands.words, cluster->results().empty() ? "" : cluster->results().back(), *exclusions,
          *json ? run::ProbeFormat::kJson : run::ProbeFormat::kText);
      return;
    }
    const store::HostProbe probe =
        probe::probe_host({.providers = true, .parts = commands.catalog.probe_parts()});
    output::print(*json ? store::dump(store::probe_to_json(probe), 1) + "\n"
                        : probe::probe_to_text(probe));
  });
}

void declare_run(Commands& commands) {
  const auto run = std::make_shared<run::RunRequest>(run::RunRequest{commands.words});
  CLI::App* command =
      commands.app.add_subcommand("run", "Measure, store the records and show them");
  command->add_option("TARGET", run->plan.targets,
                      "A suite file, a built-in suite, a benchmark or a pattern");
  CLI::Option* like =
      command->add_option("--like", run->like, "In place of a target, repeat this run's plan")
          ->type_name("RUN");
  command->add_flag("--trust", run->trust, "Let someone else's plan start programs and write files")
      ->needs(like);
  declare_run_options(*command, run);
  command->add_option("--out", run->out, "The run's directory (a new one under results/runs)")
      ->type_name("DIR");
  command->add_flag("--resume", run->resume, "Complete the run in --out, and retry what failed");
  command->add_option("--rerun", run->reruns, "Resume, and measure these cases again too")
      ->type_name("KEY=V[,V...]")
      ->allow_extra_args(false);
  command
      ->add_option("--exclude", run->exclusions, "Go on without these hosts, such as 'node[03,07]'")
      ->type_name("HOSTS")
      ->allow_extra_args(false);
  command->add_flag("--profile", run->profile, "Run perf record over the timed part of each rank");
  command->add_flag("--submit", run->submit, "Queue the run with sbatch");
  command->add_flag("--wait", run->wait, "Wait for the submitted job, and exit with its status")
      ->needs("--submit");
  command->add_flag("--dry-run", run->dry_run, "Print the cases and an estimate of the time");
  command->callback([run, like, &commands] {
    commands.status = *like ? artifact::run_like(commands.catalog, *run)
                            : run::run_benchmarks(commands.catalog, *run);
  });
}

}  // namespace hetbench::harness::cli
