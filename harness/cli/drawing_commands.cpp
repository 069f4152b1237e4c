#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/process.hpp"
#include "harness/cli/commands.hpp"
#include "harness/compare/baselines.hpp"
#include "harness/compare/compare.hpp"

extern "C" const char hetbench_plots_start[], hetbench_plots_end[];

namespace hetbench::harness::cli {
namespace {

// Both take the current directory off the search path, since it may hold any module.
constexpr const char* kTest =
    "import sys; sys.path[:] = filter(None, sys.path); import matplotlib; "
    "sys.exit(sys.version_info < (3, 10))";
constexpr const char* kStart =
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "from plots.cli import main; sys.exit(main(sys.argv[2:]))";

bool can_draw(const std::string& python) {
  return ChildProcess({python, {python, "-c", kTest}}).wait(120) == 0;
}

std::string find_python() {
  if (const char* named = std::getenv("HETBENCH_PYTHON"); named != nullptr && *named != '\0') {
    if (can_draw(named)) return named;
    throw InputError("HETBENCH_PYTHON={} is not Python 3.10 or later with matplotlib", named);
  }
  for (const char* name : {"python3", "/usr/bin/python3"}) {
    for (const std::string& python : find_programs(name)) {
      if (can_draw(python)) return python;
    }
  }
  throw Error(
      "no Python 3.10 or later here has matplotlib; install python3-matplotlib, or name "
      "one that has it in HETBENCH_PYTHON");
}

/// Replaces this process with the plots package, under a Python that really has matplotlib.
[[noreturn]] void exec_plots_package(const std::vector<std::string>& arguments) {
  const std::string python = find_python();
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

/// Declares a command of the Python package, which checks the options' values itself.
struct Drawing {
  std::vector<std::string> arguments;
  compare::CompareRequest comparison{.json = true};  ///< Its runs are those of every figure.
  bool ratio = false;
  bool trend = false;

  [[noreturn]] void draw() {
    // The verdicts are made here, so that a figure cannot disagree with `compare`.
    FileDescriptor verdicts;
    if (ratio) {
      if (comparison.runs.size() != 2) throw InputError("--ratio takes two runs, BASE and NEW");
      const std::string json = compare::compare(comparison).output;
      verdicts = FileDescriptor(memfd_create("comparison", 0));
      if (!verdicts || !write_all(verdicts.get(), json)) {
        throw Error("cannot pass on the comparison: {}", last_error());
      }
      arguments.push_back(fmt::format("--ratio=/proc/self/fd/{}", verdicts.get()));
    }
    if (trend) arguments.emplace_back("--trend");
    arguments.emplace_back("--");
    for (const std::string& run : comparison.runs) arguments.push_back(compare::locate_run(run));
    exec_plots_package(arguments);
  }
};

struct DrawingCommand {
  DrawingCommand(CLI::App& app, const std::string& name, const std::string& help)
      : command(app.add_subcommand(name, help)) {
    drawing->arguments = {name};
    command->add_option("DIR", drawing->comparison.runs, "Runs or baselines; several are overlaid")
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

  CLI::App* command;
  std::shared_ptr<Drawing> drawing = std::make_shared<Drawing>();
};

void declare_comparing_figures(const DrawingCommand& plot) {
  CLI::App& command = *plot.command;
  Drawing& drawing = *plot.drawing;
  CLI::Option* ratio =
      command.add_flag("--ratio", drawing.ratio, "Instead, draw what compare says of BASE and NEW");
  command.add_option("--margin", drawing.comparison.margin, "As for compare")->needs(ratio);
  command.add_option("--ignore", drawing.comparison.ignored, "As for compare")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(ratio);
  command.add_flag("--trend", drawing.trend, "Instead, draw each case over the runs, by date")
      ->excludes(ratio);
  plot.pass_on("--metric", "For --ratio and --trend, in place of each benchmark's main one");
}

}  // namespace

void declare_drawing_commands(Commands& commands) {
  const DrawingCommand plot(commands.app, "plot", "Draw each benchmark's figures");
  plot.pass_on("--out", "Directory for the figures and their data")->required();
  plot.pass_on("--style", "usenix (the default), acm or ieee");
  plot.pass_on("--width", "column (the default) or page");
  plot.pass_on("--format", "Some of pdf,svg,png (all)");
  plot.pass_on("--only", "Of a figure file: some figures and tables, with commas, or numbers");
  declare_comparing_figures(plot);

  const DrawingCommand report(commands.app, "report", "Write one self-contained HTML report");
  report.pass_on("--out", "FILE.html")->required();
}

}  // namespace hetbench::harness::cli
