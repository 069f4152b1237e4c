#pragma once

#include <memory>
#include <vector>

#include <hetbench/histogram.hpp>
#include <hetbench/octopus.hpp>
#include <hetbench/units.hpp>

namespace hetbench::octopus {

struct RecordLayout {
  std::size_t size = 0;    ///< A record has this many useful bytes.
  std::size_t stride = 0;  ///< It has this many with its padding.
  std::size_t records = 0;
  bool scattered = false;
  std::size_t depth = 1;
  std::uint64_t seed = 0;

  /// Returns the memory that a RecordFile takes.
  [[nodiscard]] std::size_t buffer_bytes() const;
};

/// This is one thread's file, which it goes through in laps. A record is a pattern with a stamp at
/// either end. The stamp names the record's place and lap, so the check finds a record that is
/// stale, misplaced or overwritten.
class alignas(2 * kCacheLine) RecordFile {
 public:
  struct Run {
    void merge(const Run& other) {
      latency.merge(other.latency);
      round_trips += other.round_trips;
      wire_bytes += other.wire_bytes;
    }

    Histogram latency;
    std::uint64_t round_trips = 0;
    std::uint64_t wire_bytes = 0;
    Ticks finished_at = 0;
  };

  /// Creates the file.
  RecordFile(fabric::Fabric& fabric, Client& client, const std::string& path,
             const RecordLayout& layout);

  [[nodiscard]] File file() const { return file_; }
  /// Writes the first lap, for reads to find.
  void fill();
  /// These keep `depth` transfers in flight until `end`.
  Run write_until(Ticks end, Deadline deadline);
  Run read_until(Ticks end, Deadline deadline);
  /// Reads the whole file back and compares it. Returns false also if an earlier read brought
  /// something wrong.
  [[nodiscard]] bool is_intact();

 private:
  template <class Start, class Finish>
  Run run(Ticks end, Deadline deadline, const Start& start, const Finish& finish);
  [[nodiscard]] std::size_t after(std::size_t record) const;
  [[nodiscard]] fabric::LocalBuffer buffer(std::size_t lane, std::size_t length) const;
  void stamp(std::byte* to, std::size_t record, std::uint64_t lap) const;
  /// Lap 0 is a record that was never written.
  void compose(std::byte* to, std::size_t record, std::uint64_t lap) const;
  [[nodiscard]] bool holds(const std::byte* found, std::size_t length, std::size_t record,
                           std::uint64_t lap);
  /// Calls `visit(first, count, buffer)` for as many records at a time as the buffers hold.
  template <class Visitor>
  void in_chunks(const Visitor& visit);

  Client& client_;
  RecordLayout layout_;
  std::size_t step_ = 1;
  File file_;
  std::unique_ptr<fabric::Region> buffers_;
  std::vector<std::byte> body_;
  std::vector<std::byte> expected_;
  std::size_t next_ = 0;
  std::uint64_t laps_ = 0;  ///< This many laps are complete.
  std::size_t written_in_lap_ = 0;
  bool reads_intact_ = true;
};

}  // namespace hetbench::octopus
