// Runs a model once, on a GPU if there is one. With a second argument it also saves it as ONNX.
//
//     example_inference [MODEL [FILE.onnx]]

#include <fmt/format.h>

#include <algorithm>

#include <hetbench/inference.hpp>

using namespace hetbench;

int main(int argc, char** argv) try {
  dnn::Graph graph = dnn::load_model(argc > 1 ? argv[1] : "small_resnet");
  if (argc > 2) dnn::write_onnx(graph, argv[2]);

  const auto device = gpu::survey_gpus().gpus.empty() ? gpu::open_host() : gpu::open_gpu(0);
  const inference::Model model(*device, inference::compile(std::move(graph)), Deadline::after(60));
  inference::Instance instance(model);
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    instance.set_input(i, inference::sample_input(model.inputs()[i], i));
  }
  instance.infer(*device->create_stream(), Deadline::after(60));

  const std::span<const float> scores = instance.output_data(0);
  fmt::print("{} kernels on {}; the largest of {} outputs is number {}\n",
             instance.kernels().size(), device->properties().name, scores.size(),
             std::ranges::max_element(scores) - scores.begin());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
