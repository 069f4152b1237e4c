#include "hardware/gpu/loads.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

#include "core/median.hpp"
#include "hardware/topology/caches.hpp"

namespace hetbench::gpu {
namespace {

using Write = Streaming<Sweep::kWrite>;
constexpr std::size_t kBlockBytes = Write::kFloats * sizeof(float);

Buffer filled(Timer& timer, std::size_t bytes, std::uint32_t seed) {
  Buffer buffer = timer.device().allocate(bytes);
  timer.stream().launch(launch_of<Write>(static_cast<unsigned>(bytes / kBlockBytes),
                                         {.to = buffer.data<Float4>(), .seed = seed}));
  timer.stream().wait(timer.deadline());
  return buffer;
}

/// Goes through the buffer in pieces, so that the host needs no copy of it all.
template <class T, class Holds>
bool holds_everywhere(Timer& timer, const Buffer& buffer, Holds holds) {
  constexpr std::size_t kPiece = 4 * kMiB / sizeof(T);
  const std::size_t count = buffer.size() / sizeof(T);
  bool right = true;
  for (std::size_t first = 0; first < count; first += kPiece) {
    const std::vector<T> values = timer.stream().download(
        buffer.data<T>() + first, std::min(kPiece, count - first), timer.deadline());
    for (std::size_t i = 0; i < values.size(); ++i) right &= holds(first + i, values[i]);
  }
  return right;
}

float number_at(std::size_t position, std::uint32_t seed) {
  return static_cast<float>(small_number(static_cast<std::uint32_t>(position), seed));
}

template <Sweep kSweep>
Launch sweep_launch(std::size_t bytes, const Buffer& to, const Buffer& first, const Buffer& second,
                    std::uint32_t seed) {
  return launch_of<Streaming<kSweep>>(
      static_cast<unsigned>(bytes / kBlockBytes),
      {to.data<Float4>(), first.data<Float4>(), second.data<Float4>(), seed});
}

template <class Load>
double quickest(Timer& timer, const Load& load) {
  double best = INFINITY;
  for (int i = 0; i < 3; ++i) best = std::min(best, timer.mean_of([&] { load.queue(); }, 0.01));
  if (!load.is_right()) throw Error("a kernel that measures a ceiling gave a wrong result");
  return best;
}

/// Fills the calling thread's caches with lines that nothing else uses.
void sweep_cpu_caches() {
  const Pages pages(std::max<std::size_t>(kTimesTheCache * last_cache_in_reach(1), kCacheLine));
  // These are single stores, since a memset of this size would go round the caches.
  volatile std::byte* const bytes = pages.data();
  for (std::size_t at = 0; at < pages.bytes().size(); at += kCacheLine) bytes[at] = std::byte{1};
}

}  // namespace

std::uint64_t largest_cache(const Properties& device) {
  return std::max<std::uint64_t>(device.last_cache, device.backend == "hip" ? 256 * kMiB : 0);
}

std::size_t bytes_beyond_caches(const Properties& device) {
  const std::size_t least = device.is_gpu() ? kGiB : 64 * kMiB;
  return std::min(std::max(least, kTimesTheCache * largest_cache(device)), device.memory / 4);
}

SweepLoad::SweepLoad(Timer& timer, Sweep sweep, std::size_t footprint, std::uint32_t seed)
    : timer_(timer),
      sweep_(sweep),
      seed_(seed),
      arrays_(sweep == Sweep::kTriad  ? 3
              : sweep == Sweep::kCopy ? 2
                                      : 1),
      array_bytes_(std::max<std::size_t>(1, footprint / arrays_ / kBlockBytes) * kBlockBytes),
      to_(timer.cleared(sweep == Sweep::kRead ? array_bytes_ / Write::kFloats : array_bytes_)) {
  if (sweep != Sweep::kWrite) first_ = filled(timer, array_bytes_, seed);
  if (sweep == Sweep::kTriad) second_ = filled(timer, array_bytes_, seed + 1);
  const std::array launchers = {sweep_launch<Sweep::kRead>, sweep_launch<Sweep::kWrite>,
                                sweep_launch<Sweep::kCopy>, sweep_launch<Sweep::kTriad>};
  launch_ = launchers.at(static_cast<std::size_t>(sweep))(array_bytes_, to_, first_, second_, seed);
}

void SweepLoad::queue_runtime_copy() const {
  timer_.stream().copy(to_.data(), first_.data(), array_bytes_);
}

float SweepLoad::expected(std::size_t position) const {
  if (sweep_ == Sweep::kTriad) {
    return number_at(position, seed_) + Write::kFactor * number_at(position, seed_ + 1);
  }
  if (sweep_ != Sweep::kRead) return number_at(position, seed_);
  std::uint32_t sum = 0;
  const auto first = static_cast<std::uint32_t>(position * Write::kFloats);
  for (std::uint32_t i = 0; i < Write::kFloats; ++i) sum += small_number(first + i, seed_);
  return static_cast<float>(sum);
}

bool SweepLoad::is_right() const {
  return holds_everywhere<float>(timer_, to_,
                                 [&](std::size_t i, float value) { return value == expected(i); });
}

template <class T>
ArithmeticLoad<T>::ArithmeticLoad(Timer& timer, std::size_t intensity, std::size_t footprint,
                                  std::uint32_t seed)
    : timer_(timer), seed_(seed) {
  constexpr std::size_t kElements = MultiplyAdd<T>::kElements;
  const std::size_t blocks = std::max<std::size_t>(1, footprint / 2 / sizeof(T) / kElements);
  std::vector<T> values(blocks * kElements);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = number_at(i, seed) / 1024;
  to_ = timer.cleared(values.size() * sizeof(T));
  from_ = timer.uploaded(values);
  // Each step adds about 1, so a missing one shows, and the factor keeps all bits busy.
  arguments_ = {to_.data<T>(), from_.data<T>(), static_cast<T>(0.99999), static_cast<T>(1.0137),
                static_cast<std::uint32_t>(intensity * sizeof(T))};
  launch_ = launch_of<MultiplyAdd<T>>(static_cast<unsigned>(blocks), arguments_);
}

template <class T>
bool ArithmeticLoad<T>::is_right() const {
  std::array<T, 1024> fused{};
  std::array<T, 1024> rounded_twice{};
  for (std::size_t start = 0; start < fused.size(); ++start) {
    fused.at(start) = rounded_twice.at(start) = static_cast<T>(start) / 1024;
  }
  for (std::uint32_t step = 0; step < arguments_.count; ++step) {
    for (T& value : fused) value = std::fma(value, arguments_.factor, arguments_.addend);
    for (T& value : rounded_twice) {
      const volatile T product = value * arguments_.factor;
      value = product + arguments_.addend;
    }
  }
  return holds_everywhere<T>(timer_, to_, [&](std::size_t i, T value) {
    const std::uint32_t start = small_number(static_cast<std::uint32_t>(i), seed_);
    return value == fused[start] || value == rounded_twice[start];
  });
}

template class ArithmeticLoad<float>;
template class ArithmeticLoad<double>;

ChaseLoad::ChaseLoad(Timer& timer, std::size_t footprint, Memory memory, std::uint32_t seed)
    : timer_(timer), lines_(timer.device().allocate(footprint, memory)), order_(footprint / kLine) {
  std::iota(order_.begin(), order_.end(), 0);
  std::shuffle(order_.begin(), order_.end(), std::mt19937_64(seed));
  constexpr std::size_t kWordsPerLine = kLine / sizeof(std::uintptr_t);
  std::vector<std::uintptr_t> words(order_.size() * kWordsPerLine);
  for (std::size_t i = 0; i < order_.size(); ++i) {
    words[order_[i] * kWordsPerLine] = address_at(i + 1);
  }
  timer.stream().upload<std::uintptr_t>(lines_.data<std::uintptr_t>(), words, timer.deadline());
  position_ = timer.uploaded(std::vector{address_at(0)});
  evict_uploaded_lines(memory);
}

/// The upload leaves its last lines in the caches. A chase of less than a lap would never displace
/// them, and would count them as quick loads from memory.
void ChaseLoad::evict_uploaded_lines(Memory memory) {
  const Properties& device = timer_.device().properties();
  // The CPU wrote mapped memory, and its cache would answer the GPU's reads across the bus.
  if (memory == Memory::kMapped && device.is_gpu()) sweep_cpu_caches();
  if (lines_.size() <= device.last_cache) return;
  const SweepLoad sweep(timer_, Sweep::kRead, bytes_beyond_caches(device), 1);
  sweep.queue();
  timer_.stream().wait(timer_.deadline());
}

std::uintptr_t ChaseLoad::address_at(std::uint64_t step) const {
  return reinterpret_cast<std::uintptr_t>(lines_.data() + order_[step % order_.size()] * kLine);
}

double ChaseLoad::chase(std::uint32_t loads) {
  // The total must not be a whole number of laps, which would end where a chase that never moved
  // does.
  if ((loads_ + loads) % order_.size() == 0) ++loads;
  loads_ += loads;
  const Launch launch = launch_of<Chase>(1, {position_.data<std::uintptr_t>(), loads});
  return timer_.each_of({&launch, 1}).front() / loads;
}

double ChaseLoad::measure(double seconds) {
  // A lap brings into the caches whatever fits them.
  if (loads_ == 0 && lines_.size() <= 2 * largest_cache(timer_.device().properties())) {
    chase(static_cast<std::uint32_t>(order_.size()));
  }
  // The chase is one long kernel, since each kernel starts with an empty first-level cache.
  constexpr double kPilot = 4096;
  const double fitting = seconds / chase(static_cast<std::uint32_t>(kPilot));
  return chase(static_cast<std::uint32_t>(std::clamp(fitting, kPilot, 4e9)));
}

bool ChaseLoad::is_right() const {
  return timer_.stream().download(position_.data<std::uintptr_t>(), 1, timer_.deadline()).front() ==
         address_at(loads_);
}

double measure_bandwidth_ceiling(Timer& timer) {
  const SweepLoad load(timer, Sweep::kTriad, bytes_beyond_caches(timer.device().properties()), 1);
  return static_cast<double>(load.bytes()) / quickest(timer, load);
}

Ceilings measure_ceilings(Timer& timer) {
  const Properties& device = timer.device().properties();
  Ceilings ceilings;
  {
    constexpr std::size_t kIntensity = 512;
    const ArithmeticLoad<float> load(timer, kIntensity, device.units * kMiB, 1);
    ceilings.compute = kIntensity * load.bytes() / quickest(timer, load);
  }
  ceilings.bandwidth = measure_bandwidth_ceiling(timer);
  ChaseLoad chase(timer, bytes_beyond_caches(device), Memory::kDevice, 1);
  ceilings.latency = chase.measure(0.005);
  if (!chase.is_right()) throw Error("the chase that measures latency went astray");

  const Buffer counter = timer.cleared(sizeof(std::uint32_t));
  ceilings.launch =
      median(timer.each_of(std::vector(101, launch_of<Count>(1, {counter.data<std::uint32_t>()}))));
  return ceilings;
}

}  // namespace hetbench::gpu
