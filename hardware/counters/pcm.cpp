#include "hardware/counters/pcm.hpp"

#include <utility>

#include "core/words.hpp"

namespace hetbench::counters {
namespace {

// This is far above any machine's rate, and far below what a counter shows if it is reset in
// mid-sample.
constexpr double kMostEvents = 1e12;
constexpr double kMostMegabytesPerSecond = 1e8;
constexpr double kMostBytesPerSecondOfLink = 1e12;

/// Returns the cell's number, or nothing if that is impossible. Throws InputError if it is not a
/// number.
std::optional<double> possible(const std::string& cell, double most) {
  if (cell.ends_with("nan") || cell.ends_with("inf")) return std::nullopt;
  const std::optional<double> number = number_in(cell);
  if (!number) {
    throw InputError(
        "'{:.40}' stands where a number belongs; use the unedited output of -csv, without "
        "-human-readable",
        cell);
  }
  return *number >= 0 && *number <= most ? number : std::nullopt;
}

/// Counts that come from the same events, and so stand or fall together.
struct EventGroup {
  std::vector<std::string_view> events;
  const char* total = nullptr;
  const char* hits = nullptr;
  const char* last_event = nullptr;  ///< This names the count of the last event alone.
};

}  // namespace

std::optional<Tool> pcm_tool_of(std::string_view line) {
  if (line.starts_with("Skt,")) return Tool::kPcmPcie;
  if (mentions(line, "Socket,") && mentions(line, ",IB write")) return Tool::kPcmIio;
  if (mentions(line, ",Read,Write,Memory")) return Tool::kPcmMemory;
  return std::nullopt;
}

std::optional<std::string> pcm_version_in(std::string_view output) {
  constexpr std::string_view kLabel = "version:";
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with(kLabel)) return printable(std::string(trim(line.substr(kLabel.size()))));
    if (mentions(line, "Counter Monitor") && mentions(line, " ID=") && mentions(line, " (")) {
      return printable(line.substr(line.rfind(" (") + 1));
    }
  }
  return std::nullopt;
}

std::optional<Sample> PcmReader::read(std::string_view line) {
  if (pcm_tool_of(line) == tool_) {
    std::optional<Sample> first = finish();
    read_heading(line);
    return first;
  }
  Cells cells = split(line, ',');
  if (!is_row(cells) || (columns_.empty() && cells.size() == 1)) return std::nullopt;
  if (columns_.empty())
    throw InputError("this row has no heading above it; restore that, or delete the row");
  while (cells.back().empty()) cells.pop_back();
  if (rows_++ == 0) ++begun_;
  if (tool_ == Tool::kPcmMemory) {
    add_memory_row(cells);
    return close_sample();
  }
  if (tool_ == Tool::kPcmIio) {
    add_iio_row(cells);
  } else {
    add_pcie_row(std::move(cells));
  }
  return rows_ == rows_in_sample_ ? std::optional(close_sample()) : std::nullopt;
}

std::optional<Sample> PcmReader::finish() {
  if (rows_ == 0) return std::nullopt;
  if (rows_in_sample_ != 0) {
    throw InputError("a sample is cut short, with {} of {} rows; delete it", rows_,
                     rows_in_sample_);
  }
  rows_in_sample_ = rows_;
  return close_sample();
}

bool PcmReader::has_column(std::string_view name) const {
  return std::ranges::count(columns_, name) > 0;
}

void PcmReader::read_heading(std::string_view line) {
  columns_ = split(line, ',');
  while (columns_.back().empty()) columns_.pop_back();
  for (std::string& column : columns_) {
    if (column == "PCIeRdCur") column = "PCIRdCur";
    column = column.substr(0, column.find(" (bytes)"));
  }
  // Before July 2022 the rows had this cell, and the heading did not.
  if (tool_ == Tool::kPcmIio && !has_column("Part")) {
    columns_.insert(std::ranges::find(columns_, "IB write"), "Part");
  }
  if (tool_ != Tool::kPcmPcie) return;
  for (const char* event : {"PCIRdCur", "ItoM", partial_write_event(), "WiL"}) {
    if (has_column(event)) continue;
    throw InputError("there is no column {}, which pcm-pcie prints from Haswell on", event);
  }
}

const char* PcmReader::partial_write_event() const {
  return has_column("ItoMCacheNear") ? "ItoMCacheNear" : "RFO";
}

