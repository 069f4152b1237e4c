#include "microbench/htm/footprint.hpp"

#include "hardware/htm/rtm.hpp"
#include "hardware/pmem/cache.hpp"

namespace hetbench::microbench {
namespace {

void flush_set(LineSet set) {
  using pmem::LineFlush;
  static const LineFlush instruction =
      pmem::cpu_has(LineFlush::kClflushopt) ? LineFlush::kClflushopt : LineFlush::kClflush;
  for (std::size_t i = 0; i < set.lines; ++i) {
    pmem::flush_lines(instruction, std::as_bytes(std::span(set.first + i * set.step, 1)));
  }
  pmem::fence_all();
}

std::size_t count_stamped(LineSet set, std::uint64_t stamp) {
  std::size_t stamped = 0;
  for (std::size_t i = 0; i < set.lines; ++i) {
    stamped += set.first[i * set.step].stamp == stamp ? 1 : 0;
  }
  return stamped;
}

}  // namespace

RegionResult run_rtm_region(RegionAccess access, LineSet set, std::uint64_t word) {
  const unsigned status = htm::begin();
  if (status != htm::kStarted) return {status};
  const std::uint64_t sum = touch(access, set, word);
  htm::end();
  return {htm::kStarted, sum};
}

LineArena::LineArena(std::size_t bytes, RegionRunner run_region)
    : pages_(bytes),
      lines_(reinterpret_cast<StampedLine*>(pages_.data()), bytes / sizeof(StampedLine)),
      run_region_(std::move(run_region)) {
  for (std::size_t i = 0; i < lines_.size(); ++i) lines_[i].number = i + 1;
}

unsigned LineArena::attempt(RegionAccess access, CacheState cache, std::size_t stride,
                            std::size_t lines, bool& sound) {
  const std::size_t step = stride / sizeof(StampedLine);
  const bool moves_on =
      cache == CacheState::kCrowded && after_last_set_ + lines * step <= lines_.size();
  const std::size_t start = moves_on ? after_last_set_ : 0;
  after_last_set_ = start + lines * step;
  const LineSet set{&lines_[start], lines, step};
  if (cache == CacheState::kWarm) touch(access, set, ++last_stamp_);
  if (cache == CacheState::kCold) flush_set(set);

  const std::uint64_t stamp = ++last_stamp_;
  const RegionResult result = run_region_(access, set, stamp);
  const bool committed = result.status == htm::kStarted;
  if (access == RegionAccess::kWrite) {
    sound &= count_stamped(set, stamp) == (committed ? lines : 0);
  } else if (committed) {
    sound &= result.sum == lines * (start + 1) + step * (lines * (lines - 1) / 2);
  }
  return result.status;
}

}  // namespace hetbench::microbench
