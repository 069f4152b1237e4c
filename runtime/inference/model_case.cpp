#include "runtime/inference/model_case.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/pattern.hpp"
#include "runtime/inference/plan.hpp"

namespace hetbench::inference {

namespace {

std::map<ModelSource, double>& validated() {
  static std::map<ModelSource, double> flops;
  return flops;
}

double heavy_flops(const Program& program) {
  double flops = 0;
  for (const Operation& operation : program.operations) {
    std::int64_t depth = 0;
    if (const auto* product = std::get_if<ProductWork>(&operation.work)) depth = product->depth;
    if (const auto* window = std::get_if<WindowWork>(&operation.work))
      depth = window->inputs_per_group * window->product_of(&WindowAxis::taps);
    flops += 2 * static_cast<double>(depth) * static_cast<double>(operation.output.view.count());
  }
  return flops;
}

}  // namespace

ModelCase::ModelCase(const ModelSource& source, CompileOptions options) {
  const std::string& model = source.model;
  dnn::Graph graph = dnn::load_model(model);
  if (source.dimensions != "auto") options.sizes.dimensions = parse_dimensions(source.dimensions);
  try {
    require_supported(graph);
    if (source.test_data != "none") data = dnn::read_test_data(source.test_data, graph);
    options.sizes.examples = data.inputs;
    compiled = compile(std::move(graph), options);
  } catch (const InputError& error) {
    throw InputError("{}: {}", model, error.what());
  }
}

std::optional<std::string> validate_model(const ModelSource& source) {
  const std::string& model = source.model;
  const bool is_builtin = std::ranges::count(dnn::builtin_models(), model) > 0;
  if (is_builtin && source.dimensions != "auto") {
    throw InputError("the built-in models have fixed shapes; give them no dimensions");
  }
  if ((is_builtin && source.test_data == "none") || validated().contains(source))
    return std::nullopt;
  try {
    const CompiledModel plan = ModelCase(source).compiled;
    dnn::require_memory(plan->arena * sizeof(float), "a request of " + model);
    validated()[source] = heavy_flops(plan->program);
  } catch (const Unavailable& missing) {
    return missing.what();
  }
  return std::nullopt;
}

double validated_flops(const ModelSource& source) {
  const auto found = validated().find(source);
  return found != validated().end() ? found->second : 0;
}

void set_inputs(Staging& instance, const dnn::TestData& data, std::uint64_t seed) {
  const std::vector<Port>& ports = instance.model().inputs();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const auto given = data.inputs.find(ports[i].name);
    instance.set_input(
        i, given != data.inputs.end() ? *given->second : sample_input(ports[i], mix(seed, i)));
  }
}

double error_against(const Instance& instance,
                     const std::map<std::string, dnn::SharedTensor>& expected) {
  double error = 0;
  const std::vector<Port>& ports = instance.model().outputs();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    error = std::max(error, dnn::relative_error(instance.output(i), *expected.at(ports[i].name)));
  }
  return error;
}

}  // namespace hetbench::inference
