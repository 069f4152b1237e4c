#include <memory>

#include "harness/cli/commands.hpp"
#include "harness/cli/python.hpp"

namespace hetbench::harness {
namespace {

/// A command of the Python package, which checks the options' values itself.
class DrawingCommand {
 public:
  DrawingCommand(CLI::App& app, const std::string& name, const std::string& help)
      : command_(app.add_subcommand(name, help)) {
    const auto runs = std::make_shared<std::vector<std::string>>();
    command_->add_option("DIR", *runs, "Runs; several are overlaid")->required();
    command_->callback([name, runs, options = options_] {
      std::vector<std::string> arguments = {name};
      arguments.insert(arguments.end(), options->begin(), options->end());
      arguments.emplace_back("--");
      arguments.insert(arguments.end(), runs->begin(), runs->end());
      become_plots_package(arguments);
    });
  }

  CLI::Option* pass_on(const std::string& flag, const std::string& help) {
    return command_->add_option_function<std::string>(
        flag,
        [flag, options = options_](const std::string& value) {
          options->push_back(flag + "=" + value);
        },
        help);
  }

 private:
  CLI::App* command_;
  std::shared_ptr<std::vector<std::string>> options_ = std::make_shared<std::vector<std::string>>();
};

}  // namespace

void declare_drawing_commands(Commands& commands) {
  DrawingCommand plot(commands.app, "plot", "Draw each benchmark's figures");
  plot.pass_on("--out", "Directory for the figures and their data")->required();
  plot.pass_on("--style", "usenix (the default), acm or ieee");
  plot.pass_on("--width", "column (the default) or page");
  plot.pass_on("--format", "Some of pdf,svg,png (all)");

  DrawingCommand report(commands.app, "report", "Write one self-contained HTML report");
  report.pass_on("--out", "FILE.html")->required();
}

}  // namespace hetbench::harness
