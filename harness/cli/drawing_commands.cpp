#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "core/process.hpp"
#include "harness/cli/commands.hpp"
#include "harness/compare/baselines.hpp"
#include "harness/compare/compare.hpp"

extern "C" const char hetbench_plots_start[], hetbench_plots_end[];

namespace hetbench::harness::cli {
namespace {

// Both take the current directory off the search path, since it may hold any module.
constexpr const char* kTest =
    "import sys; sys.path[:] = filter(None, sys.path); import {}; "
    "sys.exit(sys.version_info < (3, 10))";
constexpr const char* kStart =
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "from plots.cli import main; sys.exit(main(sys.argv[2:]))";

std::string find_python(const std::vector<std::string>& modules) {
  const std::string test = fmt::format(kTest, join(modules, ", "));
  const auto can_draw = [&](const std::string& python) {
    return ChildProcess({python, {python, "-c", test}}).wait(120) == 0;
  };
  if (const char* named = std::getenv("HETBENCH_PYTHON"); named != nullptr && *named != '\0') {
    if (can_draw(named)) return named;
    throw InputError("HETBENCH_PYTHON={} is not Python 3.10 or later with {}", named,
                     join(modules, " and "));
  }
  for (const char* name : {"python3", "/usr/bin/python3"}) {
    for (const std::string& python : find_programs(name)) {
      if (can_draw(python)) return python;
    }
  }
  throw Error(
      "no Python 3.10 or later here has {}; install python3-{}, or name another Python in "
      "HETBENCH_PYTHON",
      join(modules, " and "), join(modules, " and python3-"));
}

}  // namespace

void exec_plots_package(const std::vector<std::string>& arguments) {
  std::vector<std::string> modules = {"matplotlib"};
  if (arguments.front() == "report") modules.emplace_back("jinja2");
  const std::string python = find_python(modules);
  const FileDescriptor archive(memfd_create("plots.zip", 0));
  if (!archive || !write_all(archive.get(), {hetbench_plots_start, hetbench_plots_end})) {
    throw Error("cannot pass the package to Python: {}", last_error());
  }
  std::vector<std::string> words = {python, "-c", kStart,
                                    fmt::format("/proc/self/fd/{}", archive.get())};
  words.insert(words.end(), arguments.begin(), arguments.end());
  replace_process(python, words);
  throw Error("cannot start {}: {}", python, last_error());
}

namespace {

/// Declares a command of the Python package, which checks the options' values itself.
struct Drawing {
  std::vector<std::string> arguments;
  std::vector<std::string> runs;
  compare::CompareRequest comparison{.json = true};
  std::optional<std::string> baseline;
  bool ratio = false;
  bool trend = false;
  FileDescriptor verdicts;  ///< The package inherits it, and reads the comparison from it.

  [[noreturn]] void draw() {
    if (ratio) {
      if (runs.size() != 2) throw InputError("--ratio takes two runs, BASE and NEW");
      pass_on_comparison("--ratio", runs);
    }
    if (baseline || comparison.limits) judge_the_run();
    if (trend) arguments.emplace_back("--trend");
    arguments.emplace_back("--");
    for (const std::string& run : runs) arguments.push_back(compare::locate_run(run));
    exec_plots_package(arguments);
  }

  void judge_the_run() {
    if (runs.size() != 1) {
      throw InputError(
          "--baseline and --limits judge one run, and {} were named; write `report "
          "NEW --baseline BASE`",
          runs.size());
    }
    pass_on_comparison("--comparison", baseline ? std::vector{*baseline, runs.front()} : runs);
    if (baseline) arguments.push_back("--baseline=" + compare::locate_run(*baseline).string());
    if (comparison.limits) arguments.push_back("--limits=" + *comparison.limits);
  }

  /// The verdicts are made here, so that no figure or report can disagree with `compare`.
  void pass_on_comparison(std::string_view flag, std::vector<std::string> compared) {
    comparison.runs = std::move(compared);
    const std::string json = compare::compare(comparison).output;
    verdicts = FileDescriptor(memfd_create("comparison", 0));
    if (!verdicts || !write_all(verdicts.get(), json)) {
      throw Error("cannot pass on the comparison: {}", last_error());
    }
    arguments.push_back(fmt::format("{}=/proc/self/fd/{}", flag, verdicts.get()));
  }
};

struct DrawingCommand {
  DrawingCommand(CLI::App& app, const std::string& name, const std::string& help)
      : command(app.add_subcommand(name, help)) {
    drawing->arguments = {name};
    command->add_option("DIR", drawing->runs, "Runs or baselines; several are overlaid")
        ->required();
    command->callback([shared = drawing] { shared->draw(); });
  }

  CLI::Option* pass_on(const std::string& flag, const std::string& help) const {
    return command->add_option_function<std::string>(
        flag,
        [flag, shared = drawing](const std::string& value) {
          shared->arguments.push_back(flag + "=" + value);
        },
        help);
  }

  /// These mean something only with `comparing`, the option that asks for a comparison of runs.
  void declare_criteria(CLI::Option* comparing) const {
    command->add_option("--margin", drawing->comparison.margin, "As for compare")->needs(comparing);
    command->add_option("--ignore", drawing->comparison.ignored, "As for compare")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->needs(comparing);
  }

  CLI::App* command;
  std::shared_ptr<Drawing> drawing = std::make_shared<Drawing>();
};

void declare_comparing_figures(const DrawingCommand& plot) {
  CLI::App& command = *plot.command;
  Drawing& drawing = *plot.drawing;
  CLI::Option* ratio =
      command.add_flag("--ratio", drawing.ratio, "Instead, draw what compare says of BASE and NEW");
  plot.declare_criteria(ratio);
  command.add_flag("--trend", drawing.trend, "Instead, draw each case over the runs, by date")
      ->excludes(ratio);
  plot.pass_on("--metric", "For --ratio and --trend, in place of each benchmark's main one");
}

void declare_judging(const DrawingCommand& report) {
  CLI::App& command = *report.command;
  Drawing& drawing = *report.drawing;
  CLI::Option* baseline = command.add_option_function<std::string>(
      "--baseline", [&drawing](const std::string& run) { drawing.baseline = run; },
      "Open with compare's verdict against this run or baseline");
  command.add_option_function<std::string>(
      "--limits", [&drawing](const std::string& file) { drawing.comparison.limits = file; },
      "Open with compare's verdict against this TOML file of limits");
  report.declare_criteria(baseline);
  command.add_flag("--strict", drawing.comparison.strict, "As for compare")->needs(baseline);
}

}  // namespace

void declare_drawing_commands(Commands& commands) {
  const DrawingCommand plot(commands.app, "plot", "Draw each benchmark's figures");
  plot.pass_on("--out", "Directory for the figures and their data")->required();
  plot.pass_on("--style", "usenix (the default), acm or ieee");
  plot.pass_on("--width", "column (the default) or page");
  plot.pass_on("--format", "Some of pdf,svg,png (all)");
  plot.pass_on("--footnote", "full (the default), or none, which writes it to caption files");
  plot.pass_on("--only", "Of a figure file: some figures and tables, with commas, or numbers");
  declare_comparing_figures(plot);

  const DrawingCommand report(commands.app, "report", "Write one self-contained HTML report");
  report.pass_on("--out", "FILE.html")->required();
  declare_judging(report);
}

}  // namespace hetbench::harness::cli
