#include <memory>

#include "harness/artifact/reproduce.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/run_options.hpp"

namespace hetbench::harness::cli {
namespace {

void declare_reproduce(Commands& commands) {
  const auto request = std::make_shared<artifact::ReproduceRequest>();
  request->run.command = commands.words;
  CLI::App* command = commands.app.add_subcommand(
      "reproduce", "Measure, draw and judge a paper's evaluation, whole or by figure");
  command
      ->add_option("FILE", request->file,
                   "A file of suites, figures, tables and claims, or a paper-* suite's name")
      ->required();
  command->add_option("--out", request->run.out, "A new directory, or one to go on with")
      ->type_name("DIR")
      ->required();
  command->add_option("--figure", request->figures, "Only these figures, tables, numbers or claims")
      ->type_name("NAME[,NAME]")
      ->delimiter(',')
      ->allow_extra_args(false);
  declare_run_options(*command, {request, &request->run});
  command->add_flag("--quick", request->quick, "One short repetition, to see that everything works")
      ->excludes("--until", "--max-repetitions", "--max-time");
  command->add_flag("--dry-run", request->run.dry_run,
                    "Check the file, and print its figures, cases and times");
  command->callback(
      [request, &commands] { commands.status = artifact::reproduce(commands.catalog, *request); });
}

struct PackingOptions {
  std::vector<std::string> directories;
  std::string out;
  std::vector<std::string> only;
  bool logs = false;

  [[noreturn]] void pass_to(const std::string& command) const {
    std::vector<std::string> arguments = {command, "--out=" + out};
    if (logs) arguments.emplace_back("--logs");
    for (const std::string& name : only) arguments.push_back("--only=" + name);
    arguments.emplace_back("--");
    arguments.insert(arguments.end(), directories.begin(), directories.end());
    exec_plots_package(arguments);
  }
};

void declare_pack(Commands& commands) {
  const auto options = std::make_shared<PackingOptions>();
  CLI::App* command = commands.app.add_subcommand(
      "pack", "Make an archive from which anyone can draw the results again");
  command->add_option("DIR", options->directories, "Runs, or directories of reproduce")->required();
  command->add_option("--out", options->out, "The new archive")
      ->type_name("FILE.tar.gz")
      ->required();
  command->add_flag("--logs", options->logs, "Add what ranks and commands printed");
  command->callback([options] { options->pass_to("pack"); });
}

void declare_redraw(Commands& commands) {
  const auto options = std::make_shared<PackingOptions>();
  CLI::App* command = commands.app.add_subcommand(
      "redraw", "Draw an unpacked archive or a directory of reproduce, and measure nothing");
  command->add_option("DIR", options->directories, "The directory")->expected(1)->required();
  command->add_option("--out", options->out, "Directory for the figures")
      ->type_name("DIR")
      ->required();
  command->add_option("--only", options->only, "Only these figures, tables or numbers")
      ->type_name("NAME[,NAME]")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->callback([options] { options->pass_to("redraw"); });
}

}  // namespace

void declare_artifact_commands(Commands& commands) {
  declare_reproduce(commands);
  declare_pack(commands);
  declare_redraw(commands);
}

}  // namespace hetbench::harness::cli
