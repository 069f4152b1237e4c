#include "harness/output/condition.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/output/case_names.hpp"

namespace hetbench::harness::output {
namespace {

/// Splits at commas, but not at those within a host list such as "node[03,07]".
std::vector<std::string> split_values(const std::string& text) {
  std::vector<std::string> values;
  for (std::string& piece : split(text, ',')) {
    const bool is_open = !values.empty() && std::ranges::count(values.back(), '[') >
                                                std::ranges::count(values.back(), ']');
    if (is_open) {
      values.back() += "," + piece;
    } else {
      values.push_back(std::move(piece));
    }
  }
  return values;
}

std::optional<double> number_of(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

bool names_hosts(const std::string& key) { return key == "host" || key == "peer"; }

}  // namespace

Condition::Condition(const store::Manifest& manifest, std::string key, const std::string& values)
    : manifest_(&manifest),
      key_(std::move(key)),
      whole_(values),
      texts_(split_values(values)),
      matched_(texts_.size()) {}

Condition::Wanted Condition::read(const Parameter& parameter, const std::string& text) const {
  Wanted wanted{{text}};
  if (names_hosts(key_) && text.find('[') != std::string::npos) {
    for (std::string& host : expand_hosts(text)) wanted.values.emplace(std::move(host));
    return wanted;
  }
  if (parameter.type != ParameterType::kText && parameter.type != ParameterType::kPath)
    wanted.values.emplace(lower_case(text));
  try {
    if (parameter.type == ParameterType::kFlag) {
      wanted.values.insert(parameter.parse(text).front());
      return wanted;
    }
    const auto end = [&](const std::string& number) {
      return static_cast<double>(parse_quantity(number, parameter.unit().value_or(Unit::kOne)));
    };
    const std::size_t dots = text.find("..");
    wanted.range = {end(text.substr(0, dots)),
                    end(dots == std::string::npos ? text : text.substr(dots + 2))};
  } catch (const InputError&) {
    // It is a word, or another benchmark's kind of number. If none has it, the error lists theirs.
    return wanted;
  }
  return wanted;
}

const Condition::Reading& Condition::reading_for(const std::string& benchmark) const {
  if (const auto known = readings_.find(benchmark); known != readings_.end()) return known->second;
  const Benchmark& declaration = manifest_->declaration(benchmark);
  const Parameter* declared = declaration.find_parameter(key_);
  Reading reading{declared != nullptr ? *declared : Parameter(), implied_defaults(declaration)};
  if (key_ == "oversubscribed") reading.parameter = {.type = ParameterType::kFlag};
  for (const std::string& text : texts_) reading.wanted.push_back(read(reading.parameter, text));
  return readings_.emplace(benchmark, std::move(reading)).first->second;
}

std::vector<Value> Condition::values_in(const store::Record& record) const {
  if (key_ == "benchmark") return {record.benchmark};
  std::vector<Value> values;
  const Value* own = record.params.find(key_);
  if (own == nullptr) own = reading_for(record.benchmark).implied.find(key_);
  if (own != nullptr) values.push_back(*own);
  if (const auto backend = record.backends.find(key_); backend != record.backends.end())
    values.emplace_back(backend->second);
  if (key_ == "status") values.emplace_back(std::string(to_string(record.status)));
  if (key_ == "oversubscribed") values.emplace_back(record.oversubscribed);
  if (key_ == "fidelity") {
    // A command's parameter of this name is only what its author vouched for.
    values.clear();
    if (record.status == store::Status::kOk)
      values.emplace_back(std::string(to_string(record.fidelity)));
  }
  if (key_ == "host" && own == nullptr) {
    for (const store::RankRecord& rank : record.ranks) values.emplace_back(rank.host);
  }
  return values;
}

bool Condition::matches(const Reading& reading, std::size_t index, const Value& value) const {
  const Wanted& wanted = reading.wanted[index];
  if (wanted.values.contains(value)) return true;
  if (const std::optional<double> number = number_of(value)) {
    // Parameters are stored to 15 digits.
    const double slack = std::abs(*number) * 1e-14;
    return wanted.range && *number + slack >= wanted.range->first &&
           *number - slack <= wanted.range->second;
  }
  const auto* word = std::get_if<std::string>(&value);
  if (word == nullptr) return false;
  const std::string& text = texts_[index];
  if (key_ == "benchmark") {
    return fnmatch(text.c_str(), word->c_str(), 0) == 0 ||
           word->starts_with(text.ends_with('/') ? text : text + "/");
  }
  // The name of a file, or an imported value, may itself have commas.
  return *word == whole_ || (reading.parameter.type == ParameterType::kPath &&
                             std::filesystem::path(*word).filename() == text);
}

bool Condition::holds(const store::Record& record) const {
  const Reading& reading = reading_for(record.benchmark);
  for (const Value& value : values_in(record)) {
    for (std::size_t index = 0; index < texts_.size(); ++index) {
      if (matches(reading, index, value)) return true;
    }
  }
  return false;
}

bool Condition::examine(const store::Record& record) {
  const Reading& reading = reading_for(record.benchmark);
  for (const Value& value : values_in(record)) {
    if (!seen_.contains(value)) seen_.emplace(value, reading.parameter.format(value));
    for (std::size_t index = 0; index < texts_.size(); ++index)
      matched_[index] = matched_[index] || matches(reading, index, value);
  }
  if (seen_.empty()) {
    for (const auto& entry : record.params) other_keys_.insert(entry.first);
    for (const auto& entry : reading.implied) other_keys_.insert(entry.first);
    for (const auto& entry : record.backends) other_keys_.insert(entry.first);
  }
  return holds(record);
}

void Condition::require_matches(const std::string& among) const {
  constexpr std::size_t kMostValuesListed = 64;
  if (seen_.empty()) {
    std::set<std::string> keys = other_keys_;
    keys.insert({"benchmark", "fidelity", "host", "oversubscribed", "status"});
    if (keys.contains(key_)) throw InputError("no record{} has a {}", among, key_);
    throw InputError("--where{}: {}", among,
                     unknown_name("key", key_, std::vector(keys.begin(), keys.end())));
  }
  const auto missed = std::ranges::find(matched_, false);
  if (missed == matched_.end()) return;
  std::vector<std::string> present;
  present.reserve(seen_.size());
  for (const auto& entry : seen_) present.push_back(entry.second);
  if (names_hosts(key_)) present = {compress_hosts(present)};
  if (present.size() > kMostValuesListed) {
    const std::string rest =
        fmt::format("and {} more, up to {}", present.size() - kMostValuesListed, present.back());
    present.resize(kMostValuesListed);
    present.push_back(rest);
  }
  throw InputError("no record{} has {}={}; choose from {}", among, key_,
                   texts_[missed - matched_.begin()], join(present, ", "));
}

}  // namespace hetbench::harness::output
