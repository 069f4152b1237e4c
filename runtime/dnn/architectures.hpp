#pragma once

#include "runtime/dnn/graph.hpp"

/// These functions build the published architectures. The classifiers end in their logits.
namespace hetbench::dnn {

struct ImageScale {
  std::int64_t pixels = 224;
  std::int64_t channels = 64;  ///< The first layer has so many, and later ones scale with it.
};

/// Each of these three takes the number of blocks or layers in each of its stages.
Graph resnet(const std::vector<int>& stages, ImageScale scale);
Graph densenet(const std::vector<int>& stages, ImageScale scale);
Graph vgg(const std::vector<int>& stages, ImageScale scale);
Graph inception_v3();

struct EncoderScale {
  int layers = 6;
  std::int64_t heads = 12;  ///< Each head has 64 features.
  std::int64_t tokens = 128;
  std::int64_t vocabulary = 30522;
};

Graph distilbert(EncoderScale scale);

}  // namespace hetbench::dnn
