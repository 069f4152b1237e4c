#include <hetbench/error.hpp>

#include "runtime/inference/plan.hpp"

namespace hetbench::inference {
namespace {

/// Tracks what each stretch of the arena holds, as the kernels run in order.
class Ledger {
 public:
  explicit Ledger(const Plan& plan) : plan_(plan), wholes_(plan.program.tensors.size()) {
    for (TensorId tensor = wholes_.size(); tensor-- > 0;) {
      const TensorId parent = plan.program.tensors[tensor].parent;
      wholes_[tensor] = parent == kNoTensor ? tensor : wholes_[parent];
    }
    stretches_[0] = {};
    for (const Port& input : plan.program.inputs) {
      for (Stretch* stretch : within({input.tensor}, Extent::kTensor))
        stretch->holder = input.tensor;
    }
  }

  void read(const Operand& operand, std::size_t kernel) {
    if (!operand || plan_.is_weight[operand.tensor]) return;
    for (Stretch* stretch : within(operand, Extent::kTensor)) {
      if (stretch->holder != wholes_[operand.tensor]) {
        throw Error("the buffer plan is wrong: {} reads what is gone, or not yet made",
                    name_of(kernel));
      }
      stretch->last_reader = kernel;
    }
  }

  void write(const Operand& operand, std::size_t kernel, std::size_t restart_distance) {
    if (plan_.is_weight[operand.tensor] || plan_.offsets[operand.tensor] < plan_.input_area) {
      throw Error("the buffer plan is wrong: {} writes to weights or inputs", name_of(kernel));
    }
    for (Stretch* stretch :
         within(operand, operand.view.is_consecutive() ? Extent::kView : Extent::kTensor)) {
      if (stretch->last_reader && *stretch->last_reader + restart_distance >= kernel) {
        throw Error("the buffer plan cannot go back {} kernels: {} overwrites what {} reads",
                    restart_distance, name_of(kernel), name_of(*stretch->last_reader));
      }
      *stretch = {wholes_[operand.tensor]};
    }
  }

 private:
  enum class Extent { kTensor, kView };

  struct Stretch {
    TensorId holder = kNoTensor;
    std::optional<std::size_t> last_reader;
  };

  [[nodiscard]] std::string name_of(std::size_t kernel) const {
    const std::vector<Operation>& operations = plan_.program.operations;
    if (kernel == operations.size()) return "the copy of the outputs";
    return fmt::format("kernel {} ({})", kernel, operations[kernel].name);
  }

  /// Returns the stretches that the operand's whole tensor covers, or only its view.
  std::vector<Stretch*> within(const Operand& operand, Extent extent) {
    const bool of_view = extent == Extent::kView;
    const std::int64_t start = plan_.offsets[operand.tensor] + (of_view ? operand.view.start() : 0);
    const std::int64_t end =
        start + (of_view ? operand.view.count() : plan_.program.tensors[operand.tensor].elements);
    if (start < 0 || end > plan_.arena) throw Error("the buffer plan leaves its arena");
    const auto cut = [&](std::int64_t at) {
      return stretches_.try_emplace(at, std::prev(stretches_.upper_bound(at))->second).first;
    };
    std::vector<Stretch*> found;
    for (auto stretch = cut(start), last = cut(end); stretch != last; ++stretch) {
      found.push_back(&stretch->second);
    }
    return found;
  }

  const Plan& plan_;
  std::vector<TensorId> wholes_;
  std::map<std::int64_t, Stretch> stretches_;  ///< The key is where the stretch starts.
};

}  // namespace

void prove_idempotent(const Plan& plan, std::size_t restart_distance) {
  Ledger ledger(plan);
  const std::vector<Operation>& operations = plan.program.operations;
  for (std::size_t kernel = 0; kernel < operations.size(); ++kernel) {
    for (const Operand& input : operations[kernel].inputs) ledger.read(input, kernel);
    ledger.write(operations[kernel].output, kernel, restart_distance);
  }
  for (const Port& output : plan.program.outputs) ledger.read({output.tensor}, operations.size());
}

}  // namespace hetbench::inference
