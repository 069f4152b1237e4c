

#include <algorithm>
#include <array>

#include <hetbench/error.hpp>
#include <hetbench/inference.hpp>

#include "core/names.hpp"
#include "runtime/dnn/architectures.hpp"
#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

struct Builtin {
  std::string_view name;
  std::uint64_t megabytes;
  Graph (*build)();
};

constexpr std::array<Builtin, 9> kBuiltins = {{
    {"resnet50", 103, [] { return resnet({3, 4, 6, 3}, {}); }},
    {"resnet152", 242, [] { return resnet({3, 8, 36, 3}, {}); }},
    {"densenet201", 81, [] { return densenet({6, 12, 48, 32}, {}); }},
    {"vgg19", 575, [] { return vgg({2, 2, 4, 4, 4}, {}); }},
    {"inception_v3", 96, inception_v3},
    {"distilbert", 264, [] { return distilbert({}); }},
    {"small_resnet", 3, [] { return resnet({1, 1, 1, 1}, {.pixels = 64, .channels = 16}); }},
    {"small_vgg", 11, [] { return vgg({1, 1, 2, 2, 2}, {.pixels = 64, .channels = 16}); }},
    {"small_bert", 3,
     [] { return distilbert({.layers = 2, .heads = 2, .tokens = 32, .vocabulary = 1000}); }},
}};

}  // namespace

std::vector<std::string> builtin_models() {
  std::vector<std::string> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.emplace_back(builtin.name);
  return names;
}

Graph load_model(const std::string& name) {
  const auto* const builtin = std::ranges::find(kBuiltins, name, &Builtin::name);
  if (builtin != kBuiltins.end()) return builtin->build();
  if (std::error_code error; !std::filesystem::exists(name, error)) {
    throw InputError("there is no such file, and an {}",
                     unknown_name("model", name, builtin_models()));
  }
  return read_onnx(name);
}

std::vector<std::string> model_files(const std::string& name) {
  std::error_code error;
  if (std::ranges::count(kBuiltins, name, &Builtin::name) > 0 ||
      !std::filesystem::is_regular_file(name, error)) {
    return {};
  }
  std::vector<std::string> files = {name};
  std::ranges::copy(external_data_files(name), std::back_inserter(files));
  return files;
}

std::uint64_t weight_bytes(const std::string& name) {
  const auto* const builtin = std::ranges::find(kBuiltins, name, &Builtin::name);
  if (builtin != kBuiltins.end()) return builtin->megabytes * 1'000'000;
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(name, error);
  return error ? 0 : bytes;
}

}  // namespace hetbench::dnn
