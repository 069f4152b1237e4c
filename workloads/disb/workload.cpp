#include "workloads/disb/workload.hpp"

#include <algorithm>
#include <array>

namespace hetbench::disb {
namespace {

struct StandardModel {
  const char* name;
  double milliseconds;
  const char* small;
};

constexpr std::array<StandardModel, 5> kStandardModels = {{{"densenet201", 3.74, "small_resnet"},
                                                           {"distilbert", 5.43, "small_bert"},
                                                           {"inception_v3", 8.27, "small_resnet"},
                                                           {"resnet152", 13.23, "small_resnet"},
                                                           {"vgg19", 4.82, "small_vgg"}}};

Workload standard(char letter) {
  Workload workload{.time = 60};
  for (const StandardModel& standard : kStandardModels) {
    const std::string model = standard.name;
    if (letter >= 'c' || model == "resnet152")
      workload.tasks.push_back({.id = model + "_be", .model = model});
    if (letter < 'd' && model != "vgg19") continue;
    const Load load = letter == 'b'   ? Load::kContinuous
                      : letter == 'e' ? Load::kPoisson
                                      : Load::kPeriodic;
    workload.tasks.push_back({.id = model + "_rt",
                              .model = model,
                              .real_time = true,
                              .load = load,
                              .frequency = letter == 'b'  ? 0
                                           : letter < 'd' ? 100.0
                                                          : 20.0,
                              .staggered = load == Load::kPeriodic});
  }
  return workload;
}

}  // namespace

Workload load_workload(const std::string& name) {
  return name.size() == 1 && name[0] >= 'a' && name[0] <= 'e' ? standard(name[0])
                                                              : read_workload(name);
}

std::optional<double> reference_seconds(const std::string& model) {
  const auto* const found = std::ranges::find(kStandardModels, model, &StandardModel::name);
  return found != kStandardModels.end() ? std::optional(found->milliseconds * 1e-3) : std::nullopt;
}

std::string small_model_for(const std::string& model) {
  const auto* const found = std::ranges::find(kStandardModels, model, &StandardModel::name);
  if (found != kStandardModels.end()) return found->small;
  return model == "resnet50" ? "small_resnet" : model;
}

}  // namespace hetbench::disb
