#pragma once

#include <mutex>
#include <shared_mutex>
#include <vector>

#include "systems/xstore/xmodel.hpp"
#include "systems/xstore/xtree.hpp"

namespace hetbench::xstore {

/// Trains the XModel of an XTree, and retrains it after splits (section 5.3.2 of the paper). Any
/// thread may use it.
class Trainer {
 public:
  explicit Trainer(const XTree& tree) : tree_(tree) {}

  /// Trains a whole new generation.
  void train(std::size_t keys_per_model);
  /// Retrains the sub-models whose leaves have split or merged, each once however many did. It
  /// retrains everything if the keys have outgrown the model, shrunk, or been replaced several
  /// times over. Returns whether there was work.
  bool retrain();

  /// Returns the length of the page.
  std::size_t write_page(const PageRequest& request, std::span<std::byte> page) const;
  std::size_t write_page_for(Key key, std::span<std::byte> page) const;
  [[nodiscard]] TopModel top() const;

 private:
  [[nodiscard]] TopModel fit_top(std::size_t sub_models) const;
  TrainedSubModel train_one(const TopModel& top, std::size_t sub_model);
  void train_all(std::size_t sub_models);
  std::size_t write_locked(const PageRequest& request, std::span<std::byte> page) const;

  const XTree& tree_;

  std::mutex training_;
  std::size_t keys_per_model_ = 0;
  std::uint64_t changes_seen_ = 0;
  std::uint64_t changes_at_fit_ = 0;  ///< So many fences had changed when the top model was fitted.
  std::uint32_t version_ = 0;
  std::vector<std::pair<LeafId, LeafKeys>> leaves_;

  /// The model changes only while both this and `training_` are held.
  mutable std::shared_mutex publishing_;
  TopModel top_;
  std::vector<TrainedSubModel> models_;
};

}  // namespace hetbench::xstore
