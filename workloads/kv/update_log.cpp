#include "workloads/kv/update_log.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "workloads/kv/values.hpp"

namespace hetbench::kv {

UpdateLog::UpdateLog(std::size_t writer, std::size_t writers, std::size_t kept)
    : writer_(writer + 1),
      writer_bits_(static_cast<int>(std::bit_width(writers))),
      mask_(kept - 1),
      entries_(kept) {}

std::vector<std::uint64_t> UpdateLog::finish() {
  // An update that started before the oldest entry ended may have overlapped a forgotten one.
  const std::uint32_t horizon =
      ended_ > entries_.size() ? age_of(entries_[ended_ & mask_].latest_started) : UINT32_MAX;
  entries_.resize(std::min<std::size_t>(ended_, entries_.size()));
  std::ranges::sort(entries_, {}, [this](const Entry& entry) {
    return std::pair(entry.record, age_of(entry.number));
  });
  std::vector<std::uint64_t> records;
  for (const Entry& entry : entries_) {
    if (age_of(entry.number) < horizon && (records.empty() || records.back() != entry.record))
      records.push_back(entry.record);
  }
  return records;
}

bool UpdateLog::allows(std::uint64_t record, std::uint64_t stamp) const {
  if (const std::uint64_t writer = stamp % (std::uint64_t{1} << writer_bits_); writer != writer_)
    return writer != 0;
  const auto updates = std::ranges::equal_range(entries_, record, {}, &Entry::record);
  const std::uint32_t last = age_of(updates.front().number);
  return std::ranges::any_of(updates, [&](const Entry& entry) {
    return age_of(entry.latest_started) <= last &&
           stamp_of(entry.number) % (std::uint64_t{1} << Values::kStampBits) == stamp;
  });
}

}  // namespace hetbench::kv
