#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include <hetbench/command_line.hpp>

#include "core/log.hpp"
#include "harness/artifact/rehearsal.hpp"
#include "harness/cli/commands.hpp"
#include "harness/command/warden.hpp"
#include "harness/launch/command_job.hpp"
#include "harness/launch/local_job.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/output/table.hpp"
#include "harness/plan/suite.hpp"
#include "harness/probe/gpu_reader.hpp"
#include "harness/run/invocation.hpp"
#include "harness/sampling/sampler.hpp"

namespace hetbench::harness {
namespace {

/// A file opened later would otherwise take the number, and get the messages meant for it.
void fill_standard_descriptors() {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // The lowest free number is this one.
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

/// Any user may raise the soft limits to the hard ones.
void raise_resource_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

/// Undoes whatever in the state that this process inherited would lose or damage a result. It
/// changes nothing outside the process. Call it first, before any thread is started.
void prepare_process() {
  fill_standard_descriptors();
  raise_resource_limits();
  // A file-size limit is then an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // If the caller left it ignored, no rank's exit status could be read.
  std::signal(SIGCHLD, SIG_DFL);
}

int execute_command(const Catalog& catalog, int argc, char** argv) {
  CLI::App app(
      "Benchmarks RDMA, memory, persistent memory, HTM, GPUs and collectives, the\n"
      "systems built on them, and your own programs, on one machine or a cluster.\n"
      "Accepts a GPU cluster, compares runs, and draws figures and tables for papers.",
      "hetbench");
  app.footer(
      "To begin: `hetbench probe`, then `hetbench run quick`.\n"
      "`hetbench COMMAND --help` gives a command's options.");
  app.set_version_flag("--version", run::version_text());
  app.require_subcommand(1);
  cli::Commands commands{app, catalog, {argv, argv + argc}};
  cli::declare_probe(commands);
  cli::declare_run(commands);
  cli::declare_accept(commands);
  cli::declare_check(commands);
  cli::declare_list(commands);
  cli::declare_show(commands);
  cli::declare_export(commands);
  cli::declare_compare(commands);
  cli::declare_baseline(commands);
  cli::declare_claims(commands);
  cli::declare_import(commands);
  cli::declare_drawing_commands(commands);
  cli::declare_artifact_commands(commands);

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

double cli::seconds_of_option(std::string_view option, const std::string& text, double most) {
  return plan::blaming(std::string(option), [&] {
    const auto seconds = static_cast<double>(parse_quantity(text, Unit::kSeconds));
    if (seconds <= 0 || seconds > most)
      throw InputError("it must be above 0, and at most {}", format_exact(most, Unit::kSeconds));
    return seconds;
  });
}

int run_command_line(int argc, char** argv, const Catalog& catalog) {
  try {
    prepare_process();
    const std::vector<std::string> words(argv, argv + argc);
    probe::GpuReader::allow();
    if (words.size() == 2 && words[1] == probe::kGpuReaderCommand) probe::serve_as_gpu_reader();
    if (words.size() == 4 && words[1] == launch::kLocalRankCommand) {
      return launch::serve_as_local_rank(catalog, std::stoul(words[2]), std::stoul(words[3]));
    }
    if (words.size() == 2 && words[1] == command::kWardenCommand) return command::serve_as_warden();
    if (words.size() == 4 && words[1] == launch::kProgramRankCommand)
      return launch::serve_as_program_rank(catalog, words[2], words[3]);
    if (words.size() == 4 && words[1] == sampling::kSamplerCommand)
      return sampling::serve_as_sampler(words[2], words[3]);
    if (words.size() == 6 && words[1] == launch::kMpiRankCommand) {
      return launch::serve_as_mpi_rank(
          catalog, std::stoul(words[2]), words[3], std::stod(words[4]),
          words[5] == "single" ? MpiThreads::kSingle : MpiThreads::kFunneled);
    }
    if (words.size() > 2 && words[1] == artifact::kPlotsCommand)
      cli::exec_plots_package({words.begin() + 2, words.end()});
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
