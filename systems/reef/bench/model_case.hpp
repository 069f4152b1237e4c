#pragma once

#include <hetbench/parameter.hpp>

#include "systems/reef/engine/model.hpp"
#include "workloads/dnn/test_data.hpp"

namespace hetbench::reef {

inline constexpr double kMostRelativeError = 1e-3;

/// The model that a case of reef/model names, compiled, with its test data if it has any.
struct ModelCase {
  /// Throws InputError, which names the model.
  explicit ModelCase(const Params& params, CompileOptions options = {});

  Plan plan;
  dnn::TestData data;
};

/// For Benchmark::reconcile. Compiles a file once for all its cases, so that its faults come out
/// before the run starts. Gives a remark if this build cannot.
std::optional<std::string> validate_model(const Params& params);

/// Of one request's products and convolutions, if this process has compiled the file for that; else
/// 0.
double validated_flops(const Params& params);

/// Those of the test data, and seeded ones for the rest.
void set_inputs(Staging& instance, const dnn::TestData& data, std::uint64_t seed);

/// The largest among the outputs of the last request.
double error_against(const Instance& instance,
                     const std::map<std::string, dnn::SharedTensor>& expected);

}  // namespace hetbench::reef
