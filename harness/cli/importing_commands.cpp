#include <memory>

#include "harness/claims/claims.hpp"
#include "harness/cli/commands.hpp"
#include "harness/import/import.hpp"
#include "harness/output/output.hpp"
#include "harness/run/invocation.hpp"

namespace hetbench::harness::cli {

void declare_import(Commands& commands) {
  const auto request = std::make_shared<import::ImportRequest>();
  CLI::App* command = commands.app.add_subcommand("import", "Make a run of other tools' results");
  command
      ->add_option("FILE", request->files,
                   "From perftest, OSU, nccl-tests, nvbandwidth, NVSHMEM, Google Benchmark or PCM, "
                   "or a CSV")
      ->required();
  command->add_option("--out", request->out, "The directory of the run")->required();
  command->add_flag("--append", request->append, "Add to the import in --out, if there is one");
  command->add_option("--fidelity", request->fidelity,
                      "hardware, software or modelled, where a file does not show it");
  command->add_option("--set", request->settings, "KEY=VALUE: a parameter that the files lack")
      ->allow_extra_args(false);
  command->callback([request, &commands] {
    // There is no probe, since this host is not the one that was measured.
    const store::Invocation invocation = run::this_invocation(commands.words, {});
    output::show_run(import::import_files(commands.catalog, *request, invocation),
                     output::Markup::kText, output::Detail::kBrief);
  });
}

void declare_claims(Commands& commands) {
  const auto request = std::make_shared<claims::ClaimsRequest>();
  CLI::App* command = commands.app.add_subcommand("claims", "Test published figures against runs");
  command->add_option("DIR", request->runs, "Runs, which are judged together")->required();
  command->add_option("--claims", request->files, "A file of claims, in place of the built-in ones")
      ->allow_extra_args(false);
  command->add_flag("--all", request->all, "Also the built-in claims of systems that the runs lack")
      ->excludes("--claims");
  command->add_flag("--json", request->json, "Print the verdicts as JSON");
  command->callback(
      [request, &catalog = commands.catalog] { claims::print_claims(catalog, *request); });
}

}  // namespace hetbench::harness::cli
