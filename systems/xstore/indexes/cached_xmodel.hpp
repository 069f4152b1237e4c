#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <vector>

#include "systems/xstore/protocol.hpp"
#include "systems/xstore/xmodel.hpp"

namespace hetbench::xstore::indexes {

/// A cached sub-model has its translation table right behind it, which spares a lookup one cache
/// miss. The two are only ever replaced together.
struct CachedSubModel : SubModel {
  struct Free {
    void operator()(const CachedSubModel* model) const {
      ::operator delete(const_cast<CachedSubModel*>(model));
    }
  };
  using Owner = std::unique_ptr<CachedSubModel, Free>;

  static Owner make(const SubModel& model) {
    return Owner(new (::operator new(
        sizeof(CachedSubModel) + model.leaves * sizeof(TranslationEntry))) CachedSubModel{model});
  }

  [[nodiscard]] std::uint64_t* translation_table() {
    return reinterpret_cast<std::uint64_t*>(this + 1);
  }
  [[nodiscard]] TranslationEntry entry(std::size_t place) {
    return {std::atomic_ref(translation_table()[place]).load(std::memory_order_relaxed)};
  }
  void invalidate(std::size_t place) {
    std::atomic_ref(translation_table()[place])
        .fetch_and(~TranslationEntry::kValid, std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(CachedSubModel) + leaves * sizeof(TranslationEntry);
  }
};

/// Holds one generation of the XModel, as far as a client has it.
struct CachedXModel {
  explicit CachedXModel(const TopModel& top_model)
      : top(top_model), models(top.sub_models), bytes(sizeof top + models.size() * sizeof(void*)) {}
  CachedXModel(const CachedXModel&) = delete;
  CachedXModel& operator=(const CachedXModel&) = delete;
  ~CachedXModel() {
    for (const auto& model : models) CachedSubModel::Free()(model.load());
  }

  [[nodiscard]] CachedSubModel* model_of(Key key) const {
    return models.empty() ? nullptr : models[top.sub_model_of(key)].load();
  }
  /// Returns the one that it replaces.
  CachedSubModel::Owner install(std::size_t number, CachedSubModel::Owner model) {
    bytes += model->bytes();
    CachedSubModel::Owner old(models.at(number).exchange(model.release()));
    if (old) bytes -= old->bytes();
    return old;
  }

  TopModel top;
  std::vector<std::atomic<CachedSubModel*>> models;
  std::atomic<std::size_t> bytes;
};

/// Puts sub-models together from the pieces in pages.
class PageReader {
 public:
  /// Calls `whole(number, model)` for each that these pieces complete.
  template <class Sink>
  void read(Bytes pieces, const Sink& whole) {
    while (!pieces.empty()) {
      const auto piece = take<PagePiece>(pieces);
      const Bytes entries = take_bytes(pieces, piece.entries * sizeof(TranslationEntry));
      // One that was retrained between two pages is left for a get to ask for.
      const bool changed =
          partial_ && (partial_->version != piece.model.version || piece.number != next.sub_model);
      if (!partial_) partial_ = CachedSubModel::make(piece.model);
      if (!changed && next.entry + piece.entries <= partial_->leaves) {
        copy_bytes(entries,
                   reinterpret_cast<std::byte*>(partial_->translation_table() + next.entry));
        next = {piece.number, next.entry + piece.entries, next.sub_models};
        if (next.entry < partial_->leaves) continue;
        if (partial_->leaves > 0) whole(piece.number, std::move(partial_));
      }
      partial_.reset();
      next = {piece.number + 1, 0, next.sub_models};
    }
  }
  [[nodiscard]] bool in_mid_table() const { return partial_ != nullptr; }

  PageRequest next;

 private:
  CachedSubModel::Owner partial_;
};

}  // namespace hetbench::xstore::indexes
