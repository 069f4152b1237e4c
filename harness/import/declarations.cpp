#include "harness/import/declarations.hpp"

#include <cctype>

#include "core/words.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::import {
namespace {

constexpr std::size_t kMaxNames = 200;
constexpr std::string_view kImportedFrom = "Imported from ";

const Metric* declared_metric(const Benchmark& declaration, const std::string& stored) {
  if (const Metric* metric = declaration.find_metric(stored)) return metric;
  const Metric* whole = declaration.find_metric(stored.substr(0, stored.rfind('_')));
  return whole != nullptr && whole->combine == Combine::kDistribution ? whole : nullptr;
}

ParameterType type_of_imported(const std::string& key, const Value& value) {
  if (std::holds_alternative<bool>(value)) return ParameterType::kFlag;
  if (std::holds_alternative<std::string>(value)) return ParameterType::kText;
  return key == "size" ? ParameterType::kSize : ParameterType::kCount;
}

/// In such a parameter "2.10" is not "2.1", and the commit "12e3" is no number.
bool names_a_version(const std::string& key) {
  constexpr std::array<std::string_view, 9> kWords = {
      "version", "ver", "release", "revision", "commit", "build", "firmware", "driver", "kernel"};
  return std::ranges::any_of(split(lower_case(key), '_'), [&](const std::string& word) {
    return word.ends_with("version") || std::ranges::count(kWords, word) > 0;
  });
}

/// Whether `text` names a system that the parameter does not list, as another's results would.
bool names_a_rival(const Parameter& parameter, const std::string& text) {
  constexpr std::array<std::string_view, 6> kSystems = {"store", "protocol", "scheduler",
                                                        "index", "policy",   "library"};
  const auto is_it = [&](const std::string& word) { return lower_case(word) == lower_case(text); };
  return parameter.type == ParameterType::kChoice && !text.empty() &&
         std::ranges::count(kSystems, parameter.name) > 0 &&
         std::ranges::none_of(parameter.words, is_it);
}

void extend_parameters(Benchmark& declaration, const store::Record& record) {
  for (const auto& [key, value] : record.params) {
    const auto known = std::ranges::find(declaration.parameters, key, &Parameter::name);
    if (known != declaration.parameters.end()) {
      const auto* word = std::get_if<std::string>(&value);
      if (word != nullptr && names_a_rival(*known, *word)) known->words.push_back(*word);
      continue;
    }
    declaration.parameters.push_back({.name = key,
                                      .type = type_of_imported(key, value),
                                      .max = 0x1p53,
                                      .help = "As imported from " + record.source});
  }
}

}  // namespace

Value imported_value(const Benchmark* declared, const std::string& key, const std::string& text) {
  static const Parameter size{.type = ParameterType::kSize, .max = 0x1p53};
  const Parameter* parameter = declared != nullptr ? declared->find_parameter(key) : nullptr;
  if (parameter == nullptr && key == "size") parameter = &size;
  if (parameter != nullptr && names_a_rival(*parameter, text)) return text;
  if (parameter != nullptr && parameter->type != ParameterType::kText) {
    return plan::blaming(key, [&] {
      const std::vector<Value> values = parameter->parse(text);
      if (values.size() != 1) throw InputError("'{}' is more than one value", text);
      return values.front();
    });
  }
  if (parameter != nullptr || key == "host" || key == "peer") return text;
  if (const std::string word = lower_case(text); word == "true" || word == "false") {
    return word == "true";
  }
  const auto number = number_in(text);
  // "007" is a name, and so is a number with more digits than a double keeps.
  const bool padded = text.size() > 1 && text[0] == '0' && text[1] != '.';
  if (!number || padded || std::abs(*number) >= 0x1p53) return text;
  if (names_a_version(key) && text != fmt::format("{}", *number)) return text;
  return canonical(*number);
}

store::Measurement imported_metric(std::string name, double value, Unit unit) {
  if (!std::isfinite(value)) throw InputError("{} is too large to be a measurement", name);
  return {std::move(name), value, unit, plan::usual_direction(unit)};
}

std::string identifier_from(std::string_view words) {
  std::string name;
  for (const char c : lower_case(words)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

Benchmark begin_declaration(const Catalog& catalog, const store::Record& record) {
  const Benchmark* ours = catalog.find(record.benchmark);
  if (ours == nullptr) {
    return {.name = record.benchmark,
            .summary = fmt::format("{}{}.", kImportedFrom, record.source)};
  }
  Benchmark declaration = *ours;
  declaration.checks.clear();
  return declaration;
}

void extend_declaration(Benchmark& declaration, const store::Record& record) {
  extend_parameters(declaration, record);
  for (const store::Measurement& metric : record.metrics) {
    const Metric* declared = declared_metric(declaration, metric.name);
    if (declared == nullptr) {
      declaration.metrics.push_back({metric.name, metric.unit, metric.better, Combine::kMean,
                                     "As imported from " + record.source});
    } else if (declared->unit != metric.unit) {
      throw InputError("{} of {} is in {} here and in {} elsewhere; mend its unit, or rename it",
                       metric.name, record.benchmark, to_string(metric.unit),
                       to_string(declared->unit));
    } else if (declared->better != metric.better) {
      throw InputError("for {} of {}, better is {} here and {} elsewhere; make them agree",
                       metric.name, record.benchmark, to_string(metric.better),
                       to_string(declared->better));
    }
    if (std::max(declaration.metrics.size(), declaration.parameters.size()) > kMaxNames) {
      throw InputError("{} has over {} metrics or parameters, the limit", record.benchmark,
                       kMaxNames);
    }
  }
  for (const auto& check : record.checks) {
    if (std::ranges::count(declaration.checks, check.first, &Check::name) == 0) {
      declaration.checks.push_back({check.first, "Made by " + record.source});
    }
  }
}

void finish_declaration(Benchmark& declaration) {
  // What an earlier import chose knows nothing of the metrics that came since.
  if (declaration.summary.starts_with(kImportedFrom)) {
    declaration.headline.clear();
    declaration.figures.clear();
  }
  if (!declaration.headline.empty()) return;
  constexpr std::size_t kMostInHeadline = 4;
  for (const Metric& metric : declaration.metrics) {
    if (declaration.headline.size() == kMostInHeadline) return;
    declaration.headline.push_back(metric.name);
    for (const std::string x : {"size", "arg0", "test"}) {
      const Parameter* parameter = declaration.find_parameter(x);
      if (parameter == nullptr) continue;
      const bool line = parameter->unit().has_value();
      declaration.figures.push_back({fmt::format("{}_by_{}", metric.name, x),
                                     fmt::format("{} by {}", metric.name, x),
                                     line ? FigureKind::kLine : FigureKind::kBar, metric.name, x,
                                     line && metric.unit == Unit::kSeconds});
    }
  }
}

}  // namespace hetbench::harness::import
