#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

namespace hetbench::ycsb {
namespace {

/// YCSB draws scrambled ranks from this many, however many records there are.
constexpr std::uint64_t kScrambledRanks = 10'000'000'001;

Lengths valid_scan_length(const Workload& workload) {
  validate(workload);
  return workload.scan_length;
}

/// YCSB scrambles over twice the inserts that it expects, so that inserts leave the popular records
/// popular. A draw there is repeated until the record exists, so the room is limited: otherwise a
/// large operationcount would make each choice take thousands of draws.
std::uint64_t room_for_inserts(const Workload& workload, std::uint64_t records,
                               std::uint64_t clients) {
  const double expected = static_cast<double>(workload.operation_count.value_or(0)) *
                          workload.proportions.insert / workload.proportions.sum();
  return static_cast<std::uint64_t>(
      std::min(2 * expected / static_cast<double>(clients), static_cast<double>(records)));
}

}  // namespace

Generator::Generator(const Workload& workload, std::uint64_t records, std::uint64_t client,
                     std::uint64_t clients, std::uint64_t seed)
    : state_(mix(seed, client)),
      distribution_(workload.distribution),
      loaded_(records),
      present_(records),
      first_insert_(records + client),
      clients_(clients),
      scan_length_(valid_scan_length(workload)) {
  if (records == 0) throw InputError("a workload needs at least one record");
  if (client >= clients) throw Error("there is no client {} among {}", client, clients);

  const Proportions& weights = workload.proportions;
  if (weights.erase > 0 && records < clients) {
    throw InputError("deletes need a record for each of the {} client threads; raise records",
                     clients);
  }
  double sum = 0;
  for (std::size_t i = 0; i < kProportions.size(); ++i) {
    sum += weights.*kProportions[i].second;
    kind_ends_[i] = static_cast<std::uint64_t>(sum / weights.sum() * kKindSteps);
  }
  kind_ends_.back() = kKindSteps;

  const auto count = static_cast<double>(records);
  switch (distribution_) {
    case Distribution::kUniform:
      break;
    case Distribution::kZipfian:
      zipfian_ = Zipfian(kScrambledRanks, workload.zipfian_constant);
      scrambled_ = keys::Modulus(records + room_for_inserts(workload, records, clients) + 1);
      break;
    case Distribution::kLatest:
      zipfian_ = Zipfian(std::max<std::uint64_t>(records - 1, 1));
      break;
    case Distribution::kHotspot:
      hot_records_ = static_cast<std::uint64_t>(count * workload.hotspot_data_fraction);
      hot_share_ = hot_records_ == 0 ? 0 : workload.hotspot_operation_fraction;
      break;
    case Distribution::kSequential:
      cursor_ = records / clients * client;
      break;
    case Distribution::kExponential:
      mean_age_ = count * workload.exponential_fraction /
                  -std::log1p(-std::max(workload.exponential_percentile / 100, 1e-100));
      break;
  }
}

void Generator::acknowledge_insert(std::uint64_t record) {
  const std::uint64_t number = (record - first_insert_) / clients_;
  if (record < first_insert_ || number >= inserts_ || inserted_record(number) != record) {
    throw Error("record {} is no insert of this client", record);
  }
  if (number >= acknowledged_.size()) acknowledged_.resize(2 * inserts_ + 4096);
  acknowledged_[number] = true;
  while (acknowledged(present_ - loaded_)) {
    ++present_;
    // As in YCSB, `latest` ranks every record but the oldest.
    if (distribution_ == Distribution::kLatest && present_ > 2) zipfian_.grow();
  }
}

std::uint64_t Generator::owned_near(std::uint64_t loaded_record) const {
  const std::uint64_t own = loaded_record - loaded_record % clients_ + (first_insert_ - loaded_);
  return own < loaded_ ? own : own - clients_;
}

std::uint64_t Generator::choose_otherwise() {
  if (distribution_ == Distribution::kSequential) {
    if (cursor_ >= present_) cursor_ = 0;
    return cursor_++;
  }
  if (distribution_ == Distribution::kHotspot) {
    const std::uint64_t cold = present_ - hot_records_;
    const bool hot = unit_interval(random()) < hot_share_ || cold == 0;
    return hot ? keys::scale(random(), hot_records_) : hot_records_ + keys::scale(random(), cold);
  }
  // The exponential distribution has no memory, so an age that wraps around is as good as one drawn
  // again, and takes bounded time. Past the limit it is uniform, and a double would be too coarse.
  const auto count = static_cast<double>(present_);
  const double age = -std::log(1 - unit_interval(random())) * std::min(mean_age_, 1e6 * count);
  return present_ - 1 - static_cast<std::uint64_t>(age) % present_;
}

}  // namespace hetbench::ycsb
