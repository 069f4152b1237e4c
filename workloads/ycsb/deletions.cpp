#include <hetbench/ycsb.hpp>

namespace hetbench::ycsb {

void Deletions::mark(std::vector<bool>& marks, std::uint64_t record) const {
  const std::uint64_t index = generator_.index_of(record);
  if (index >= marks.size()) marks.resize(index + 1);
  marks[index] = true;
}

bool Deletions::start_delete(std::uint64_t record) {
  if (has(doomed_, record)) return false;
  mark(doomed_, record);
  ++first_deletes_;
  return true;
}

bool Deletions::judge(const Operation& operation, Known at_start, Answer answer) {
  const bool found = answer == Answer::kFound;
  const bool deletes = operation.kind == Kind::kDelete;
  if (deletes && found) ++successes_;
  if (deletes || !found) mark(gone_, operation.record);
  return found ? at_start != Known::kGone : !is_surely_live(operation.record);
}

}  // namespace hetbench::ycsb
