#include "systems/xstore/trainer.hpp"

#include <utility>

namespace hetbench::xstore {

TopModel Trainer::fit_top(std::size_t sub_models) const {
  constexpr std::size_t kSample = 100'000;
  const std::size_t step = tree_.leaves() / kSample + 1;
  std::vector<Key> sample;
  // Leaf 0 starts at 0, wherever its keys do.
  for (std::size_t leaf = 1; leaf < tree_.leaves(); leaf += step)
    sample.push_back(tree_.low_key_of(leaf));
  std::ranges::sort(sample);
  return TopModel::fit(sample, static_cast<std::uint32_t>(sub_models), top_.generation + 1);
}

TrainedSubModel Trainer::train_one(const TopModel& top, std::size_t sub_model) {
  const std::optional<Key> first = top.first_key_of(sub_model);
  if (!first || top.sub_model_of(*first) != sub_model) return {};
  const Key last = top.first_key_of(sub_model + 1).value_or(0) - 1;
  leaves_.assign(1, tree_.owner_of({*first}));
  while (leaves_.back().second.high < last) {
    const LeafKeys& left = leaves_.back().second;
    leaves_.push_back(tree_.owner_of({left.high + 1, left.next}));
  }
  return TrainedSubModel::train(*first, last, leaves_, ++version_);
}

void Trainer::train_all(std::size_t sub_models) {
  leaves_seen_ = tree_.leaves();
  const TopModel top = fit_top(sub_models);
  std::vector<TrainedSubModel> models;
  models.reserve(sub_models);
  while (models.size() < sub_models) models.push_back(train_one(top, models.size()));
  leaves_ = {};
  const std::scoped_lock lock(publishing_);
  top_ = top;
  models_.swap(models);
}

void Trainer::train(std::size_t keys_per_model) {
  if (keys_per_model == 0) throw InputError("a sub-model needs at least one key");
  const std::scoped_lock lock(training_);
  keys_per_model_ = keys_per_model;
  train_all(std::clamp<std::size_t>(tree_.size() / keys_per_model, 1, UINT32_MAX));
}

bool Trainer::retrain() {
  const std::scoped_lock lock(training_);
  if (models_.empty()) return false;
  const std::size_t wanted = tree_.size() / keys_per_model_;
  if (2 * wanted > 3 * models_.size() || (4 * wanted < models_.size() && models_.size() > 1)) {
    train_all(wanted > models_.size() ? std::max(2 * models_.size(), wanted) : models_.size() / 2);
    return true;
  }

  std::vector<std::pair<std::size_t, std::size_t>> stale;
  for (const std::size_t leaves = tree_.leaves(); leaves_seen_ < leaves; ++leaves_seen_) {
    // Every sub-model that shared the leaf before it split is stale.
    const Key boundary = tree_.low_key_of(leaves_seen_);
    stale.emplace_back(
        top_.sub_model_of(tree_.owner_of({boundary - 1}).second.low),
        top_.sub_model_of(
            tree_.owner_of({boundary, static_cast<LeafId>(leaves_seen_)}).second.high));
  }
  std::ranges::sort(stale);
  std::size_t next = 0;
  for (const auto& [first, last] : stale) {
    for (next = std::max(next, first); next <= last; ++next) {
      TrainedSubModel fresh = train_one(top_, next);
      const std::scoped_lock publish(publishing_);
      std::swap(models_[next], fresh);
    }
  }
  return !stale.empty();
}

TopModel Trainer::top() const {
  const std::shared_lock lock(publishing_);
  return top_;
}

std::size_t Trainer::write_locked(const PageRequest& request, std::span<std::byte> page) const {
  std::span<std::byte> rest = page;
  put(rest, top_);
  const std::size_t end =
      std::min(models_.size(), std::size_t{request.sub_model} + request.sub_models);
  std::size_t skipped = request.entry;
  for (std::uint32_t number = request.sub_model;
       number < end && rest.size() >= sizeof(PagePiece) + sizeof(TranslationEntry); ++number) {
    std::span<const TranslationEntry> entries = models_[number].translation_table;
    entries = entries.subspan(std::min(std::exchange(skipped, 0), entries.size()));
    const std::size_t fitting =
        std::min(entries.size(), (rest.size() - sizeof(PagePiece)) / sizeof(TranslationEntry));
    put(rest, PagePiece{models_[number].model, number, static_cast<std::uint32_t>(fitting)});
    put_bytes(rest, std::as_bytes(entries.first(fitting)));
  }
  return page.size() - rest.size();
}

std::size_t Trainer::write_page(const PageRequest& request, std::span<std::byte> page) const {
  const std::shared_lock lock(publishing_);
  return write_locked(request, page);
}

std::size_t Trainer::write_page_for(Key key, std::span<std::byte> page) const {
  const std::shared_lock lock(publishing_);
  return write_locked({models_.empty() ? 0 : static_cast<std::uint32_t>(top_.sub_model_of(key))},
                      page);
}

}  // namespace hetbench::xstore
