#include "harness/import/streams.hpp"

#include <array>
#include <map>

#include "harness/import/prefixes.hpp"
#include "harness/import/reading.hpp"

namespace hetbench::harness::import {
namespace {

/// A landmark is text that a tool prints at the start of a line, or at least before any blank.
struct Landmark {
  std::string_view text;
  /// Most tools print several, and what stands before only one of them is no label: a logger may
  /// have put it before the first line of all the output.
  bool suffices = false;
};

constexpr auto kLandmarks = std::to_array<Landmark>({
    {"Dual-port"},
    {"Number of qps"},
    {"#bytes"},
    {"# OSU "},
    {"# Size"},
    {"# Avg Latency"},
    {"# Overall"},
    {"# Operation"},
    {"# nThread"},
    {"# Using devices"},
    {"#       size", true},
    {"# Out of bounds"},
    {"nvbandwidth Version"},
    {"memcpy CE "},
    {"memcpy SM "},
    {"memory latency SM "},
    {"SUM "},
    {"size(B)", true},
    {"size (B) ", true},
    {"&&&& PERF", true},
    {"+----------", true},
    {"Benchmark   ", true},
    {"name,iterations,", true},
    {",metric,", true},
    {"\"context\"", true},
    {"\"nvbandwidth\"", true},
    {"test_info", true},
});

/// A line may have a timestamp, a container's name and a rank's tag, one after the other.
constexpr int kMostPrefixes = 12;

/// Returns the length of the escape sequence that `text` starts with.
std::size_t length_of_escape(std::string_view text) {
  const auto in = [&](std::size_t at, char low, char high) {
    return at < text.size() && text[at] >= low && text[at] <= high;
  };
  if (text.starts_with("\x1b]")) {  // It sets the window's title.
    const std::size_t end = std::min(text.find_first_of("\a\x1b\n", 2), text.size());
    return end + (in(end, '\a', '\a') ? 1 : 0);
  }
  const bool has_parameters = text.starts_with("\x1b[");
  std::size_t end = has_parameters ? 2 : 1;
  while (in(end, ' ', has_parameters ? '?' : '/')) ++end;
  return end + (in(end, '0', '~') ? 1 : 0);
}

struct FoundPrefixes {
  bool timestamps = false;
  std::set<std::string_view> labels;
};

/// Returns the first part of what stands before the landmark at `position`.
std::optional<Prefix> prefix_before(std::string_view text, std::size_t position) {
  const std::size_t reach = std::min(position, kLongestPrefix);
  const std::size_t line_end = text.substr(position - reach, reach).rfind('\n');
  if (line_end == text.npos && reach < position) return std::nullopt;
  const std::size_t start = position - reach + (line_end == text.npos ? 0 : line_end + 1);
  const std::string_view before = trim(text.substr(start, position - start));
  // None of these is a launcher's: a comment, JSON, or a line of NCCL's log that lost its end.
  if (before.empty() || mentions("#{\"", before.substr(0, 1)) || mentions(before, "NCCL ")) {
    return std::nullopt;
  }
  const auto prefix = leading_prefix(text.substr(start));
  return prefix && start + prefix->length <= position ? prefix : std::nullopt;
}

FoundPrefixes find_prefixes(std::string_view text, int depth) {
  FoundPrefixes found;
  std::map<std::string_view, const Landmark*> first_landmark;
  for (const Landmark& landmark : kLandmarks) {
    for (std::size_t at = text.find(landmark.text); at != text.npos;
         at = text.find(landmark.text, at + landmark.text.size())) {
      const auto prefix = prefix_before(text, at);
      // A bare number would take the rows of a table for its lines.
      if (!prefix || (depth == 0 && is_digits(prefix->label))) continue;
      if (prefix->label.empty()) return {.timestamps = true};
      const Landmark* first = first_landmark.try_emplace(prefix->label, &landmark).first->second;
      if (landmark.suffices || first != &landmark) found.labels.insert(prefix->label);
    }
  }
  return found;
}

/// Deals the lines of one stream out to new ones.
class Demultiplexer {
 public:
  explicit Demultiplexer(const Stream& whole) : whole_(whole) {}

  /// Calls `deal` with each line, which keeps its line end.
  template <class Deal>
  std::vector<Stream> deal_lines(const Deal& deal) {
    for (std::string_view rest = whole_.text; !rest.empty();) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      rest.remove_prefix(line.size());
      ++line_;
      deal(line, rest);
    }
    return std::move(streams_);
  }

  Stream& add(std::string_view key, std::string_view piece) {
    const auto [place, is_new] = positions_.try_emplace(key, streams_.size());
    if (is_new) streams_.push_back({{}, {}, whole_.host, whole_.heading, whole_.task});
    Stream& stream = streams_[place->second];
    if (!piece.empty() && (stream.text.empty() || stream.text.ends_with('\n'))) {
      stream.lines.push_back(static_cast<std::uint32_t>(whole_.line_in_file(line_)));
    }
    stream.text += piece;
    return stream;
  }

  void add_labelled(std::string_view label, std::string_view piece) {
    const bool is_new = !positions_.contains(label);
    Stream& stream = add(label, piece);
    if (!is_new || label.empty()) return;
    if (std::string host = host_in_label(label); !host.empty() && stream.host.empty()) {
      stream.host = std::move(host);
    } else if (const std::string task = task_in_label(label); !task.empty()) {
      stream.task += (stream.task.empty() ? "" : " ") + task;
    }
  }

