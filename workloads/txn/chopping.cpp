#include <algorithm>

#include <hetbench/error.hpp>
#include <hetbench/txn.hpp>

namespace hetbench::txn {
namespace {

bool in_conflict(const Piece& left, const Piece& right) {
  return std::ranges::any_of(left.uses, [&](const Use& one) {
    return std::ranges::any_of(right.uses, [&](const Use& other) {
      return one.data == other.data && (one.mode != other.mode || one.mode == Use::Mode::kWrite);
    });
  });
}

bool in_conflict(const Piece& piece, const Procedure& procedure) {
  return std::ranges::any_of(procedure.pieces,
                             [&](const Piece& other) { return in_conflict(piece, other); });
}

/// Returns the procedures that a chain of conflicts leads to from `start`. The piece's own
/// procedure is among the candidates, since a second call of it can run at the same time.
std::vector<const Procedure*> reached_from(const Piece& start,
                                           std::span<const Procedure> procedures) {
  std::vector<const Procedure*> reached;
  for (std::vector<const Piece*> open = {&start}; !open.empty();) {
    const Piece& piece = *open.back();
    open.pop_back();
    for (const Procedure& procedure : procedures) {
      if (std::ranges::count(reached, &procedure) > 0 || !in_conflict(piece, procedure)) continue;
      reached.push_back(&procedure);
      for (const Piece& next : procedure.pieces) open.push_back(&next);
    }
  }
  return reached;
}

}  // namespace

void require_legal_chopping(std::span<const Procedure> procedures) {
  for (const Procedure& procedure : procedures) {
    bool has_written = false;
    for (std::size_t first = 0; first < procedure.pieces.size(); ++first) {
      const Piece& piece = procedure.pieces[first];
      if (piece.uses.empty()) {
        throw InputError("piece {} of {} does not say what it uses, so no chopping can be checked",
                         first, procedure.name);
      }
      if (has_written && piece.may_roll_back) {
        throw InputError("piece {} of {} may roll back after an earlier one has written; join them",
                         first, procedure.name);
      }
      has_written |= std::ranges::any_of(
          piece.uses, [](const Use& use) { return use.mode != Use::Mode::kRead; });
      for (const Procedure* via : reached_from(piece, procedures)) {
        for (std::size_t second = first + 1; second < procedure.pieces.size(); ++second) {
          if (!in_conflict(procedure.pieces[second], *via)) continue;
          throw InputError("a call of {} could come between pieces {} and {} of {}; join them",
                           via->name, first, second, procedure.name);
        }
      }
    }
  }
}

}  // namespace hetbench::txn
