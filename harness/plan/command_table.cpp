#include "harness/plan/command_table.hpp"

#include <algorithm>
#include <sstream>

#include "core/words.hpp"
#include "harness/plan/direction.hpp"
#include "harness/plan/placeholders.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::plan {
namespace {

/// The ranks fill these in, so no parameter need declare them.
constexpr auto kSupplied = std::to_array<std::string_view>(
    {"host", "peer", "port", "adapter_port", "adapter_gid", "suite", "duration_ms"});

/// Holds one key of a table, with what it takes to refuse it.
struct Field {
  std::string key;
  const toml::node* node = nullptr;

  [[nodiscard]] std::string origin() const { return origin_of(node->source()) + ": " + key; }
  [[noreturn]] void refuse(std::string_view why) const {
    throw InputError("{}: {}", origin(), why);
  }

  [[nodiscard]] std::string text() const {
    if (!node->is_string()) refuse("expected text in quotes");
    const std::string& value = node->as_string()->get();
    if (value.find('\0') != value.npos) refuse("no program can be given a zero byte");
    return value;
  }

  /// A number is as good as its digits in a word or a variable.
  [[nodiscard]] std::string word() const {
    return node->is_number() || node->is_boolean() ? as_setting(*node) : text();
  }

  /// A lone value counts as a list of one.
  [[nodiscard]] std::vector<Field> elements() const {
    if (!node->is_array()) return {*this};
    std::vector<Field> all;
    for (const toml::node& element : *node->as_array()) all.push_back({key, &element});
    return all;
  }

  /// Returns the table's keys in the order of the file.
  [[nodiscard]] std::vector<Field> fields(std::string_view example) const {
    if (!node->is_table()) refuse(fmt::format("expected a table, as in {}", example));
    std::vector<Field> all;
    for (const auto& [name, value] : *node->as_table()) all.push_back({std::string(name), &value});
    std::ranges::sort(all, {}, [](const Field& field) {
      return std::pair(field.node->source().begin.line, field.node->source().begin.column);
    });
    return all;
  }

  template <class Enum>
  [[nodiscard]] Enum among(std::span<const std::string_view> names) const {
    const std::string value = lower_case(text());
    if (std::ranges::count(names, value) == 0)
      refuse(unknown_name("value", value, std::vector<std::string>(names.begin(), names.end())));
    return enum_named<Enum>(names, value);
  }

  [[nodiscard]] Regex regex() const {
    const std::string expression = text();
    if (expression.empty()) refuse("it is empty, and would match anything");
    return blaming(origin(), [&] { return Regex(expression); });
  }

  void require_name() const {
    if (!is_name(key)) refuse("a name has only letters, digits and _, and starts with no digit");
  }

  [[noreturn]] void refuse_key(const std::vector<std::string>& keys,
                               std::string_view advice = "") const {
    throw InputError("{}: {}{}", origin_of(node->source()), unknown_name("key", key, keys), advice);
  }
};

class CommandReader {
 public:
  explicit CommandReader(const toml::table& table) : whole_{"[[command]]", &table} {
    for (const Field& field : whole_.fields("")) read(field);
    if (command_.name.empty()) whole_.refuse("it needs a line such as name = \"fio/randread\"");
    if (command_.client.words.empty())
      whole_.refuse(R"(it needs a line such as run = ["fio", "job.fio"])");
    if (!command_.reader.empty() && !command_.metrics.empty())
      whole_.refuse("reader takes the place of metrics; keep one of them");
    if (command_.mpi && command_.server)
      whole_.refuse("an MPI program cannot have a server; keep one of mpi and server");
  }

  Command finish(const toml::table* shared, CommandSource source) && {
    toml::table stored = *whole_.node->as_table();
    for (const auto& [name, use] : uses_) {
      command_.placeholders.insert(name);
      if (name == param::kTimeout.name) use.refuse("{timeout} is no value of the case");
      if (std::ranges::count(settings_, name, &Field::key) > 0) continue;
      if (standard_parameter(name, command_)) continue;
      if (const toml::node* node = shared != nullptr ? shared->get(name) : nullptr) {
        settings_.push_back({name, node});
        stored.emplace<toml::table>("set").first->second.as_table()->insert(name, *node);
      } else if (std::ranges::count(kSupplied, name) == 0) {
        refuse_placeholder(name, use);
      }
    }
    for (const Field& setting : settings_) add_parameter(setting);
    for (const auto& [name, use] : uses_in_pointers_) {
      if (std::ranges::count(command_.parameters, name, &Parameter::name) == 0)
        use.refuse(fmt::format("a pointer takes only parameters; give {} a value under set", name));
    }
    std::ostringstream text;
    text << stored;
    source.text = text.str();
    command_.source = std::move(source);
    return std::move(command_);
  }

