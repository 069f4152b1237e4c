#include "hardware/counters/ipmctl.hpp"

#include "core/words.hpp"

namespace hetbench::counters {
namespace {

constexpr std::array<std::pair<std::string_view, const char*>, 4> kModuleFields = {
    {{"TotalMediaReads=", "media_reads"},
     {"TotalMediaWrites=", "media_writes"},
     {"TotalReadRequests=", "read_requests"},
     {"TotalWriteRequests=", "write_requests"}}};

/// This is 640 GB/s, which is many times what a memory channel carries.
constexpr double kMostLinesPerSecond = 1e10;

/// Returns the lower half of a 128-bit count, which is enough to take a difference.
std::uint64_t lifetime_count(std::string_view text) {
  std::string_view digits = text.substr(text.starts_with("0x") ? 2 : text.size());
  if (digits.size() > 16) digits.remove_prefix(digits.size() - 16);
  std::uint64_t count = 0;
  const auto [rest, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), count, 16);
  if (error != std::errc{} || rest != digits.data() + digits.size())
    throw InputError("'{:.40}' is not hexadecimal", text);
  return count;
}

}  // namespace

ModuleTotals read_ipmctl(std::string_view text) {
  ModuleTotals modules;
  std::string name;
  for_each_line(text, [&](std::string_view line) {
    if (mentions(line, "DimmID=")) name = line;
    for (const auto& [field, count] : kModuleFields) {
      if (line.starts_with(field)) modules[name][count] = lifetime_count(line.substr(field.size()));
    }
  });
  const auto is_whole = [](const auto& entry) {
    return entry.second.size() == kModuleFields.size();
  };
  if (modules.empty() || !std::ranges::all_of(modules, is_whole)) {
    throw InputError("it lacks a module's totals, and begins '{:.60}'",
                     printable(std::string(trim(text))));
  }
  return modules;
}

Sample sample_between(const ModuleTotals& before, const ModuleTotals& after, double seconds) {
  const auto name_of = [](const auto& entry) -> const std::string& { return entry.first; };
  if (!std::ranges::equal(before, after, {}, name_of, name_of)) return {.rejected = 1};
  Sample sample;
  for (const auto& [name, totals] : after) {
    Counts rates;
    for (const auto& [count, total] : totals) {
      // A count that fell wraps round, and so gives an impossible rate.
      const double rate = static_cast<double>(total - before.at(name).at(count)) / seconds;
      rates[count] = rate;
      if (rate > kMostLinesPerSecond) ++sample.rejected;
    }
    // A module counts a media read with each media write. Intel's ipmwatch takes those off too.
    rates["media_reads"] = std::max(0.0, rates["media_reads"] - rates["media_writes"]);
    for (const auto& [count, rate] : rates) sample.counts[count] += rate;
  }
  if (sample.rejected > 0) sample.counts.clear();
  return sample;
}

}  // namespace hetbench::counters