bool PcmReader::is_row(const Cells& cells) const {
  if (cells.empty() || cells[0].empty()) return false;
  if (mentions("0123456789", cells[0].substr(0, 1))) return !mentions(cells[0], " ");
  return tool_ == Tool::kPcmIio && cells[0].starts_with("Socket") && number_in(cells[0].substr(6));
}

const std::string& PcmReader::cell(const Cells& cells, std::string_view column) const {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
  if (index == columns_.size()) {
    throw InputError("there is no column {}; use the unedited output of -csv", column);
  }
  if (index >= cells.size()) throw InputError("the row is cut short before {}; delete it", column);
  return cells[index];
}

double PcmReader::amount(const std::string& text, double most) {
  const std::optional<double> number = possible(text, most);
  if (number) return *number;
  // Something has reset the unit, so its other counters have lost events too.
  all_spoiled_ = true;
  ++rejected_;
  return 0;
}

void PcmReader::add_pcie_row(Cells cells) {
  const std::size_t bracket = std::min(cells.back().find('('), cells.back().size());
  const std::string kind = cells.back().substr(bracket);
  cells.back().resize(bracket);
  const bool is_total = kind.empty() || kind == "(Total)";
  if (cells.size() != columns_.size() || !(is_total || kind == "(Miss)" || kind == "(Hit)")) {
    throw InputError("the row is cut short or damaged; delete its sample");
  }
  Counts events;
  for (std::size_t i = 1; i < cells.size(); ++i) {
    if (!columns_[i].ends_with("(B)")) events[columns_[i]] = amount(cells[i], kMostEvents);
  }
  if (is_total) socket_totals_ = events;
  // Hit is Total less Miss, except that a negative value is printed as 0.
  if (kind == "(Hit)") return;

  const std::array<EventGroup, 3> groups = {{
      {{"PCIRdCur"}, "pcie_line_reads", "pcie_read_hits"},
      {{"ItoM", partial_write_event()},
       "pcie_line_writes",
       "pcie_write_hits",
       "pcie_partial_writes"},
      {{"WiL"}, "mmio_writes"},
  }};
  for (const EventGroup& group : groups) {
    for (const std::string_view event : group.events) {
      const double count = events.at(std::string(event));
      const double hits = socket_totals_[std::string(event)] - count;
      if (is_total) {
        counts_[group.total] += count / interval_;
        if (group.last_event != nullptr && event == group.events.back()) {
          counts_[group.last_event] += count / interval_;
        }
      } else if (hits < 0 && !all_spoiled_) {
        ++rejected_;
        for (const char* name : {group.total, group.hits, group.last_event}) {
          if (name != nullptr) spoiled_.insert(name);
        }
      } else if (group.hits != nullptr) {
        counts_[group.hits] += hits / interval_;
      }
    }
  }
}

void PcmReader::add_memory_row(const Cells& cells) {
  if (cells.size() != columns_.size()) {
    throw InputError("the row is cut short or damaged; delete it");
  }
  const auto add_column = [&](const char* count, std::string_view column) {
    counts_[count] = amount(cell(cells, column), kMostMegabytesPerSecond) * 1e6;
  };
  // Where the processor can have persistent memory, Read and Write include it.
  const bool apart = has_column("DRAMRead");
  add_column("dram_read_traffic", apart ? "DRAMRead" : "Read");
  add_column("dram_write_traffic", apart ? "DRAMWrite" : "Write");
  if (!apart) return;
  add_column("pmem_read_traffic", "PMMREAD");
  add_column("pmem_write_traffic", "PMMWrite");
}

void PcmReader::add_iio_row(const Cells& cells) {
  for (const auto& [count, column] : {std::pair{"dma_write_traffic", "IB write"},
                                      {"dma_read_traffic", "IB read"},
                                      {"mmio_read_traffic", "OB read"},
                                      {"mmio_write_traffic", "OB write"}}) {
    counts_[count] += amount(cell(cells, column), kMostBytesPerSecondOfLink);
  }
}

Sample PcmReader::close_sample() {
  Sample sample{std::exchange(counts_, {}), std::exchange(rejected_, 0)};
  if (std::exchange(all_spoiled_, false)) sample.counts.clear();
  for (const std::string& name : std::exchange(spoiled_, {})) sample.counts.erase(name);
  rows_ = 0;
  return sample;
}

}  // namespace hetbench::counters
