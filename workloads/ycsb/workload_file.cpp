#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <set>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/units.hpp>
#include <hetbench/ycsb.hpp>

#include "core/names.hpp"
#include "core/text_file.hpp"
#include "core/words.hpp"
#include "workloads/ycsb/faults.hpp"
#include "workloads/ycsb/properties.hpp"

namespace hetbench::ycsb {
namespace {

/// Forks write 40m for forty million. The result is empty unless the word is a whole number of 64
/// bits.
std::optional<std::uint64_t> count_in(std::string_view word, bool takes_suffix) {
  constexpr std::array<std::size_t, 3> kZeros = {3, 6, 9};
  std::string digits = lower_case(word);
  const std::size_t suffix = takes_suffix && digits.size() > 1
                                 ? std::string_view("kmb").find(digits.back())
                                 : std::string_view::npos;
  if (suffix != std::string_view::npos) {
    digits.pop_back();
    const std::size_t point = std::min(digits.find('.'), digits.size() - 1);
    const std::size_t decimals = digits.size() - 1 - point;
    if (decimals > kZeros[suffix]) return std::nullopt;
    if (decimals > 0) digits.erase(point, 1);
    digits.append(kZeros[suffix] - decimals, '0');
  }
  std::uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [rest, error] = std::from_chars(digits.data(), end, value);
  return error == std::errc{} && rest == end ? std::optional(value) : std::nullopt;
}

/// Hands out the values of a file, and remembers which were asked for. A value that cannot be read
/// is an error, unless its key is overridden; it is then set aside, as if the file did not have it.
class Settings {
 public:
  Settings(Properties properties, const PropertyNames& overridden)
      : properties_(std::move(properties)), overridden_(overridden) {}

  std::optional<std::string_view> text(std::string_view key) {
    const auto found = properties_.find(key);
    if (found == properties_.end() || set_aside_.contains(key)) return std::nullopt;
    used_.insert(found->first);
    return trim(found->second.value);
  }

  std::optional<std::uint64_t> count(std::string_view key) {
    return whole_number(key, true, "such as 40000000 or 40m");
  }
  /// A suffix would leave open whether 1k is 1,000 or 1,024 bytes, and 8b would not be 8 bytes.
  std::optional<std::uint64_t> bytes(std::string_view key) {
    return whole_number(key, false, "in digits alone");
  }

  std::optional<double> number(std::string_view key) {
    std::optional<std::string_view> word = numeral(key);
    if (!word) return std::nullopt;
    // Java reads "0.5f" and "0.5d".
    if (!word->empty() && mentions("fFdD", word->substr(word->size() - 1))) word->remove_suffix(1);
    const std::optional<double> value = number_in(*word);
    if (!value) reject(key, "write a number, such as 0.5");
    return value;
  }

  /// Reads a number, or a count with a suffix.
  std::optional<double> rate(std::string_view key) {
    const std::optional<std::uint64_t> whole = count_in(numeral(key).value_or(""), true);
    return whole ? static_cast<double>(*whole) : number(key);
  }

  template <class Enum>
  std::optional<Enum> choice(std::string_view key, std::span<const std::string_view> names) {
    const std::optional<std::string_view> word = text(key);
    if (!word) return std::nullopt;
    if (std::ranges::find(names, *word) != names.end()) return enum_named<Enum>(names, *word);
    const std::vector<std::string> known(names.begin(), names.end());
    reject(key, unknown_name("distribution", shown(key), known));
    return std::nullopt;
  }

  [[nodiscard]] bool is_overridden(std::string_view key) const { return overridden_.contains(key); }
  /// Returns false if the file does not set it, or if it has been set aside before.
  bool set_aside(std::string_view key) {
    return properties_.contains(key) && set_aside_.emplace(key).second;
  }
  void reject(std::string_view key, std::string_view remedy) {
    if (!is_overridden(key)) refuse(key, remedy);
    set_aside(key);
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view remedy) const {
    const std::string value = shown(key);
    throw InputError("line {}: {} is '{}': {}{}", line_of(key), printable(std::string(key)), value,
                     remedy, mentions(value, "#") ? " (a comment needs a line of its own)" : "");
  }

  /// Returns 0 if the file does not set it.
  [[nodiscard]] std::size_t line_of(std::string_view key) const {
    const auto found = properties_.find(key);
    return found == properties_.end() ? 0 : found->second.line;
  }

