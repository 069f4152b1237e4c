#include "systems/xstore/xmodel.hpp"

#include <utility>

namespace hetbench::xstore {
namespace {

/// Fits by least squares, and stays stable by summing around the running means.
class Regression {
 public:
  void add(double x, double y) {
    count_ += 1;
    const double dx = x - mean_x_;
    const double weight = 1 / count_;
    mean_x_ += dx * weight;
    mean_y_ += (y - mean_y_) * weight;
    variance_ += dx * (x - mean_x_);
    covariance_ += dx * (y - mean_y_);
  }
  /// A falling line would leave the keys between trained ones outside their window.
  [[nodiscard]] double slope() const {
    return variance_ > 0 ? std::max(covariance_ / variance_, 0.0) : 0;
  }
  [[nodiscard]] double intercept() const { return mean_y_ - slope() * mean_x_; }

 private:
  double count_ = 0;
  double mean_x_ = 0;
  double mean_y_ = 0;
  double variance_ = 0;
  double covariance_ = 0;
};

/// Keys are subtracted as integers, since large keys that are close together are one and the same
/// double.
double distance_from(Key base, Key key) { return static_cast<double>(key - std::min(base, key)); }

std::size_t clamped(double prediction, std::size_t count) {
  return static_cast<std::size_t>(std::clamp(prediction, 0.0, static_cast<double>(count - 1)));
}

}  // namespace

TopModel TopModel::fit(std::span<const Key> sample, std::uint32_t sub_models,
                       std::uint32_t generation) {
  const Key base = sample.empty() ? 0 : sample.front();
  Regression line;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    line.add(distance_from(base, sample[i]),
             static_cast<double>(i) / static_cast<double>(sample.size()));
  }
  return {base, line.slope(), line.intercept(), sub_models, generation};
}

[[gnu::noinline]] std::size_t TopModel::sub_model_of(Key key) const {
  return clamped((slope * distance_from(base, key) + intercept) * sub_models, sub_models);
}

std::optional<Key> TopModel::first_key_of(std::size_t sub_model) const {
  if (sub_model_of(kMaxKey) < sub_model) return std::nullopt;
  Key first = kMaxKey;
  for (Key step = Key{1} << 63; step > 0; step /= 2) {
    if (sub_model_of(first - step) >= sub_model) first -= step;
  }
  return first;
}

[[gnu::noinline]] std::size_t SubModel::position_of(Key key) const {
  return clamped(double{slope} * distance_from(base, key) + double{intercept}, leaves * kSlots);
}

LeafWindow SubModel::window_of(Key key) const {
  const std::size_t position = position_of(key);
  return {(position - std::min<std::size_t>(position, below)) / kSlots,
          std::min<std::size_t>((position + above) / kSlots, leaves - 1)};
}

TrainedSubModel TrainedSubModel::train(Key first, Key last,
                                       std::span<const std::pair<LeafId, LeafKeys>> leaves,
                                       std::uint32_t version) {
  TrainedSubModel trained{
      {.leaves = static_cast<std::uint32_t>(leaves.size()), .version = version}};
  SubModel& model = trained.model;
  trained.translation_table.reserve(leaves.size());
  Regression line;
  bool has_base = false;
  for (const auto& [id, leaf] : leaves) {
    for (std::size_t rank = 0; rank < leaf.count; ++rank) {
      if (!std::exchange(has_base, true)) model.base = leaf.key_at(rank);
      line.add(distance_from(model.base, leaf.key_at(rank)),
               static_cast<double>(trained.translation_table.size() * kSlots + rank));
    }
    trained.translation_table.push_back({TranslationEntry::kValid | std::uint64_t{id} << 32 |
                                         std::uint64_t{leaf.incarnation()} << 8 | leaf.count});
  }
  model.slope = static_cast<float>(line.slope());
  model.intercept = static_cast<float>(line.intercept());

  // The paper bounds the error of the trained keys alone. A key that is inserted later between two
  // leaves can then lie outside its window, and read as absent. So bound both ends of each range.
  for (std::size_t place = 0; place < leaves.size(); ++place) {
    const LeafKeys& leaf = leaves[place].second;
    const std::size_t lowest = model.position_of(std::max(leaf.low, first));
    const std::size_t highest = model.position_of(std::min(leaf.high, last));
    const auto excess = [](std::size_t more, std::size_t less) {
      return static_cast<std::uint32_t>(
          std::min<std::size_t>(more - std::min(more, less), UINT32_MAX));
    };
    model.above = std::max(model.above, excess(place * kSlots, lowest));
    model.below = std::max(model.below, excess(highest, place * kSlots + kSlots - 1));
  }
  return trained;
}

}  // namespace hetbench::xstore
