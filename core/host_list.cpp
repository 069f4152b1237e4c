#include "core/host_list.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMostDigits = 9;

[[noreturn]] void refuse_list(std::string_view list) {
  throw InputError("'{}' is not a list of hosts such as node[01-04,07],login", list.substr(0, 200));
}

void require_few(std::size_t hosts) {
  if (hosts > kMaxHosts) throw InputError("the list has more than {} hosts", kMaxHosts);
}

/// Expands a list of ranges, so that "01-03,7" gives 01, 02, 03 and 7.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view list) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const std::vector<std::string> ends = split(range, '-');
    for (const std::string& end : ends) {
      if (end.empty() || end.size() > kMostDigits || end.find_first_not_of(kDigits) != end.npos)
        refuse_list(list);
    }
    const int first = std::stoi(ends.front());
    const int last = std::stoi(ends.back());
    if (ends.size() > 2 || last < first) refuse_list(list);
    require_few(numbers.size() + (last - first + 1));
    for (int number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
    }
  }
  return numbers;
}

std::string describe_run(int first, int last, std::size_t width) {
  const std::string start = fmt::format("{:0{}}", first, width);
  return first == last ? start : fmt::format("{}-{:0{}}", start, last, width);
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  std::vector<std::string> names = {""};
  for (std::size_t at = 0; at <= list.size();) {
    const std::size_t stop = std::min(list.find_first_of("[],", at), list.size());
    for (std::string& name : names) name += list.substr(at, stop - at);
    if (names.back().size() > 255) refuse_list(list);
    at = stop + 1;
    if (stop == list.size() || list[stop] == ',') {
      require_few(hosts.size() + names.size());
      for (const std::string& name : names) {
        if (hosts.emplace_back(trim(name)).empty()) refuse_list(list);
      }
      names = {""};
      continue;
    }
    const std::size_t close = list.find(']', at);
    if (list[stop] == ']' || close == list.npos) refuse_list(list);
    const std::vector<std::string> numbers = expand_ranges(list.substr(at, close - at), list);
    require_few(names.size() * numbers.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    at = close + 1;
  }
  return hosts;
}

std::string compress_hosts(std::span<const std::string> hosts) {
  // This maps each prefix to its trailing numbers and their widths. A width of 0 means no number.
  std::map<std::string, std::set<std::pair<std::size_t, int>>> numbered;
  for (const std::string& host : hosts) {
    const std::size_t width =
        std::min(host.size() - (host.find_last_not_of(kDigits) + 1), kMostDigits);
    const std::size_t start = host.size() - width;
    numbered[host.substr(0, start)].emplace(width, width > 0 ? std::stoi(host.substr(start)) : 0);
  }
  std::vector<std::string> parts;
  for (auto& [prefix, numbers] : numbered) {
    if (numbers.erase({0, 0}) > 0) parts.push_back(prefix);
    std::vector<std::string> runs;
    for (auto next = numbers.begin(); next != numbers.end();) {
      const auto [width, first] = *next;
      int last = first;
      const auto follows = [&, start_width = width](const std::pair<std::size_t, int>& number) {
        return number.second == last + 1 &&
               number.first == std::max(start_width, std::to_string(last + 1).size());
      };
      for (++next; next != numbers.end() && follows(*next); ++next) ++last;
      runs.push_back(describe_run(first, last, width));
    }
    if (numbers.size() == 1) parts.push_back(prefix + runs.front());
    if (numbers.size() > 1) parts.push_back(prefix + "[" + join(runs, ",") + "]");
  }
  return join(parts, ",");
}

}  // namespace hetbench
