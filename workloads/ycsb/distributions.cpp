#include <hetbench/ycsb.hpp>

namespace hetbench::ycsb {
namespace {

bool has_own_length(const Workload& workload, std::uint64_t longest) {
  return workload.field_count * workload.field_length.max == longest;
}

}  // namespace

double zeta(std::uint64_t items, double theta) {
  constexpr std::uint64_t kSummed = 1000;
  double sum = 0;
  for (std::uint64_t i = std::min(items, kSummed); i > 0; --i) {
    sum += std::pow(static_cast<double>(i), -theta);
  }
  if (items <= kSummed) return sum;
  // Euler and Maclaurin's formula for the rest. Its next term is below 1e-14.
  const auto ends = [theta](double x) {
    return std::pow(x, -theta) / 2 - theta * std::pow(x, -theta - 1) / 12;
  };
  const auto from = static_cast<double>(kSummed);
  const auto to = static_cast<double>(items);
  const double rise = 1 - theta;
  const double integral = std::pow(from, rise) * std::expm1(rise * std::log(to / from)) / rise;
  return sum + integral + ends(to) - ends(from);
}

Zipfian::Zipfian(std::uint64_t items, double theta)
    : items_(static_cast<std::int64_t>(items)),
      theta_(theta),
      zeta_(zeta(items, theta)),
      zeta_of_two_(zeta(2, theta)) {
  update_eta();
}

void Zipfian::grow() {
  zeta_ += std::pow(static_cast<double>(++items_), -theta_);
  update_eta();
}

void Zipfian::update_eta() {
  // Two items need no eta, and would make it 0 / 0.
  if (items_ <= 2) return;
  eta_ = (1 - std::pow(2 / static_cast<double>(items_), 1 - theta_)) / (1 - zeta_of_two_ / zeta_);
}

LengthChooser::LengthChooser(const Lengths& lengths)
    : min_(lengths.distribution == LengthDistribution::kConstant ? lengths.max : lengths.min),
      choices_(lengths.max - min_ + 1),
      zipfian_(lengths.distribution == LengthDistribution::kZipfian),
      ranks_(zipfian_ ? choices_ : 1) {}

ValueLengths::ValueLengths(const Workload& workload, std::uint64_t longest)
    : fields_(has_own_length(workload, longest) ? workload.field_count : 1),
      field_({workload.field_length.distribution, std::min(workload.field_length.min, longest),
              longest / fields_}) {}

std::uint64_t ValueLengths::length(std::uint64_t seed) const {
  if (field_.constant()) return fields_ * field_.length(0);
  std::uint64_t total = 0;
  for (std::uint64_t field = 0; field < fields_; ++field) total += field_.length(mix(seed, field));
  return total;
}

}  // namespace hetbench::ycsb
