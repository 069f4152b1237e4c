#include "harness/cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <csignal>

#include "core/log.hpp"
#include "harness/cli/build_info.hpp"
#include "harness/cli/python.hpp"
#include "harness/cli/run.hpp"
#include "harness/launch/local_job.hpp"
#include "harness/output/output.hpp"
#include "harness/plan/suite.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

/// Declares the commands. Parsing runs the one that is named, which leaves its status here.
class CommandLine {
 public:
  CommandLine(const Catalog& catalog, std::vector<std::string> words) : catalog_(catalog) {
    run_.command = std::move(words);
    app_.set_version_flag("--version",
                          fmt::format("hetbench {} ({})", kBuild.version, kBuild.commit));
    app_.require_subcommand(1);
    declare_probe();
    declare_list();
    declare_run();
    declare_show();
    declare_export();
    declare_plot();
    declare_report();
  }

  int execute(int argc, char** argv) {
    std::vector<std::string> commands;
    for (const CLI::App* command : app_.get_subcommands({}))
      commands.push_back(command->get_name());
    if (argc < 2) {
      std::fputs(app_.help().c_str(), stderr);
      return 2;
    }
    if (argv[1][0] != '-' && std::ranges::count(commands, argv[1]) == 0) {
      throw InputError("{}", unknown_name("command", argv[1], commands));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw InputError("{}; see `hetbench {} --help`", error.what(),
                       argv[1][0] == '-' ? "COMMAND" : argv[1]);
    }
    return status_;
  }

 private:
  void declare_probe() {
    CLI::App* command = app_.add_subcommand("probe", "Describe this machine, and what it lacks");
    command->add_flag("--json", json_, "Print it as run.json stores it");
    command->callback([this] {
      const Json probe = probe_host();
      print(json_ ? dump(probe, 1) + "\n" : probe_to_text(probe));
    });
  }

  void declare_list() {
    CLI::App* command = app_.add_subcommand("list", "List benchmarks and suites");
    command->add_option("PATTERN", pattern_, "Give the details of these benchmarks");
    CLI::Option* json = command->add_flag("--json", json_, "Print the declarations");
    command->add_flag("--markdown", markdown_, "Print the reference manual")->excludes(json);
    command->callback([this] {
      const auto matches = catalog_.match(pattern_.empty() ? "*" : pattern_);
      if (matches.empty()) {
        throw InputError("{}", unknown_name("benchmark", pattern_, catalog_.names()));
      }
      if (json_) return list_json(matches);
      if (pattern_.empty() && !markdown_) return list_overview(catalog_);
      list_details(matches, markdown_ ? Markup::kMarkdown : Markup::kText);
    });
  }

  void declare_run() {
    CLI::App* command = app_.add_subcommand("run", "Measure, store the records and show them");
    command->add_option("TARGET", run_.plan.targets,
                        "A suite file, a built-in suite, a benchmark or a pattern");
    command->add_option("--set", run_.plan.settings, "Set a parameter; several values make a sweep")
        ->type_name("KEY=V[,V...]")
        ->allow_extra_args(false);
    command
        ->add_option_function<std::string>(
            "--repetitions",
            [this](const std::string& text) {
              run_.plan.repetitions = parse_repetitions(text, "--repetitions");
            },
            "Fresh sets of processes for each case (6, unless the suite says otherwise)")
        ->type_name("N");
    command->add_option("--out", run_.out, "The run's directory (a new one under results/runs)")
        ->type_name("DIR");
    command->add_flag("--resume", run_.resume, "Complete the run in --out, and retry what failed");
    command->add_option("--rerun", run_.reruns, "Resume, and measure these cases again too")
        ->type_name("KEY=V[,V...]")
        ->allow_extra_args(false);
    command->add_flag("--dry-run", run_.dry_run, "Print the cases and an estimate of the time");
    command->callback([this] { status_ = run_benchmarks(catalog_, run_); });
  }

