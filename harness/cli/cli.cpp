#include <hetbench/command_line.hpp>

#include "core/log.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/process_state.hpp"
#include "harness/launch/local_job.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/output/table.hpp"
#include "harness/run/invocation.hpp"
#include "harness/sampling/sampler.hpp"

namespace hetbench::harness {
namespace {

int execute_command(const Catalog& catalog, int argc, char** argv) {
  CLI::App app("Measures RDMA and memory, stores comparable results and draws them.", "hetbench");
  app.set_version_flag("--version", run::version_text());
  app.require_subcommand(1);
  cli::Commands commands{app, catalog, {argv, argv + argc}};
  cli::declare_measuring_commands(commands);
  cli::declare_reading_commands(commands);
  cli::declare_comparing_commands(commands);
  cli::declare_importing_commands(commands);
  cli::declare_drawing_commands(commands);

  if (argc < 2) {
    std::fputs(app.help().c_str(), stderr);
    return 2;
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (argv[1][0] != '-' && std::ranges::count(names, argv[1]) == 0) {
    throw InputError("{}", unknown_name("command", argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see `hetbench {} --help`", error.what(),
                     argv[1][0] == '-' ? "COMMAND" : argv[1]);
  }
  return commands.status;
}

}  // namespace

int run_command_line(int argc, char** argv, const Catalog& catalog) {
  try {
    cli::prepare_process();
    const std::vector<std::string> words(argv, argv + argc);
    if (words.size() == 4 && words[1] == launch::kLocalRankCommand) {
      return launch::serve_as_local_rank(catalog, std::stoul(words[2]), std::stoul(words[3]));
    }
    if (words.size() == 4 && words[1] == sampling::kSamplerCommand)
      return sampling::serve_as_sampler(words[2], words[3]);
    if (words.size() == 4 && words[1] == launch::kMpiRankCommand) {
      return launch::serve_as_mpi_rank(catalog, std::stoul(words[2]), words[3]);
    }
    const int status = execute_command(catalog, argc, argv);
    output::finish_printing();
    return status;
  } catch (const InputError& error) {
    warn("{}", error.what());
    return 2;
  } catch (const std::exception& error) {
    warn("{}", error.what());
    return 1;
  } catch (const ipc::Interrupted& interrupted) {
    ipc::Interrupts::die_of(interrupted.signal);
  }
}

}  // namespace hetbench::harness