 private:
  const Stream& whole_;
  std::size_t line_ = 0;
  std::map<std::string_view, std::size_t> positions_;
  std::vector<Stream> streams_;
};

std::vector<Stream> without_timestamps(const Stream& whole) {
  Demultiplexer demultiplexer(whole);
  return demultiplexer.deal_lines([&](std::string_view line, std::string_view /*rest*/) {
    const auto prefix = leading_prefix(line);
    demultiplexer.add("", line.substr(prefix && prefix->label.empty() ? prefix->length : 0));
  });
}

/// Returns where the next piece of `line` starts. Open MPI and MPICH label each piece that a rank
/// writes.
std::size_t next_piece(std::string_view line, std::string_view own_label) {
  for (std::size_t at = line.find('['); at != line.npos; at = line.find('[', at + 1)) {
    const std::string_view label = leading_prefix(line.substr(at))->label;
    if (is_open_mpi_tag(label) || (!label.empty() && label == own_label)) return at;
  }
  return line.size();
}

std::vector<Stream> by_label(const Stream& whole, const std::set<std::string_view>& labels) {
  const bool in_pieces =
      std::ranges::any_of(labels, [](std::string_view label) { return label.starts_with('['); });
  Demultiplexer demultiplexer(whole);
  return demultiplexer.deal_lines([&](std::string_view line, std::string_view /*rest*/) {
    while (!line.empty()) {
      const auto prefix = leading_prefix(line);
      const bool known = prefix && labels.contains(prefix->label);
      const std::string_view label = known ? prefix->label : "";
      const std::size_t start = prefix ? prefix->length : 0;
      const std::size_t end =
          in_pieces ? start + next_piece(line.substr(start), label) : line.size();
      demultiplexer.add_labelled(label, line.substr(0, end).substr(known ? start : 0));
      line.remove_prefix(end);
    }
  });
}

/// Returns the host that dshbak and `clush -b` print between two short rules, or pssh after its
/// status.
std::string_view heading_at(std::string_view line, std::string_view rest) {
  if (line.starts_with('[')) {
    const char* exit_message = mentions(line, " [FAILURE] ") ? " [FAILURE] " : " [SUCCESS] ";
    return word_after(line, exit_message).substr(0, kLongestPrefix);
  }
  if (line != "---------------\n" && line != "----------------\n") return "";
  const std::string_view name = rest.substr(0, rest.find('\n'));
  const std::string_view below = rest.substr(std::min(name.size() + 1, rest.size()));
  // After a list of hosts, clush prints their number.
  const auto words = words_of(name);
  const bool is_name = words.size() == 1 || (words.size() == 2 && words[1].starts_with('('));
  return below.starts_with(line) && is_name ? words[0] : "";
}

std::vector<Stream> by_heading(const Stream& whole) {
  std::string_view heading;
  Demultiplexer demultiplexer(whole);
  return demultiplexer.deal_lines([&](std::string_view line, std::string_view rest) {
    const std::string_view next = heading_at(line, rest);
    if (!next.empty()) heading = next;
    Stream& stream = demultiplexer.add(heading, line);
    if (!next.empty()) stream.heading = heading;
  });
}

/// A prefix may have several parts, which come off one at a time.
void split_into(Stream whole, int depth, std::vector<Stream>& streams) {
  const FoundPrefixes found =
      depth < kMostPrefixes ? find_prefixes(whole.text, depth) : FoundPrefixes{};
  const bool is_bare = !found.timestamps && found.labels.empty();
  std::vector<Stream> parts = is_bare            ? by_heading(whole)
                              : found.timestamps ? without_timestamps(whole)
                                                 : by_label(whole, found.labels);
  whole = {};
  for (Stream& part : parts) {
    if (is_bare) {
      streams.push_back(std::move(part));
    } else {
      split_into(std::move(part), depth + 1, streams);
    }
  }
}

}  // namespace

std::size_t Stream::line_in_file(std::size_t line) const {
  return line == 0 || lines.empty() ? line : lines[std::min(line, lines.size()) - 1];
}

std::string plain_text(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto* const special = std::ranges::find_if(
        bytes, [](char c) { return c == '\r' || c == '\x1b' || c == '\0' || c == '\xC2'; });
    text.append(bytes.begin(), special);
    bytes = std::string_view(special, bytes.end());
    if (bytes.empty()) break;
    if (bytes[0] == '\xC2') {
      // What was pasted from a web page or a chat has no-break spaces.
      const bool is_space = bytes.starts_with("\u00a0");
      text += is_space ? ' ' : bytes[0];
      bytes.remove_prefix(is_space ? 2 : 1);
      continue;
    }
    if (bytes[0] == '\x1b') {
      bytes.remove_prefix(length_of_escape(bytes));
      continue;
    }
    // Jobs that share a log over NFS leave holes of zeros, which must not pass for a number's end.
    const bool is_hole = bytes[0] == '\0';
    bytes.remove_prefix(std::min(bytes.find_first_not_of(bytes[0]), bytes.size()));
    if (is_hole) text += '?';
    if (!is_hole && !bytes.starts_with('\n')) text += '\n';
  }
  return text;
}

std::vector<Stream> split_streams(std::string text) {
  std::vector<Stream> streams;
  split_into({.text = std::move(text)}, 0, streams);
  return streams;
}

}  // namespace hetbench::harness::import
