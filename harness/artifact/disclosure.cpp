#include "harness/artifact/disclosure.hpp"

#include <hetbench/setup.hpp>

#include "core/log.hpp"
#include "harness/plan/suite.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::harness::artifact {
namespace {

bool changes_the_machine(const Parameter& parameter, const Value& value) {
  if (parameter.written) return std::ranges::count(parameter.words, parameter.format(value)) == 0;
  return value == Value(true) &&
         (parameter.name == param::kOverwrite.name || parameter.name == param::kSwitchDdio.name);
}

/// A variable such as LD_PRELOAD decides what runs as much as the words do.
std::string line_with_variables(plan::Command command, const Params& params) {
  const auto prefix = [](plan::Program& program) {
    for (const auto& [name, value] : program.environment)
      program.words.insert(program.words.begin(), fmt::format("{}={}", name, value));
  };
  prefix(command.client);
  if (command.server) prefix(*command.server);
  return plan::show_words(command, params);
}

}  // namespace

std::vector<std::string> side_effects_of(const Catalog& catalog, const plan::Plan& plan,
                                         const std::vector<std::string>& given) {
  std::set<std::string> wished;
  for (const std::string& text : given) wished.insert(plan::parse_setting(text, "--set").key);
  std::map<std::string, plan::Command> commands;
  for (const auto& [name, source] : plan.commands) commands[name] = plan::read_command(source);

  std::vector<std::string> effects;
  std::set<std::string> seen;
  const auto add = [&](const std::string& effect) {
    if (seen.insert(effect).second) effects.push_back(effect);
  };
  for (const plan::Case& planned : plan.cases) {
    // Every distinct line is shown, since a parameter's value may be the program itself.
    if (const auto command = commands.find(planned.benchmark); command != commands.end()) {
      add(fmt::format("start, in {}: {}", command->second.source.folder,
                      line_with_variables(command->second, planned.params)));
      if (!command->second.scratch.empty()) add("write under " + command->second.scratch);
      continue;
    }
    const Benchmark& benchmark = *catalog.find(planned.benchmark);
    for (const auto& [name, value] : planned.params) {
      const Parameter* parameter = benchmark.find_parameter(name);
      if (parameter == nullptr || wished.contains(name) || !changes_the_machine(*parameter, value))
        continue;
      add(fmt::format("run {} with {}={} ({})", benchmark.name, name, parameter->format(value),
                      parameter->help));
    }
  }
  return effects;
}

void disclose(const std::string& subject, const std::vector<std::string>& effects) {
  if (effects.empty()) return;
  warn("{} will:", subject);
  for (const std::string& effect : effects) warn("  {}", effect);
}

}  // namespace hetbench::harness::artifact
