#include <algorithm>
#include <memory>
#include <sstream>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/export_options.hpp"
#include "harness/monitoring/verdict_report.hpp"
#include "harness/output/output.hpp"
#include "harness/output/run_report.hpp"

namespace hetbench::harness::cli {
namespace {

struct ReadingOptions {
  std::string subject;
  ExportOptions exporting;
  std::string table;
  output::SelectionRequest selecting;
  bool summary = false;
  bool json = false;
  bool markdown = false;
  bool all = false;

  [[nodiscard]] output::Detail detail() const {
    return all ? output::Detail::kAll : output::Detail::kBrief;
  }
};

void declare_selection(CLI::App& command, output::SelectionRequest& request) {
  command.add_option("BENCHMARK", request.benchmarks,
                     "Only these benchmarks, families or patterns");
  command
      .add_option("--where", request.conditions,
                  "Only records with one of these values of a parameter, or of a back end, "
                  "fidelity, status or host; A..B takes all between")
      ->type_name("KEY=V[,V...]")
      ->allow_extra_args(false);
  command
      .add_option("--columns", request.columns,
                  "These metrics in place of the main ones, and these parameters as well")
      ->type_name("NAME[,NAME...]")
      ->delimiter(',')
      ->allow_extra_args(false);
}

/// A list of hosts to drain stays on one line, so that it can be copied.
void print_verdict(const accept::Verdict& verdict) {
  std::istringstream lines(accept::verdict_text(verdict));
  for (std::string line; std::getline(lines, line);)
    output::print(line.starts_with("Drain: ") ? line + "\n" : output::render_line(line));
}

}  // namespace

void declare_list(Commands& commands) {
  const auto options = std::make_shared<ReadingOptions>();
  CLI::App* command = commands.app.add_subcommand("list", "List benchmarks and suites");
  command->add_option("PATTERN", options->subject,
                      "Give the details of these benchmarks, or of a suite's");
  CLI::Option* json = command->add_flag("--json", options->json, "Print the declarations");
  command->add_flag("--markdown", options->markdown, "Print the reference manual")->excludes(json);
  command->callback([options, &catalog = commands.catalog] {
    const std::string& pattern = options->subject;
    auto matches = catalog.match(pattern.empty() ? "*" : pattern);
    const auto of_suite =
        matches.empty() ? plan::benchmarks_of(catalog, pattern) : std::vector<Benchmark>();
    for (const Benchmark& benchmark : of_suite) matches.push_back(&benchmark);
    if (options->json) return output::list_json(matches);
    if (options->markdown) return output::list_manual(matches);
    if (pattern.empty()) return output::list_overview(catalog);
    output::list_details(matches);
  });
}

void declare_show(Commands& commands) {
  const auto options = std::make_shared<ReadingOptions>();
  CLI::App* command = commands.app.add_subcommand("show", "Print a run as tables");
  command->add_option("DIR", options->subject, "A run")->required();
  declare_selection(*command, options->selecting);
  command->add_flag("--all", options->all,
                    "Every metric, row and parameter, not only the main ones");
  command->add_flag("--summary", options->summary, "One screen, as at the end of a large run")
      ->excludes("--all", "--where", "--columns", "BENCHMARK");
  command->callback([options] {
    const output::Selection selection(options->subject, options->selecting);
    if (const auto verdict = accept::read_verdict(options->subject)) {
      print_verdict(*verdict);
      // A fleet's tables would push the verdict off the screen.
      if (!options->all && options->selecting.is_empty()) return;
      output::print("\n");
    }
    const store::RunSummary summary = store::summarize(options->subject);
    if (options->summary) return output::show_summary(summary);
    output::show_run(summary, output::Markup::kText, options->detail(), selection);
  });
}

/// A verdict has weighed its run's cases, some of which a retest has cleared, so it replaces them.
monitoring::Report report_on(const std::filesystem::path& run) {
  if (const auto verdict = accept::read_verdict(run)) return monitoring::report_of(*verdict);
  return output::report_of(store::summarize(run));
}

void declare_export(Commands& commands) {
  const auto options = std::make_shared<ReadingOptions>();
  CLI::App* command = commands.app.add_subcommand("export", "Print a run in another format");
  command->add_option("DIR", options->subject, "A run")->required();
  declare_selection(*command, options->selecting);
  options->exporting.declare(*command)->required()->description(
      "csv, gbench, latex, markdown, junit, prometheus, or perfetto for timelines");
  command->add_option("--table", options->table,
                      "With csv, one of the records' tables in place of their metrics");
  command->add_flag("--all", options->all, "Every metric and row in latex and markdown too");
  command->callback([options] {
    const std::string& format = options->exporting.format;
    const std::vector<std::string> formats = {"csv",      "gbench",   "junit",     "latex",
                                              "markdown", "perfetto", "prometheus"};
    if (std::ranges::count(formats, format) == 0)
      throw InputError("{}", unknown_name("format", format, formats));
    if (!options->table.empty() && format != "csv") throw InputError("--table takes --format csv");
    if ((format == "junit" || format == "prometheus") && options->exporting.wanted()) {
      if (!options->selecting.is_empty()) {
        throw InputError(
            "{} reports on the whole run, since a part could pass while the run fails; drop the "
            "benchmarks, --where and --columns",
            format);
      }
      return options->exporting.deliver(report_on(options->subject));
    }
    if (!options->selecting.columns.empty() &&
        (format == "gbench" || format == "perfetto" || !options->table.empty())) {
      throw InputError("--columns is for latex, markdown, and csv without --table; drop it");
    }
    if (!options->exporting.out.empty() || !options->exporting.labels.empty())
      throw InputError("--out and --label are for junit and prometheus; redirect {} with >",
                       format);
    const output::Selection selection(options->subject, options->selecting);
    if (!options->table.empty())
      return output::export_table(options->subject, options->table, selection);
    if (format == "csv") return output::export_csv(options->subject, selection);
    if (format == "perfetto") return output::export_perfetto(options->subject, selection);
    if (format == "gbench") return output::export_gbench(options->subject, selection);
    output::show_run(store::summarize(options->subject),
                     format == "latex" ? output::Markup::kLatex : output::Markup::kMarkdown,
                     options->detail(), selection);
  });
}

}  // namespace hetbench::harness::cli