 private:
  void read(const Field& field) {
    const std::string& key = field.key;
    if (key == "name") {
      read_name(field);
    } else if (key == "description") {
      command_.summary = field.text();
    } else if (key == "run" || key == "env") {
      read_program(field, command_.client);
    } else if (key == "set") {
      std::ranges::move(field.fields("set = { size = \"4KiB..1MiB\" }"),
                        std::back_inserter(settings_));
    } else if (key == "timeout") {
      settings_.push_back(field);
    } else if (key == "metrics") {
      for (const Field& metric : field.fields("metrics.time = { regex = 'took (.+) ms' }"))
        read_metric(metric);
    } else if (key == "reader") {
      command_.reader = kReaderNames.at(field.among<std::size_t>(kReaderNames));
    } else if (key == "expect" || key == "reject") {
      for (const Field& one : field.elements())
        (key == "expect" ? command_.expected : command_.rejected).push_back(one.regex());
    } else if (key == "fidelity") {
      command_.fidelity = field.among<Fidelity>(kFidelityNames);
    } else if (key == "server") {
      read_server(field);
    } else if (key == "mpi") {
      if (!field.node->is_boolean()) field.refuse("expected true or false, without quotes");
      command_.mpi = field.node->as_boolean()->get();
    } else if (key == "scratch") {
      command_.scratch = with_placeholders(field);
    } else if (key == "inputs") {
      for (const Field& one : field.elements()) command_.inputs.push_back(with_placeholders(one));
    } else if (key == "watch") {
      std::vector<std::string>& watched = command_.watched.emplace();
      for (const Field& one : field.elements()) watched.push_back(with_placeholders(one));
    } else if (key == "estimate") {
      const std::string time = field.word();
      command_.estimate = blaming(field.origin(), [&] {
        return Params{{key, Parameter(param::kDuration).parse(time).back()}}.number(key);
      });
    } else {
      field.refuse_key(
          {"name", "description", "run", "env", "set", "timeout", "metrics", "reader", "expect",
           "reject", "fidelity", "server", "mpi", "scratch", "inputs", "watch", "estimate"},
          " A command's parameters go under set, and repetitions at the file's top.");
    }
  }

  void read_name(const Field& field) {
    // A class of all letters takes over a millisecond to compile, so this has only one.
    static const Regex flaw(R"([^\pL\pN_.+/-]|(\A|/)([_.+/-]|\z))");
    command_.name = field.text();
    if (command_.name.size() <= 80 && !flaw.occurs_in(command_.name)) return;
    field.refuse("use up to 80 letters, digits and _ . + - /, as in \"fio/randread\"");
  }

  std::string with_placeholders(const Field& field) {
    std::string text = field.word();
    for (const std::string& name : placeholders_in(text)) {
      uses_.try_emplace(name, field);
      if (name == "duration_ms") uses_.try_emplace("duration", field);
    }
    return text;
  }

  void read_program(const Field& field, Program& program) {
    if (field.key == "env") {
      for (const Field& variable : field.fields("env = { NCCL_DEBUG = \"INFO\" }")) {
        variable.require_name();
        program.environment[variable.key] = with_placeholders(variable);
      }
      return;
    }
    if (!field.node->is_array()) {
      field.refuse(
          R"(no shell reads it, so list its words, as in ["fio", "job.fio"]. For a pipe, write ["sh", "-c", "a | b"])");
    }
    for (const Field& word : field.elements()) program.words.push_back(with_placeholders(word));
    if (program.words.empty() || program.words.front().empty())
      field.refuse("its first word must name a program");
  }

  void read_server(const Field& table) {
    Server& server = command_.server.emplace();
    for (const Field& field : table.fields(R"(server.run = ["iperf3", "-s", "-p", "{port}"])")) {
      if (field.key == "run" || field.key == "env") {
        read_program(field, server);
      } else if (field.key == "ready") {
        server.ready = field.regex();
      } else if (field.key == "port") {
        server.port = with_placeholders(field);
      } else {
        field.refuse_key({"run", "env", "ready", "port"});
      }
    }
    if (server.words.empty())
      table.refuse(R"(it needs a line such as server.run = ["iperf3", "-s"])");
    if (server.ready || !server.port.empty()) return;
    table.refuse(
        "say when it is ready: server.port = \"{port}\" once it listens, or server.ready = 'REGEX' "
        "once it has printed that");
  }

