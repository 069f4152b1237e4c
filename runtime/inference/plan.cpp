#include "runtime/inference/plan.hpp"

#include <set>
#include <utility>

#include <hetbench/units.hpp>

namespace hetbench::inference {
namespace {

/// Rounds up to whole lines of a GPU's cache.
std::int64_t padded(std::int64_t elements) {
  return static_cast<std::int64_t>(round_up(elements, 32));
}

/// Hands out the smallest gap that fits.
class Arena {
 public:
  [[nodiscard]] std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t length) {
    const auto fitting = by_length_.lower_bound({length, 0});
    if (fitting != by_length_.end()) {
      const auto [gap, start] = *fitting;
      remove(start);
      if (gap > length) add(start + length, gap - length);
      return start;
    }
    std::int64_t start = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      start = gaps_.rbegin()->first;
      remove(start);
    }
    size_ = start + length;
    return start;
  }

  void give_back(std::int64_t start, std::int64_t length) {
    if (gaps_.contains(start + length)) length += remove(start + length);
    if (auto before = gaps_.lower_bound(start); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == start) {
        start = before->first;
        length += remove(start);
      }
    }
    add(start, length);
  }

 private:
  void add(std::int64_t start, std::int64_t length) {
    gaps_.emplace(start, length);
    by_length_.emplace(length, start);
  }
  std::int64_t remove(std::int64_t start) {
    const std::int64_t length = gaps_.extract(start).mapped();
    by_length_.erase({length, start});
    return length;
  }

  std::map<std::int64_t, std::int64_t> gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_length_;
  std::int64_t size_ = 0;
};

/// Finds each tensor's root, the outermost that it is part of. A parent comes after its parts.
std::vector<TensorId> roots_of(const Program& program) {
  std::vector<TensorId> roots(program.tensors.size());
  for (TensorId tensor = roots.size(); tensor-- > 0;) {
    const TensorId parent = program.tensors[tensor].parent;
    roots[tensor] = parent == kNoTensor ? tensor : roots[parent];
  }
  return roots;
}

/// Finds the last kernel that touches each root. The outputs are read after the last kernel.
std::vector<std::size_t> last_uses_of(const Program& program, const std::vector<TensorId>& roots) {
  std::vector<std::size_t> last(roots.size());
  for (std::size_t kernel = 0; kernel < program.operations.size(); ++kernel) {
    const Operation& operation = program.operations[kernel];
    last[roots[operation.output.tensor]] = kernel;
    for (const Operand& input : operation.inputs) {
      if (input) last[roots[input.tensor]] = kernel;
    }
  }
  for (const Port& output : program.outputs) last[roots[output.tensor]] = program.operations.size();
  return last;
}

}  // namespace

Plan plan_buffers(Program program, std::size_t restart_distance) {
  constexpr std::int64_t kUnplaced = -1;
  const std::vector<Storage>& tensors = program.tensors;
  Plan plan{.offsets = std::vector(tensors.size(), kUnplaced),
            .is_weight = std::vector<bool>(tensors.size())};
  for (TensorId tensor = 0; tensor < tensors.size(); ++tensor) {
    if (!tensors[tensor].constant) continue;
    plan.is_weight[tensor] = true;
    plan.offsets[tensor] =
        std::exchange(plan.weights, plan.weights + padded(tensors[tensor].elements));
  }
  Arena arena;
  for (const Port& input : program.inputs)
    plan.offsets[input.tensor] = arena.take(padded(tensors[input.tensor].elements));
  plan.input_area = arena.size();

  const std::vector<TensorId> roots = roots_of(program);
  const std::vector<std::size_t> last_uses = last_uses_of(program, roots);
  std::set<std::pair<std::size_t, TensorId>> live;
  for (std::size_t kernel = 0; kernel < program.operations.size(); ++kernel) {
    while (!live.empty() && live.begin()->first + restart_distance < kernel) {
      const TensorId dead = live.extract(live.begin()).value().second;
      arena.give_back(plan.offsets[dead], padded(tensors[dead].elements));
    }
    const TensorId root = roots[program.operations[kernel].output.tensor];
    if (plan.offsets[root] != kUnplaced) continue;
    plan.offsets[root] = arena.take(padded(tensors[root].elements));
    live.emplace(last_uses[root], root);
  }
  for (TensorId tensor = tensors.size(); tensor-- > 0;) {
    const Storage& part = tensors[tensor];
    if (part.parent != kNoTensor) plan.offsets[tensor] = plan.offsets[part.parent] + part.offset;
  }
  plan.arena = arena.size();
  plan.program = std::move(program);
  return plan;
}

CompiledModel compile(dnn::Graph graph, const CompileOptions& options) {
  Program program = lower(std::move(graph), options.sizes);
  remove_unused(program);
  if (options.fuse) fuse(program);
  Plan plan = plan_buffers(std::move(program), options.restart_distance);
  prove_idempotent(plan, options.restart_distance);
  return std::make_shared<const Plan>(std::move(plan));
}

CompiledModel busy_line(std::size_t kernels, unsigned blocks, std::uint64_t ticks,
                        std::uint64_t ticks_per_phase) {
  Program program{.tensors = std::vector<Storage>(kernels + 1, {blocks}),
                  .inputs = {{"x", dnn::Type::kFloat, {blocks}, 0}},
                  .outputs = {{"y", dnn::Type::kFloat, {blocks}, kernels}}};
  for (TensorId i = 0; i < kernels; ++i) {
    program.operations.push_back({fmt::format("busy{}", i),
                                  BusyWork{ticks, ticks_per_phase},
                                  {{i, View::dense(blocks)}},
                                  {i + 1, View::dense(blocks)}});
  }
  return std::make_shared<const Plan>(plan_buffers(std::move(program), 0));
}

}  // namespace hetbench::inference
