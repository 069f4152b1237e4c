#include "harness/run/agenda.hpp"

#include <algorithm>

#include <hetbench/clock.hpp>

namespace hetbench::harness::run {

Agenda::Agenda(const Catalog& catalog, const store::Manifest& manifest, const Venue& venue)
    : catalog_(catalog),
      plan_(manifest.plan),
      venue_(venue),
      stopping_(manifest),
      forecast_(catalog, plan_, venue),
      recorded_(plan_.cases.size(), std::vector<bool>(plan_.repetitions)),
      spent_(plan_.until ? plan_.until->spent : 0) {}

void Agenda::read_stored(const std::filesystem::path& run, const Reruns& reruns) {
  for_each_planned_record(catalog_, run, plan_, reruns,
                          [&](std::size_t index, const store::Record& record) {
                            if (record.status == store::Status::kOk)
                              forecast_.add_stored(index, record.elapsed);
                            if (!reruns.keeps(record))
                              return stopping_.owe(index, record.repetition);
                            recorded_[index][record.repetition] = true;
                            stopping_.add(index, record);
                          });
  stopping_.review();
}

std::vector<plan::Batch> Agenda::begin_round(std::size_t repetition) {
  round_ = repetition;
  round_began_ = monotonic_seconds();
  const auto is_in_round = [&](std::size_t index) { return is_due(index, repetition); };
  // A round is whole or not begun, so that the cases that go on have had the same chances.
  if (plan_.until && plan_.until->max_time && repetition > 0) {
    const double round = seconds_of(is_in_round);
    if (round > 0 && spent_ + round > *plan_.until->max_time)
      stopping_.reach_limit(plan::StopReason::kTime);
  }
  return plan::schedule(catalog_, plan_, repetition, is_in_round);
}

void Agenda::add(const plan::Batch& batch, std::size_t index,
                 std::span<const store::Record> records, double seconds) {
  recorded_[index][batch.repetition] = true;
  for (const store::Record& record : records) stopping_.add(index, record);
  if (skipped_.contains(index)) return;
  const auto is_started = [&](std::size_t one) { return !skipped_.contains(one); };
  forecast_.add(index, seconds, index == *std::ranges::find_if(batch.cases, is_started));
  forecast_.set_under_way(index, true);
}

void Agenda::end_batch(const plan::Batch& batch, double teardown_seconds) {
  forecast_.add_teardown(batch.cases.front(), teardown_seconds);
  forecast_.set_under_way(batch.cases.front(), false);
}

void Agenda::end_round() {
  stopping_.review();
  spent_ = spent();
  round_began_.reset();
}

double Agenda::spent() const {
  return spent_ + (round_began_ ? monotonic_seconds() - *round_began_ : 0);
}

std::size_t Agenda::most_left(std::size_t index) const {
  std::size_t count = 0;
  for (std::size_t repetition = round_; repetition < plan_.repetitions; ++repetition)
    count += is_due(index, repetition) ? 1 : 0;
  return count;
}

double Agenda::seconds_of(const std::function<std::size_t(std::size_t)>& repetitions) const {
  return forecast_.seconds(
      [&](std::size_t index) { return skipped_.contains(index) ? 0 : repetitions(index); });
}

output::Outlook Agenda::outlook() const {
  output::Outlook left;
  std::vector<std::size_t> fewest, most;
  for (std::size_t index = 0; index < plan_.cases.size(); ++index) {
    left.most_records += most.emplace_back(most_left(index));
    left.fewest_records += fewest.emplace_back(std::min(most.back(), stopping_.fewest_left(index)));
  }
  left.most_seconds = seconds_of([&](std::size_t index) { return most[index]; });
  left.least_seconds = left.most_seconds;
  if (!plan_.until) return left;
  left.least_seconds = seconds_of([&](std::size_t index) { return fewest[index]; });
  if (plan_.until->max_time) {
    // The round that is under way is finished in any event, and so is the first.
    const double round = seconds_of([&](std::size_t index) { return is_due(index, round_); });
    const double allowed = std::max(*plan_.until->max_time - spent(), round);
    left.least_seconds = std::min(left.least_seconds, allowed);
    left.most_seconds = std::min(left.most_seconds, allowed);
  }
  left.goal = fmt::format("{} of {} cases within {}", stopping_.narrow_cases(), plan_.cases.size(),
                          plan::format_width(plan_.until->width));
  return left;
}

}  // namespace hetbench::harness::run
