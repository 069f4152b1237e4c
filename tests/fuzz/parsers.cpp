#include "tests/fuzz/parsers.hpp"

#include <sys/mman.h>

#include <cmath>

#include <hetbench/log.hpp>
#include <hetbench/ycsb.hpp>

#include "core/crc32c.hpp"
#include "core/host_list.hpp"
#include "harness/artifact/experiment.hpp"
#include "harness/import/formats.hpp"
#include "runtime/log/format.hpp"
#include "tests/support/power_cut.hpp"
#include "workloads/disb/workload.hpp"
#include "workloads/keys/sosd.hpp"

namespace hetbench::test {
namespace {

void promise(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content) : file_(memfd_create("input", 0)) {
    promise(write_all(file_.get(), content), "the input can be written");
  }

  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  FileDescriptor file_;
};

/// The first byte chooses the type.
void feed_values(std::string_view input) {
  if (input.empty()) return;
  const Parameter parameter{.name = "key",
                            .type = static_cast<ParameterType>(
                                static_cast<unsigned char>(input[0]) % kParameterTypeNames.size()),
                            .max = 1e15,
                            .words = {"auto", "other"}};
  for (const Value& value : parameter.parse(input.substr(1))) {
    if (!parameter.unit()) continue;
    try {
      promise(parameter.parse(parameter.format(value)) == std::vector{value}, "a value reads back");
    } catch (const InputError&) {
      promise(false, "a printed value is accepted");
    }
  }
}

void feed_keys(std::string_view input) {
  const MemoryFile file(input);
  for (const std::optional<std::uint64_t> sample : {std::optional<std::uint64_t>(), {3}}) {
    const std::vector<std::uint64_t> read = keys::read_sosd(file.path(), sample).keys;
    promise(std::ranges::adjacent_find(read, std::greater_equal()) == read.end(), "keys ascend");
  }
}

void feed_until(std::string_view input) {
  namespace plan = harness::plan;
  const std::string text(input.substr(std::min<std::size_t>(input.size(), 1)));
  if (input.starts_with('n')) {
    const std::size_t most = plan::parse_max_repetitions(text, "input");
    promise(most >= plan::kFewestSequentialRepetitions, "a limit allows an interval");
  } else if (input.starts_with('t')) {
    const double seconds = plan::parse_max_time(text, "input");
    promise(seconds > 0 && std::isfinite(seconds), "a limit of time can be reached");
  } else {
    const double width = plan::parse_width(text, "input");
    promise(width > 0 && width <= 0.5, "a width is within its bounds");
  }
}

/// This plans the file's suites, which is as far as the harness goes before it asks Python. They
/// can hold only commands, and none is started.
void feed_reproduce(std::string_view input) {
  const Catalog catalog;
  const auto file = harness::artifact::read_artifact_file(catalog, MemoryFile(input).path());
  static_cast<void>(harness::artifact::plan_experiments(catalog, file, {}, false));
}

ShadowMemory::Words written_log() {
  ShadowMemory memory(wal::kRingOffset + 8192);
  const auto writer = wal::Writer::create(wal::local_copy(memory), {}, Deadline::after(60));
  for (std::size_t record = 0; record < 30; ++record) {
    const wal::Position end =
        writer->append(std::vector(record * 19, std::byte{7}), Deadline::after(60));
    writer->commit(Deadline::after(60));
    if (record % 8 == 3) writer->truncate(end, Deadline::after(60));
  }
  ShadowMemory::Words words(memory.bytes().size() / 8);
  std::memcpy(words.data(), memory.data(), memory.bytes().size());
  return words;
}

/// The input is changes to a real log, three bytes each. The checksums are then made good, or the
/// parser would look no further.
void feed_log(std::string_view input) {
  static const ShadowMemory::Words original = written_log();
  ShadowMemory memory(original, "the log");
  const std::span<std::byte> bytes = memory.bytes();
  for (; input.size() >= 3; input.remove_prefix(3)) {
    std::uint16_t place = 0;
    std::memcpy(&place, input.data(), sizeof place);
    bytes[place % bytes.size()] = static_cast<std::byte>(input[2]);
  }
  wal::Superblock block;
  for (const std::size_t at : {std::size_t{0}, wal::kPage}) {
    std::memcpy(&block, &bytes[at], sizeof block);
    block.seal();
    std::memcpy(&bytes[at], &block, sizeof block);
  }
  for (std::size_t at = wal::kRingOffset; at < bytes.size(); at += kCacheLine) {
    wal::RecordHeader header;
    std::memcpy(&header, &bytes[at], sizeof header);
    if (header.checked_size() > bytes.size() - at) continue;
    header.crc = wal::checksum_of(bytes.subspan(at, header.checked_size()), block.salted());
    if (input.empty()) std::memcpy(&bytes[at], &header.crc, sizeof header.crc);
  }
  try {
    const auto read_all = [](const wal::Record& record) { crc32c(record.payload); };
    wal::Writer::recover(wal::local_copy(memory), {}, read_all, Deadline::after(60));
  } catch (const wal::Damaged&) {
    return;
  } catch (const wal::Full&) {
    return;
  }
}

}  // namespace

void feed_parser(std::string_view parser, std::string_view input) {
  static const std::map<std::string_view, void (*)(std::string_view)> parsers = {
      {"values", feed_values},
      {"hosts", [](std::string_view text) { expand_hosts(std::string(text)); }},
      {"ycsb", [](std::string_view text) { ycsb::load_workload(MemoryFile(text).path()); }},
      {"keys", feed_keys},
      {"disb", [](std::string_view text) { disb::read_workload(MemoryFile(text).path()); }},
      {"import", [](std::string_view text) { harness::import::read_any_format(text, {}, 1.0); }},
      {"until", feed_until},
      {"reproduce", feed_reproduce},
      {"log", feed_log}};
  try {
    parsers.at(parser)(input);
  } catch (const InputError&) {
    return;
  }
}

}  // namespace hetbench::test