  [[nodiscard]] bool any_used() const { return !used_.empty(); }

  [[nodiscard]] const Properties& all() const { return properties_; }
  [[nodiscard]] bool was_asked_for(const std::string& key) const { return used_.contains(key); }

  [[nodiscard]] std::vector<std::string> unused() const {
    std::set<std::string> names;
    for (const auto& [key, property] : properties_) {
      if (!used_.contains(key) || set_aside_.contains(key)) names.insert(printable(key));
    }
    return {names.begin(), names.end()};
  }

 private:
  std::optional<std::string_view> numeral(std::string_view key) {
    std::optional<std::string_view> word = text(key);
    if (word && word->starts_with('+')) word->remove_prefix(1);
    return word;
  }

  std::optional<std::uint64_t> whole_number(std::string_view key, bool takes_suffix,
                                            std::string_view form) {
    const std::optional<std::string_view> word = numeral(key);
    if (!word) return std::nullopt;
    const std::optional<std::uint64_t> value = count_in(*word, takes_suffix);
    if (!value) reject(key, fmt::format("write a whole number from 0 to 2^64 - 1, {}", form));
    return value;
  }

  /// The result is short and in ASCII, so that an invisible character shows.
  [[nodiscard]] std::string shown(std::string_view key) const {
    std::string value(trim(properties_.find(key)->second.value).substr(0, 80));
    std::ranges::replace_if(value, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return value;
  }

  Properties properties_;
  const PropertyNames& overridden_;
  PropertyNames used_;
  PropertyNames set_aside_;
};

template <class Value>
void set_if_given(Value& field, const std::optional<Value>& given) {
  if (given) field = *given;
}

template <class Number>
std::optional<Number> unless_zero(std::optional<Number> number) {
  return number == Number{0} ? std::nullopt : number;
}

void require_core_class(Settings& settings) {
  const std::string_view name = settings.text("workload").value_or("core");
  // The Go port says "core". Java's package has changed over the years.
  if (name != "core" && name != "CoreWorkload" && !name.ends_with(".CoreWorkload")) {
    settings.refuse("workload", "only YCSB's CoreWorkload can be run");
  }
}

std::optional<LengthDistribution> length_distribution(Settings& settings, std::string_view key) {
  const std::optional<std::string_view> word = settings.text(key);
  // That is its name in some of the C++ ports.
  if (word == "fixed") return LengthDistribution::kConstant;
  if (word == "histogram") {
    settings.reject(key, "histogram files are not read; use constant, uniform or zipfian");
  }
  return settings.choice<LengthDistribution>(key, kLengthDistributions);
}

/// Forks add operations of their own. If the weights that we know fall short of 1, the rest belongs
/// to those, and running without them would measure another mix.
void require_whole_mix(const Settings& settings, const Proportions& weights) {
  constexpr double kRoundedOne = 0.99;
  const bool is_replaced = std::ranges::any_of(
      kProportions, [&](const auto& weight) { return settings.is_overridden(weight.first); });
  if (is_replaced || weights.sum() >= kRoundedOne) return;
  for (const auto& [key, property] : settings.all()) {
    if (settings.was_asked_for(key) || !lower_case(key).ends_with("proportion") ||
        number_in(trim(property.value)) == 0) {
      continue;
    }
    settings.refuse(key,
                    "that operation cannot be run; give its weight to read, update, insert, scan, "
                    "readmodifywrite or delete");
  }
}

void read_requests(Settings& settings, Workload& workload) {
  for (const auto& [key, weight] : kProportions) {
    set_if_given(workload.proportions.*weight, settings.number(key));
  }
  require_whole_mix(settings, workload.proportions);
  for (const auto& [key, field] : {std::pair{"zipfian_const", &workload.zipfian_constant},
                                   {"hotspotdatafraction", &workload.hotspot_data_fraction},
                                   {"hotspotopnfraction", &workload.hotspot_operation_fraction},
                                   {"exponential.percentile", &workload.exponential_percentile},
                                   {"exponential.frac", &workload.exponential_fraction}}) {
    set_if_given(*field, settings.number(key));
  }
  set_if_given(workload.distribution,
               settings.choice<Distribution>("requestdistribution", kDistributions));
  set_if_given(workload.scan_length.min, settings.count("minscanlength"));
  set_if_given(workload.scan_length.max, settings.count("maxscanlength"));
  set_if_given(workload.scan_length.distribution,
               length_distribution(settings, "scanlengthdistribution"));
  if (settings.text("insertorder").value_or("hashed") != "hashed") {
    workload.insert_order = InsertOrder::kOrdered;
  }
}

void read_values(Settings& settings, Workload& workload) {
  const std::optional<std::uint64_t> fields = settings.count("fieldcount");
  const std::optional<std::uint64_t> length = settings.bytes("fieldlength");
  set_if_given(workload.field_count, fields);
  set_if_given(workload.field_length.max, length);
  set_if_given(workload.field_length.min, settings.bytes("minfieldlength"));
  if (fields || length) workload.value_length = workload.field_count * workload.field_length.max;
  // The first is the name in the C++ ports.
  const auto of_ports = length_distribution(settings, "field_len_dist");
  const auto of_ycsb = length_distribution(settings, "fieldlengthdistribution");
  if (of_ports && of_ycsb && of_ports != of_ycsb) settings.set_aside("field_len_dist");
  set_if_given(workload.field_length.distribution, of_ycsb ? of_ycsb : of_ports);
}

Workload read_workload(Settings& settings) {
  Workload workload;
  require_core_class(settings);
  read_requests(settings, workload);
  read_values(settings, workload);
  workload.record_count = unless_zero(settings.count("recordcount"));
  workload.operation_count = unless_zero(settings.count("operationcount"));
  workload.thread_count = unless_zero(settings.count("threadcount"));
  workload.target = unless_zero(settings.rate("target"));
  workload.max_execution_time = unless_zero(settings.number("maxexecutiontime"));
  if (!settings.any_used()) {
    throw InputError("sets no property of a YCSB workload, such as readproportion=0.5");
  }
  workload.unused_keys = settings.unused();
  return workload;
}

Workload parse_workload(std::string_view text, const PropertyNames& overridden) {
  Settings settings(parse_properties(text), overridden);
  while (true) {
    Workload workload = read_workload(settings);
    try {
      validate(workload);
      return workload;
    } catch (const Fault& fault) {
      std::size_t line = 0;
      bool is_excused = false;
      bool has_changed = false;
      for (const std::string_view key : fault.keys) {
        line = std::max(line, settings.line_of(key));
        if (!settings.is_overridden(key)) continue;
        is_excused = true;
        has_changed |= settings.set_aside(key);
      }
      if (!is_excused) throw InputError("line {}: {}", line, fault.what());
      // The fault then lies in a default that the caller is going to replace.
      if (!has_changed) return workload;
    }
  }
}

Workload stock_workload(char letter) {
  constexpr std::array<Proportions, 6> kMixes{{{.read = 0.5, .update = 0.5},
                                               {.read = 0.95, .update = 0.05},
                                               {.read = 1},
                                               {.read = 0.95, .insert = 0.05},
                                               {.insert = 0.05, .scan = 0.95},
                                               {.read = 0.5, .read_modify_write = 0.5}}};
  Workload workload{.proportions = kMixes.at(letter - 'a')};
  workload.distribution = letter == 'd' ? Distribution::kLatest : Distribution::kZipfian;
  if (letter == 'e') workload.scan_length.max = 100;
  return workload;
}

/// Every rank reads the file anew, which a pipe would not allow.
void require_regular_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    throw InputError("cannot read {}: {}; a workload is a letter from a to f, or a YCSB file", path,
                     last_error());
  }
  if (!S_ISREG(status.st_mode)) throw InputError("{}: not a regular file; name a YCSB file", path);
}

}  // namespace

bool is_stock_workload(std::string_view name) {
  return std::ranges::find(kStockWorkloads, lower_case(name)) != kStockWorkloads.end();
}

Workload load_workload(const std::string& name_or_path, const PropertyNames& overridden) {
  if (is_stock_workload(name_or_path)) return stock_workload(lower_case(name_or_path).front());
  require_regular_file(name_or_path);
  try {
    return parse_workload(read_text(name_or_path, kMiB).text(), overridden);
  } catch (const InputError& error) {
    throw InputError("{}: {}", name_or_path, error.what());
  }
}

}  // namespace hetbench::ycsb
