#include <hetbench/error.hpp>

#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

[[noreturn]] void refuse() {
  throw Unavailable("this build cannot use ONNX files; install libonnx-dev and build again");
}

}  // namespace

Graph read_onnx(const std::filesystem::path& /*file*/) { refuse(); }
void write_onnx(const Graph& /*graph*/, const std::filesystem::path& /*file*/) { refuse(); }
std::set<std::string> external_data_files(const std::filesystem::path& /*file*/) { return {}; }
NamedTensor read_tensor(const std::filesystem::path& /*file*/) { refuse(); }

}  // namespace hetbench::dnn
