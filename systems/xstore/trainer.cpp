#include "systems/xstore/trainer.hpp"

#include <utility>

namespace hetbench::xstore {

TopModel Trainer::fit_top(std::size_t sub_models) const {
  constexpr std::size_t kSample = 100'000;
  const FenceTable& fences = tree_.fences();
  const std::size_t step = tree_.leaves() / kSample + 1;
  std::vector<Key> sample;
  // Leaf 0 starts at 0, wherever its keys do.
  for (std::size_t leaf = 1; leaf < fences.leaves_made(); leaf += step) {
    if (const Key low = fences.low_of(leaf); low != 0) sample.push_back(low);
  }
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
  changes_at_fit_ = changes_seen_ = tree_.fences().changes();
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

  // The keys of a queue move away from the top model, and would all end up in its last sub-model.
  constexpr std::size_t kChangesPerLeaf = 4;
  constexpr std::size_t kFewChanges = 256;
  const std::uint64_t changes = tree_.fences().changes();
  bool needs_all = changes - changes_at_fit_ > kChangesPerLeaf * tree_.leaves() + kFewChanges;
  std::vector<std::pair<std::size_t, std::size_t>> stale;
  for (; changes_seen_ < changes && !needs_all; ++changes_seen_) {
    const std::optional<Key> fence = tree_.fences().changed_key(changes_seen_);
    needs_all = !fence;
    // Every sub-model that shares the leaf on either side of the fence is stale.
    if (fence) {
      stale.emplace_back(top_.sub_model_of(tree_.owner_of({*fence - 1}).second.low),
                         top_.sub_model_of(tree_.owner_of({*fence}).second.high));
    }
  }
  if (needs_all) {
    train_all(models_.size());
    return true;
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
