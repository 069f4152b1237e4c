#include "systems/octopus/bench/record_file.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/pattern.hpp"

namespace hetbench::octopus {
namespace {

constexpr std::size_t kChunk = kMiB;
constexpr std::size_t kStamp = 8;

}  // namespace

std::size_t RecordLayout::buffer_bytes() const {
  return std::max(depth * round_up(stride, kCacheLine), kChunk);
}

RecordFile::RecordFile(fabric::Fabric& fabric, Client& client, const std::string& path,
                       const RecordLayout& layout)
    : client_(client),
      layout_(layout),
      file_(client.create(path, layout.records * layout.stride)),
      buffers_(fabric.allocate(layout.buffer_bytes(), fabric::kRelaxedLocalAccess)),
      body_(layout.stride),
      expected_(layout.stride) {
  fill_pattern(std::span(body_).first(layout.size), layout.seed);
  if (!layout.scattered) return;
  // The golden ratio keeps the records that are close in time far apart in the file.
  step_ = static_cast<std::size_t>(static_cast<double>(layout.records) * 0.618034);
  while (std::gcd(step_, layout.records) != 1) ++step_;
}

std::size_t RecordFile::after(std::size_t record) const {
  record += step_;
  return record >= layout_.records ? record - layout_.records : record;
}

fabric::LocalBuffer RecordFile::buffer(std::size_t lane, std::size_t length) const {
  return buffers_->slice(lane * round_up(layout_.stride, kCacheLine), length);
}

void RecordFile::stamp(std::byte* to, std::size_t record, std::uint64_t lap) const {
  const std::uint64_t word =
      mix(layout_.seed + lap * layout_.records + record) | 0x0101010101010101;
  std::memcpy(to + layout_.size - kStamp, &word, kStamp);
  std::memcpy(to, &word, kStamp);
}

void RecordFile::compose(std::byte* to, std::size_t record, std::uint64_t lap) const {
  if (lap == 0) {
    std::memset(to, 0, layout_.stride);
  } else {
    std::copy(body_.begin(), body_.end(), to);
    stamp(to, record, lap);
  }
}

bool RecordFile::holds(const std::byte* found, std::size_t length, std::size_t record,
                       std::uint64_t lap) {
  compose(expected_.data(), record, lap);
  return std::memcmp(found, expected_.data(), length) == 0;
}

template <class Visitor>
void RecordFile::in_chunks(const Visitor& visit) {
  const std::size_t most = std::max<std::size_t>(kChunk / layout_.stride, 1);
  for (std::size_t first = 0; first < layout_.records; first += most) {
    const std::size_t count = std::min(most, layout_.records - first);
    visit(first, count, buffers_->slice(0, count * layout_.stride));
  }
}

void RecordFile::fill() {
  in_chunks([&](std::size_t first, std::size_t count, fabric::LocalBuffer chunk) {
    for (std::size_t i = 0; i < count; ++i) compose(chunk.data + i * layout_.stride, first + i, 1);
    client_.write(file_, first * layout_.stride, chunk);
  });
  laps_ = 1;
}

template <class Start, class Finish>
RecordFile::Run RecordFile::run(Ticks end, Deadline deadline, const Start& start,
                                const Finish& finish) {
  const Clock clock = Clock::get();
  const fabric::Counters before = client_.counters();
  const std::uint64_t earlier = client_.poll();
  const std::size_t depth = layout_.depth;
  Waiter waiter(deadline, "a transfer with", "the servers");
  std::vector<Ticks> started_at(depth);
  Run result;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  Ticks now = clock.now();
  do {
    for (; started - finished < depth && (now < end || started < kSamplesForMedian); ++started) {
      started_at[started % depth] = now;
      start(started % depth);
      next_ = after(next_);
      now = clock.now();
    }
    std::uint64_t done = 0;
    waiter.until([&] { return (done = client_.poll() - earlier) > finished; });
    now = clock.now();
    for (; finished < done; ++finished) {
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the depth is at least 1
      result.latency.record(clock.picoseconds(now - started_at[finished % depth]));
      finish(finished % depth, finished);
    }
  } while (now < end || started < kSamplesForMedian || finished < started);
  result.finished_at = now;
  const fabric::Counters used = client_.counters() - before;
  result.round_trips = used.round_trips;
  result.wire_bytes = used.bytes_in + used.bytes_out;
  return result;
}

RecordFile::Run RecordFile::write_until(Ticks end, Deadline deadline) {
  for (std::size_t lane = 0; lane < layout_.depth; ++lane) {
    std::copy(body_.begin(), body_.end(), buffer(lane, layout_.stride).data);
  }
  const auto start = [&](std::size_t lane) {
    const fabric::LocalBuffer from = buffer(lane, layout_.stride);
    stamp(from.data, next_, laps_ + 1);
    client_.start_write(file_, next_ * layout_.stride, from);
    if (++written_in_lap_ < layout_.records) return;
    written_in_lap_ = 0;
    ++laps_;
  };
  return run(end, deadline, start, [](std::size_t /*lane*/, std::uint64_t /*number*/) {});
}

RecordFile::Run RecordFile::read_until(Ticks end, Deadline deadline) {
  std::vector<std::size_t> asked(layout_.depth);
  const auto start = [&](std::size_t lane) {
    asked[lane] = next_;
    client_.start_read(file_, next_ * layout_.stride, buffer(lane, layout_.size));
  };
  // Every read's stamps are checked, and the whole of one in 64, to keep that out of the figure.
  const auto finish = [&](std::size_t lane, std::uint64_t number) {
    const std::byte* found = buffer(lane, layout_.size).data;
    const std::size_t tail = layout_.size - kStamp;
    stamp(expected_.data(), asked[lane], laps_);
    reads_intact_ &= std::memcmp(found, expected_.data(), kStamp) == 0 &&
                     std::memcmp(found + tail, &expected_[tail], kStamp) == 0 &&
                     (number % 64 != 0 || holds(found, layout_.size, asked[lane], laps_));
  };
  return run(end, deadline, start, finish);
}

bool RecordFile::is_intact() {
  std::vector<bool> in_last_lap(layout_.records);
  for (std::size_t i = 0, record = 0; i < written_in_lap_; ++i, record = after(record)) {
    in_last_lap[record] = true;
  }
  bool intact = reads_intact_;
  in_chunks([&](std::size_t first, std::size_t count, fabric::LocalBuffer chunk) {
    client_.read(file_, first * layout_.stride, chunk);
    for (std::size_t i = 0; i < count; ++i) {
      intact &= holds(chunk.data + i * layout_.stride, layout_.stride, first + i,
                      laps_ + (in_last_lap[first + i] ? 1 : 0));
    }
  });
  return intact;
}

}  // namespace hetbench::octopus
