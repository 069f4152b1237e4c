#include "systems/xstore/recovery.hpp"

#include <tuple>

namespace hetbench::xstore {

void Recovered::replay(Bytes pairs) {
  while (!pairs.empty()) {
    versions_.push_back({take<Key>(pairs), values_.size()});
    const Bytes start = pairs;
    const auto length = take<std::uint32_t>(pairs);
    if (length != kErased) take_bytes(pairs, length);
    values_.insert(values_.end(), start.data(), pairs.data());
  }
}

std::optional<Bytes> Recovered::value_at(std::uint64_t at) const {
  Bytes stored = Bytes(values_).subspan(at);
  const auto length = take<std::uint32_t>(stored);
  return length == kErased ? std::nullopt : std::optional(stored.first(length));
}

void Recovered::keep_latest() {
  std::ranges::sort(versions_, [](const Version& left, const Version& right) {
    return std::tie(left.key, left.at) < std::tie(right.key, right.at);
  });
  for (std::size_t i = 0; i < versions_.size(); ++i) {
    const Version version = versions_[i];
    if ((i + 1 < versions_.size() && versions_[i + 1].key == version.key) || !value_at(version.at))
      continue;
    versions_[keys_.size()] = version;
    keys_.push_back(version.key);
  }
  versions_.resize(keys_.size());
}

Recovered::Recovered(std::vector<wal::Copies> copies, const wal::Options& options,
                     std::size_t max_value) {
  const double timeout = options.copy_timeout;
  std::vector<std::unique_ptr<wal::Writer>> writers(copies.size());
  std::vector<StoreLog::Progress> progresses(copies.size());
  std::optional<std::uint64_t> store;
  for (wal::Copies& own : copies) {
    const std::string name = own.empty() ? "" : own.front()->name();
    StoreLog::Progress progress;
    bool loaded = false;
    const auto visit = [&](const wal::Record& record) {
      Bytes payload = record.payload;
      const auto header =
          payload.size() < sizeof(LogHeader) ? LogHeader{0} : take<LogHeader>(payload);
      if (header.format != kLogFormat || header.is_sweep > 1) {
        throw InputError(
            "the log in {} is not a store's of format {}; name the right one, or use a later "
            "hetbench",
            name, kLogFormat);
      }
      if (header.is_sweep != 0) {
        progress.sweep = take<Sweep>(payload);
        if (progress.sweep.is_first != 0) progress.start = record.start;
        progress.under_way = progress.sweep.is_last == 0;
        loaded |= !progress.under_way;
      }
      replay(payload);
    };
    auto writer =
        wal::Writer::recover(std::move(own), options, visit, Deadline::once_waiting(timeout));
    const Sweep& sweep = progress.sweep;
    if (!loaded)
      throw InputError(
          "the store in {} was never loaded to the end, so it acknowledged nothing; load it again",
          name);
    if (sweep.logs != copies.size() || sweep.log >= sweep.logs) {
      throw InputError("{} is one of a store's {} logs, and {} were given; give them all", name,
                       sweep.logs, copies.size());
    }
    if (sweep.store != store.value_or(sweep.store) || writers[sweep.log]) {
      throw InputError(
          "{} is a log of another server than those before it; give each server its own", name);
    }
    store = sweep.store;
    torn_tail |= writer->recovery().torn_tail;
    lease = std::max(lease, writer->recovery().lease);
    writers[sweep.log] = std::move(writer);
    progresses[sweep.log] = progress;
  }
  keep_latest();
  for (const Version& version : versions_) {
    progresses[log_of(version.key, copies.size())].live_bytes +=
        kPairOverhead + value_at(version.at)->size();
  }
  for (std::size_t log = 0; log < copies.size(); ++log) {
    logs.push_back(
        std::make_unique<StoreLog>(std::move(writers[log]), progresses[log], max_value, timeout));
  }
}

Pairs Recovered::pairs() const {
  return {keys_, [this](std::size_t index) { return *value_at(versions_[index].at); }};
}

}  // namespace hetbench::xstore
