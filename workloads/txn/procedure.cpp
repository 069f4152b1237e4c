#include <hetbench/txn.hpp>

namespace hetbench::txn {

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 9> kNames = {"committed",
                                                      "rolled back",
                                                      "a row is missing",
                                                      "a key is taken",
                                                      "a table is full",
                                                      "a node is down",
                                                      "its node went down meanwhile",
                                                      "its procedure failed",
                                                      "only its first pieces have committed"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Verdict Procedure::run(Transaction& transaction, Call& call) const {
  for (const Piece& piece : pieces) {
    const Verdict verdict = piece.run(transaction, call);
    if (verdict != Verdict::kCommitted) return verdict;
  }
  return Verdict::kCommitted;
}

}  // namespace hetbench::txn
