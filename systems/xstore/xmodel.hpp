#pragma once

#include <span>
#include <vector>

#include "systems/xstore/nodes.hpp"

/// The XModel is a top model over many sub-models, each of which has a translation table (section
/// 5.1 of the paper). Server and clients must round alike, so the arithmetic is compiled once.
namespace hetbench::xstore {

/// The top model is a linear regression from a key to the number of its sub-model. It never falls.
struct TopModel {
  static TopModel fit(std::span<const Key> sample, std::uint32_t sub_models,
                      std::uint32_t generation);

  [[nodiscard]] std::size_t sub_model_of(Key key) const;
  /// The result is empty if no key has that sub-model or a later one.
  [[nodiscard]] std::optional<Key> first_key_of(std::size_t sub_model) const;

  Key base = 0;
  double slope = 0;
  double intercept = 0;
  std::uint32_t sub_models = 0;  ///< It is 0 if the server trains none.
  std::uint32_t generation = 0;  ///< A sub-model goes only with the top model of its generation.
};

/// An entry of a translation table maps a logical leaf number, which is its place in the table, to
/// the actual leaf. It has the incarnation and the count of keys that the leaf had at training.
struct TranslationEntry {
  [[nodiscard]] bool valid() const { return word >> 63 != 0; }
  [[nodiscard]] LeafId leaf() const { return static_cast<LeafId>((word >> 32) % kMaxLeaves); }
  [[nodiscard]] std::uint32_t incarnation() const { return static_cast<std::uint32_t>(word) >> 8; }
  [[nodiscard]] std::size_t count() const { return word % 256; }

  static constexpr std::uint64_t kValid = std::uint64_t{1} << 63;
  std::uint64_t word = 0;
};

/// A key may be in any of these logical leaves, both ends included.
struct LeafWindow {
  [[nodiscard]] std::size_t size() const { return last - first + 1; }

  std::size_t first = 0;
  std::size_t last = 0;
};

/// A sub-model is a line from a key to its logical position: 16 times the place of its leaf in the
/// table, plus its rank there. The window holds the leaf that owned the key at training, whether or
/// not the key was present.
struct SubModel {
  [[nodiscard]] std::size_t position_of(Key key) const;
  [[nodiscard]] LeafWindow window_of(Key key) const;

  Key base = 0;
  float slope = 0;
  float intercept = 0;
  std::uint32_t below = 0;
  std::uint32_t above = 0;
  std::uint32_t leaves = 0;  ///< Its translation table has this many entries.
  std::uint32_t version = 0;
};

struct TrainedSubModel {
  /// Trains on the keys from `first` to `last`, given one state of each leaf that owns any, in
  /// order.
  static TrainedSubModel train(Key first, Key last,
                               std::span<const std::pair<LeafId, LeafKeys>> leaves,
                               std::uint32_t version);

  SubModel model;
  std::vector<TranslationEntry> translation_table;
};

struct PageRequest {
  std::uint32_t sub_model = 0;
  std::uint32_t entry = 0;       ///< The page starts here in the first translation table.
  std::uint32_t sub_models = 1;  ///< The page has at most this many.
};

/// A page is a TopModel, and then as many of these as fit, each followed by its entries.
struct PagePiece {
  SubModel model;
  std::uint32_t number = 0;
  std::uint32_t entries = 0;
};

}  // namespace hetbench::xstore
