#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

std::map<std::string, SharedTensor> read_numbered(const std::filesystem::path& folder,
                                                  std::string_view kind,
                                                  const std::vector<std::string>& names) {
  std::map<std::string, SharedTensor> tensors;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::filesystem::path file = folder / fmt::format("{}_{}.pb", kind, i);
    if (std::error_code error; !std::filesystem::exists(file, error)) {
      throw InputError("{} is missing: the model has {} {}s, and each needs its file",
                       file.string(), names.size(), kind);
    }
    const NamedTensor read = read_tensor(file);
    const std::string& name = std::ranges::count(names, read.name) > 0 ? read.name : names[i];
    if (!tensors.emplace(name, read.tensor).second) {
      throw InputError("{} is a second tensor for '{}'; name each after its {}", file.string(),
                       printable(name), kind);
    }
  }
  return tensors;
}

std::filesystem::path folder_of_tensors(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::path first_set = folder / "test_data_set_0";
  const bool nested = !std::filesystem::exists(folder / "output_0.pb", error) &&
                      std::filesystem::exists(first_set, error);
  return nested ? first_set : folder;
}

}  // namespace

std::vector<std::string> test_data_files(const std::filesystem::path& folder) {
  std::vector<std::string> files;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of_tensors(folder), absent)) {
    if (entry.path().extension() == ".pb") files.push_back(entry.path());
  }
  return files;
}

TestData read_test_data(const std::filesystem::path& folder, const Graph& graph) {
  std::vector<std::string> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Input& input : graph.inputs) inputs.push_back(input.name);
  return {read_numbered(folder_of_tensors(folder), "input", inputs),
          read_numbered(folder_of_tensors(folder), "output", graph.outputs)};
}

}  // namespace hetbench::dnn
