#include "runtime/serving/tracer.hpp"

#include <algorithm>
#include <map>

namespace hetbench::serving {

Tracer::Tracer(gpu::Device& device, std::size_t most_launches, Deadline deadline)
    : origin_(device.create_event()) {
  for (std::size_t i = 0; i < most_launches; ++i) ends_.push_back(device.create_event());
  const auto stream = device.create_stream();
  stream->record(*origin_);
  Waiter(deadline, "the first event of", "a trace").until([&] { return origin_->reached(); });
  origin_time_ = monotonic_seconds();
}

std::size_t Tracer::launched(gpu::Stream& stream, double at, TraceSpan span) {
  if (launches_.size() == ends_.size()) {
    full_ = true;
    return SIZE_MAX;
  }
  stream.record(*ends_[launches_.size()]);
  span.start = at - origin_time_;
  launches_.push_back({&stream, {std::move(span)}});
  return launches_.size() - 1;
}

void Tracer::padded(TraceSpan span) {
  if (!full_) launches_.back().spans.push_back(std::move(span));
}

void Tracer::evicted(std::size_t launch) {
  if (launch < launches_.size()) launches_[launch].spans.front().kind = "evicted";
}

void Tracer::preempted(double from, double until) {
  if (!full_)
    preemptions_.push_back(
        {"scheduler", "preemption", "preemption", from - origin_time_, until - from});
}

std::vector<TraceSpan> Tracer::spans() const {
  std::vector<TraceSpan> all = preemptions_;
  std::map<const gpu::Stream*, double> busy_until;
  std::map<std::string, double> track_ends;
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    const double end = ends_[i]->seconds_since(*origin_);
    const double previous = std::exchange(busy_until[launches_[i].stream], end);
    const double start = std::min(end, std::max(previous, launches_[i].spans.front().start));
    // A start is only estimated, from the host's clock. A client's kernels run one after the other
    // even where padding moves them to another stream, so none starts before the last has ended.
    for (const TraceSpan& span : launches_[i].spans) {
      double& track_end = track_ends.try_emplace(span.track, start).first->second;
      const double from = std::max(start, track_end);
      track_end = std::max(end, from);
      all.push_back({span.track, span.name, span.kind, from, track_end - from});
    }
  }
  std::ranges::stable_sort(all, {}, &TraceSpan::start);
  return all;
}

}  // namespace hetbench::serving
