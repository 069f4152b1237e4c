#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/benchmark.hpp>
#include <hetbench/error.hpp>

namespace hetbench {

/// The systems among which one parameter of a benchmark chooses. `Type` declares a system, with a
/// `name` and its own `parameters`, `metrics`, `headline` and `figures`.
template <class Type>
class Rivals {
 public:
  /// `choice` names the parameter that chooses. The rivals' parameters are listed before the one
  /// called `next`, since tables and legends follow that order.
  Rivals(std::string_view choice, std::string_view next) : choice_(choice), next_(next) {}

  /// Returns the system of a case, which is the first if the case names none.
  [[nodiscard]] const Type& of(const Params& params) const {
    if (params.find(choice_) == nullptr) return all_.front();
    const auto found = std::ranges::find(all_, params.text(choice_), &Type::name);
    if (found != all_.end()) return *found;
    throw InputError("this program has no {}={}", choice_, params.text(choice_));
  }

  /// Removes the other systems' parameters from a case, so that cases which differed only in those
  /// are one case. Returns a remark for each that was not at its default.
  std::vector<std::string> drop_foreign_parameters(Params& params) const {
    const Type& chosen = of(params);
    std::vector<std::string> remarks;
    for (const Type& other : all_) {
      for (const Parameter& parameter : other.parameters) {
        const Value* value = params.find(parameter.name);
        if (value == nullptr || declares(chosen, parameter)) continue;
        if (*value != parameter.parse(parameter.fallback).front())
          remarks.push_back(fmt::format("{}={} ignores {}", choice_, chosen.name, parameter.name));
        params.erase(parameter.name);
      }
    }
    return remarks;
  }

  /// Merges a system's declaration into the benchmark's. The first system is the default. Throws
  /// Error if the two contradict each other.
  void admit(Benchmark& benchmark, const Type& rival) {
    const auto require = [&](bool holds, const std::string& fault) {
      if (!holds) throw Error("the {} '{}' {}", choice_, rival.name, fault);
    };
    require(!rival.name.empty() &&
                rival.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
                    std::string::npos,
            "needs a name of lower-case letters, digits and underscores");
    require(std::ranges::count(all_, rival.name, &Type::name) == 0,
            "is declared twice; rename one");
    const auto merge = [&]<class Item>(const char* kind, std::vector<Item>& all,
                                       const std::vector<Item>& own, std::string_view next) {
      for (const Item& item : own) {
        const auto known = std::ranges::find(all, item.name, &Item::name);
        if (known == all.end()) {
          all.insert(std::ranges::find(all, next, &Item::name), item);
          continue;
        }
        require(may_share(*known, item),
                fmt::format("declares the {} {}, which means something else in {}; rename it", kind,
                            item.name, benchmark.name));
      }
    };
    merge("parameter", benchmark.parameters, rival.parameters, next_);
    merge("metric", benchmark.metrics, rival.metrics, "");
    merge("figure", benchmark.figures, rival.figures, "");
    for (const std::string& metric : rival.headline) {
      if (std::ranges::count(benchmark.headline, metric) == 0) benchmark.headline.push_back(metric);
    }
    all_.push_back(rival);
    const auto choice = std::ranges::find(benchmark.parameters, choice_, &Parameter::name);
    if (choice == benchmark.parameters.end()) return;
    choice->words.push_back(rival.name);
    choice->fallback = choice->words.front();
  }

 private:
  static bool declares(const Type& rival, const Parameter& parameter) {
    return std::ranges::count(rival.parameters, parameter.name, &Parameter::name) > 0;
  }

  /// No system may declare one of the benchmark's own parameters, or the others would lose it.
  [[nodiscard]] bool may_share(const Parameter& known, const Parameter& own) const {
    return std::ranges::any_of(all_, [&](const Type& other) { return declares(other, known); }) &&
           known.type == own.type && known.phase == own.phase && known.allowed() == own.allowed() &&
           known.parse(known.fallback) == own.parse(own.fallback);
  }
  static bool may_share(const Metric& known, const Metric& own) {
    return known.unit == own.unit && known.better == own.better && known.combine == own.combine;
  }
  static bool may_share(const Figure& known, const Figure& own) {
    return known.kind == own.kind && known.metric == own.metric && known.x == own.x;
  }

  std::string_view choice_;
  std::string_view next_;
  std::vector<Type> all_;
};

/// Calls `admit` for each benchmark whose `set_up` is a `Contest`, and that has the parameter
/// `choice`. Throws Error if there is none. The catalog is unchanged if anything throws.
template <class Contest, class Type>
void add_rival(Catalog& catalog, std::string_view choice, const Type& rival,
               void (*admit)(Benchmark&, const Type&)) {
  Catalog extended = catalog;
  bool is_admitted = false;
  for (const std::string& name : catalog.names()) {
    Benchmark benchmark = *catalog.find(name);
    if (benchmark.set_up.target<Contest>() == nullptr ||
        benchmark.find_parameter(choice) == nullptr)
      continue;
    admit(benchmark, rival);
    extended.replace(std::move(benchmark));
    is_admitted = true;
  }
  if (!is_admitted) {
    throw Error("no benchmark in the catalog can run the {} '{}'; start from builtin_benchmarks()",
                choice, rival.name);
  }
  catalog = std::move(extended);
}

}  // namespace hetbench
