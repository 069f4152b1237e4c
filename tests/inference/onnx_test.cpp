#include "runtime/dnn/onnx.hpp"

#include <onnx/onnx_pb.h>

#include <random>
#include <set>

#include <hetbench/detail/posix.hpp>

#include "tests/inference/random_graph.hpp"
#include "tests/inference/support.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::inference {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

fs::path onnx_cases() {
  const char* named = std::getenv("HETBENCH_ONNX_CASES");
  return named != nullptr ? named : "/usr/share/libonnx-testdata/data";
}

/// With the tolerance of ONNX's own runner, but for a floor that suits fp32 sums.
bool is_close(const Tensor& actual, const Tensor& expected) {
  if (actual.shape != expected.shape || actual.type != expected.type) return false;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double got = actual.at(i);
    const double wanted = expected.at(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (std::isnan(got - wanted) || std::abs(got - wanted) > 2e-6 + 1e-3 * std::abs(wanted))
      return false;
  }
  return true;
}

/// A case applies unless the engine says that something in it is unsupported.
TEST_P(Engine, PassesEveryApplicableCaseOfOnnx) {
  if (!fs::exists(onnx_cases())) GTEST_SKIP() << "libonnx-testdata is not installed";
  std::set<std::string> covered;
  int passed = 0;
  for (const char* family : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& folder : fs::directory_iterator(onnx_cases() / family)) {
      try {
        dnn::Graph graph = dnn::read_onnx(folder / "model.onnx");
        require_supported(graph);
        const dnn::TestData data = dnn::read_test_data(folder, graph);
        const std::vector<Tensor> outputs =
            infer(*device, graph, {.sizes = {.examples = data.inputs}});
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          EXPECT_TRUE(is_close(outputs[i], *data.outputs.at(graph.outputs[i])))
              << folder << " output " << i;
        }
        for (const dnn::Node& node : graph.nodes) covered.insert(node.op);
        ++passed;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("unsupported")) << folder;
      }
    }
  }
  RecordProperty("passed", passed);
  EXPECT_GE(passed, 400);
  // ONNX's cases of it are all of doubles or of a first axis; NumbersTokensAsAnEncoderDoes has one.
  covered.insert("CumSum");
  EXPECT_THAT(supported_operators(), ::testing::IsSubsetOf(covered));
}

class OnnxFile : public ::testing::Test {
 protected:
  OnnxFile() {
    dnn::write_onnx(graph, path);
    bytes = *read_file(path);
    model.ParseFromString(bytes);
  }

  /// Moves the first weight to `location`, at an offset.
  void keep_outside(const std::string& location, const std::string& file) {
    onnx::ModelProto changed = model;
    onnx::TensorProto& weight = *changed.mutable_graph()->mutable_initializer(0);
    scratch.write(file, "pad" + weight.raw_data());
    weight.clear_raw_data();
    weight.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         std::map<std::string, std::string>{{"location", location}, {"offset", "3"}}) {
      auto& entry = *weight.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    scratch.write("model/net.onnx", changed.SerializeAsString());
  }

  [[nodiscard]] bool computes_the_same(const fs::path& file) const {
    return infer(*host, dnn::read_onnx(file))[0].floats == infer(*host, graph)[0].floats;
  }

  test::Scratch scratch;
  std::unique_ptr<gpu::Device> host = gpu::open_host();
  dnn::Graph graph = RandomGraph(3).build(8);
  std::string path = scratch.write("model/net.onnx", "");
  std::string bytes;
  onnx::ModelProto model;
};

TEST_F(OnnxFile, IsRefusedWhereverItIsCut) {
  EXPECT_TRUE(computes_the_same(path));
  for (std::size_t length = bytes.size(); length-- > 0;) {
    fs::resize_file(path, length);
    EXPECT_ERROR(dnn::read_onnx(path), InputError, "fetch it again") << length;
  }
}

TEST_F(OnnxFile, RunsOrIsRefusedWhateverByteIsDamaged) {
  std::mt19937 random(1);
  int ran = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string damaged = bytes;
    damaged[random() % damaged.size()] = static_cast<char>(random() % (round % 2 == 0 ? 10 : 256));
    fs::remove(path);  // Or the file system would flush it.
    scratch.write("model/net.onnx", damaged);
    try {
      ran += infer(*host, dnn::read_onnx(path)).empty() ? 0 : 1;
    } catch (const InputError&) {
      continue;
    }
  }
  EXPECT_THAT(ran, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(1400)));
}

TEST_F(OnnxFile, TakesExternalDataOnlyFromItsOwnFolder) {
  keep_outside("data/weights", "model/data/weights");
  EXPECT_TRUE(computes_the_same(path));
  fs::resize_file(scratch.path() + "/model/data/weights", 5);
  EXPECT_ERROR(dnn::read_onnx(path), InputError, "does not hold the");
  fs::create_symlink("../secret", scratch.path() + "/model/link");
  for (const std::string& location :
       {"../secret"s, "data/../../secret"s, scratch.path() + "/secret", "link"s}) {
    keep_outside(location, "secret");
    EXPECT_ERROR(dnn::read_onnx(path), InputError, "outside the model's folder") << location;
  }
  keep_outside("absent", "elsewhere");
  EXPECT_ERROR(dnn::read_onnx(path), InputError, "which is no file");
}

TEST_F(OnnxFile, FollowsTheLinksOfAHubsCache) {
  keep_outside("net.data", "model/blob");
  fs::create_directory(scratch.path() + "/snapshot");
  fs::create_symlink("../model/blob", scratch.path() + "/snapshot/net.data");
  fs::create_symlink("../model/net.onnx", scratch.path() + "/snapshot/net.onnx");
  EXPECT_TRUE(computes_the_same(scratch.path() + "/snapshot/net.onnx"));
}

TEST_F(OnnxFile, AShapeWithoutItsDataAllocatesNothing) {
  onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.clear_dims();
  weight.add_dims(2'000'000'000);
  scratch.write("model/net.onnx", model.SerializeAsString());
  EXPECT_ERROR(dnn::read_onnx(path), InputError, "its shape has 2000000000");
}

}  // namespace
}  // namespace hetbench::inference