  void declare_show() {
    CLI::App* command = app_.add_subcommand("show", "Print a run as tables");
    command->add_option("DIR", directory_, "A run")->required();
    command->add_flag("--all", all_metrics_, "Every metric, not only the main ones");
    command->callback([this] { show_run(summarize(directory_), Markup::kText, all_metrics_); });
  }

  void declare_export() {
    CLI::App* command = app_.add_subcommand("export", "Print a run in another format");
    command->add_option("DIR", directory_, "A run")->required();
    command->add_option("--format", format_, "csv, gbench, latex or markdown")->required();
    command->add_flag("--all", all_metrics_, "Every metric in latex and markdown too");
    command->callback([this] {
      if (format_ == "csv") return export_csv(directory_);
      if (format_ == "gbench") return export_gbench(directory_);
      if (format_ != "latex" && format_ != "markdown") {
        const std::vector<std::string> formats = {"csv", "gbench", "latex", "markdown"};
        throw InputError("{}", unknown_name("format", format_, formats));
      }
      show_run(summarize(directory_), format_ == "latex" ? Markup::kLatex : Markup::kMarkdown,
               all_metrics_);
    });
  }

  /// A command of the Python package, which checks the options' values itself.
  CLI::App* declare_drawing(const std::string& name, const std::string& help) {
    CLI::App* command = app_.add_subcommand(name, help);
    command->add_option("DIR", runs_, "Runs; several are overlaid")->required();
    command->callback([this, name] {
      std::vector<std::string> arguments = {name};
      arguments.insert(arguments.end(), drawing_options_.begin(), drawing_options_.end());
      arguments.emplace_back("--");
      arguments.insert(arguments.end(), runs_.begin(), runs_.end());
      become_plots_package(arguments);
    });
    return command;
  }

  CLI::Option* pass_on(CLI::App* command, const std::string& flag, const std::string& help) {
    return command->add_option_function<std::string>(
        flag,
        [this, flag](const std::string& value) { drawing_options_.push_back(flag + "=" + value); },
        help);
  }

  void declare_plot() {
    CLI::App* command = declare_drawing("plot", "Draw each benchmark's figures");
    pass_on(command, "--out", "Directory for the figures and their data")->required();
    pass_on(command, "--style", "usenix (the default), acm or ieee");
    pass_on(command, "--width", "column (the default) or page");
    pass_on(command, "--format", "Some of pdf,svg,png (all)");
  }

  void declare_report() {
    CLI::App* command = declare_drawing("report", "Write one self-contained HTML report");
    pass_on(command, "--out", "FILE.html")->required();
  }

  const Catalog& catalog_;
  CLI::App app_{"Measures RDMA and memory, stores comparable results and draws them.", "hetbench"};
  int status_ = 0;
  RunRequest run_;
  bool json_ = false;
  bool markdown_ = false;
  bool all_metrics_ = false;
  std::string pattern_;
  std::string directory_;
  std::string format_;
  std::vector<std::string> runs_;
  std::vector<std::string> drawing_options_;
};

/// Only this process's own soft limits, which any user may raise to the hard ones.
void claim_resource_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  // A file-size limit is then an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // If the caller left it ignored, no rank's exit status could be read.
  std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace

int run_command_line(int argc, char** argv, const Catalog& catalog) {
  try {
    claim_resource_limits();
    std::vector<std::string> words(argv, argv + argc);
    if (words.size() == 4 && words[1] == kLocalRankCommand) {
      return serve_as_local_rank(catalog, std::stoul(words[2]), std::stoul(words[3]));
    }
    const int status = CommandLine(catalog, std::move(words)).execute(argc, argv);
    finish_printing();
    return status;
  } catch (const InputError& error) {
    warn("{}", error.what());
    return 2;
  } catch (const std::exception& error) {
    warn("{}", error.what());
    return 1;
  } catch (const Interrupted& interrupted) {
    Interrupts::die_of(interrupted.signal);
  }
}

}  // namespace hetbench::harness