  void read_metric(const Field& table) {
    table.require_name();
    MetricRule rule{.name = table.key};
    std::optional<Better> better;
    std::size_t sources = 0;
    for (const Field& field : table.fields("{ regex = 'took ([0-9.]+) ms', unit = \"ms\" }")) {
      if (field.key == "regex") {
        rule.regex = field.regex();
        ++sources;
      } else if (field.key == "json") {
        rule.pointer = read_pointer(field);
        ++sources;
      } else if (field.key == "unit") {
        const std::string symbol = field.word();
        const ScaledUnit scaled = blaming(field.origin(), [&] { return parse_unit(symbol); });
        rule.unit = scaled.unit;
        rule.factor = scaled.factor;
      } else if (field.key == "better") {
        better = field.among<Better>(kBetterNames);
      } else if (field.key == "take") {
        rule.take = field.among<Take>(kTakeNames);
      } else {
        field.refuse_key({"regex", "json", "unit", "better", "take"});
      }
    }
    if (sources != 1) table.refuse("give it either regex = '...' or json = \"/...\"");
    if (rule.regex && rule.regex->groups() != 1 && rule.take != Take::kCount) {
      table.refuse(
          "its regex needs exactly one group, around the number, as in 'took ([0-9.]+) ms'; write "
          "any other as (?:...)");
    }
    rule.better = better.value_or(usual_direction(rule.unit));
    command_.metrics.push_back(std::move(rule));
  }

  std::string read_pointer(const Field& field) {
    static const Regex valid(R"(\A(/([^~]|~[01])*)?\z)");
    std::string pointer = with_placeholders(field);
    if (!valid.occurs_in(pointer)) {
      field.refuse(
          "a JSON pointer has a / before each key or index, as in \"/jobs/0/read/iops\". Within a "
          "key, write ~1 for / and ~0 for ~");
    }
    for (const std::string& name : placeholders_in(pointer)) uses_in_pointers_.emplace(name, field);
    return pointer;
  }

  [[noreturn]] void refuse_placeholder(const std::string& name, const Field& use) const {
    std::vector<std::string> known = {"host", "peer", "gpu", "adapter"};
    for (const Field& setting : settings_) known.push_back(setting.key);
    use.refuse(fmt::format(
        "{0} Give it a value with set = {{ {1} = ... }}, or write {{{{{1}}}}} for the text {{{1}}}",
        unknown_name("placeholder", name, known), name));
  }

  void add_parameter(const Field& setting) {
    const std::string& name = setting.key;
    setting.require_name();
    if (name != "port" && std::ranges::count(kSupplied, name) > 0)
      setting.refuse("the harness fills that in; choose another name, or use --cluster and --each");
    if (name == "repetitions" || name == "fidelity")
      setting.refuse(name == "fidelity" ? "write it beside run" : "write it at the file's top");
    if (std::ranges::count(command_.parameters, name, &Parameter::name) > 0)
      setting.refuse("it is given twice; keep one");
    std::string values, help;
    std::optional<ParameterType> type;
    for (const Field& field : setting.node->is_table()
                                  ? setting.fields("")
                                  : std::vector{Field{"value", setting.node}}) {
      if (field.key == "value") {
        values = as_setting(*field.node);
      } else if (field.key == "help") {
        help = field.text();
      } else if (field.key == "type") {
        type = field.among<ParameterType>(kParameterTypeNames);
        if (type == ParameterType::kChoice || type == ParameterType::kPath)
          type = ParameterType::kText;
      } else {
        field.refuse_key({"value", "type", "help"});
      }
    }
    if (values.find('\0') != values.npos) setting.refuse("no program can be given a zero byte");
    blaming(setting.origin(), [&] {
      const std::optional<Parameter> standard = standard_parameter(name, command_);
      Parameter parameter = standard ? *standard : own_parameter(name, values, type);
      parameter.fallback = values;
      parameter.implied = false;
      if (!help.empty()) parameter.help = help;
      static_cast<void>(parameter.parse(values));
      command_.parameters.push_back(std::move(parameter));
    });
  }

  Field whole_;
  Command command_;
  std::vector<Field> settings_;
  /// These give the first use of each placeholder.
  std::map<std::string, Field> uses_;
  std::map<std::string, Field> uses_in_pointers_;
};

}  // namespace

Command command_from(const toml::table& table, const toml::table* shared, CommandSource place) {
  return CommandReader(table).finish(shared, std::move(place));
}

Command read_command(const CommandSource& source) {
  return command_from(parse_toml(source.text, "a command in run.json"), nullptr, source);
}

}  // namespace hetbench::harness::plan
