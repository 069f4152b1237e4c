#include <algorithm>

#include "runtime/inference/node_context.hpp"

/// This file lowers products, windows, reductions and normalizations. Each is emitted in its
/// plainest steps, such as a convolution and then a sum with its bias, and fuse() joins those.
namespace hetbench::inference {
namespace {

using enum Function;

/// This bound keeps every offset in a window from overflowing.
constexpr std::int64_t kLargestWindowSetting = 1 << 14;

/// Reshapes a list with a value for each channel, so that it broadcasts over `x`.
Term per_channel(const Term& list, const Term& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape[1];
  return list.reshaped(shape);
}

Shape window_setting(const Shape& values, std::size_t count, std::int64_t least, const char* name) {
  const auto is_bad = [&](std::int64_t value) {
    return value < least || value > kLargestWindowSetting;
  };
  if (values.size() != count || std::ranges::any_of(values, is_bad)) {
    throw InputError("its {} must be {} numbers from {} to {}, not {}", name, count, least,
                     kLargestWindowSetting, dnn::describe(values));
  }
  return values;
}

/// Fills in the last axes of `work`, and returns the output's shape.
Shape slide(NodeContext& node, const Term& x, const Shape& kernel, WindowWork& work) {
  const std::size_t count = x.shape.size() - 2;
  if (count > work.axes.size()) throw InputError("more than 3 spatial axes are unsupported");
  const auto setting = [&](const char* name, std::size_t size, std::int64_t least) {
    return window_setting(node.optional<Shape>(name).value_or(Shape(size, least)), size, least,
                          name);
  };
  const Shape taps = window_setting(kernel, count, 1, "kernel_shape");
  const Shape strides = setting("strides", count, 1);
  const Shape dilations = setting("dilations", count, 1);
  Shape pads = setting("pads", 2 * count, 0);
  const std::string padding = node.optional<std::string>("auto_pad").value_or("NOTSET");
  const bool rounds_up = node.integer("ceil_mode", 0) != 0;
  Shape shape = {x.shape[0], work.channels};
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t size = x.shape[2 + i];
    const std::int64_t reach = (taps[i] - 1) * dilations[i] + 1;
    if (padding == "SAME_UPPER" || padding == "SAME_LOWER") {
      const std::int64_t both =
          std::max<std::int64_t>(0, (size - 1) / strides[i] * strides[i] + reach - size);
      pads[i] = (both + (padding == "SAME_LOWER" ? 1 : 0)) / 2;
      pads[count + i] = both - pads[i];
    } else if (padding != "NOTSET" && padding != "VALID" && !padding.empty()) {
      throw InputError("its auto_pad is unsupported");
    }
    const std::int64_t room =
        size + pads[i] + pads[count + i] - reach + (rounds_up ? strides[i] - 1 : 0);
    if (room < 0 || size == 0 || reach > kLargestWindowSetting) {
      throw InputError("its window does not fit the shape {}", dnn::describe(x.shape));
    }
    std::int64_t outputs = room / strides[i] + 1;
    // Rounding up never adds a window that starts beyond the data.
    if (rounds_up && (outputs - 1) * strides[i] >= size + pads[i]) --outputs;
    shape.push_back(outputs);
    const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
    work.axes.at(work.axes.size() - count + i) = {
        narrow(size),    narrow(taps[i]),         narrow(strides[i]), narrow(dilations[i]),
        narrow(pads[i]), narrow(pads[count + i]), narrow(outputs)};
  }
  dnn::elements_of(taps);
  return shape;
}

Term convolution(NodeContext& node) {
  const Term& x = node.floats(0, 3);
  const Term& weights = node.floats(1, 3);
  WindowWork work{.function = WindowFunction::kConvolve,
                  .channels = weights.shape[0],
                  .groups = node.integer("group", 1),
                  .inputs_per_group = weights.shape[1]};
  const Shape kernel(weights.shape.begin() + 2, weights.shape.end());
  if (work.groups < 1 || work.channels % work.groups != 0 || x.shape[1] % work.groups != 0 ||
      x.shape[1] / work.groups != work.inputs_per_group ||
      node.optional<Shape>("kernel_shape").value_or(kernel) != kernel) {
    throw InputError("weights of shape {} in {} groups do not fit the shape {} or its kernel_shape",
                     dnn::describe(weights.shape), work.groups, dnn::describe(x.shape));
  }
  const Shape shape = slide(node, x, kernel, work);
  const Term sums = node.emit.window(work, x, weights, shape);
  return node.has(2) ? node.emit.binary(kAdd, sums, per_channel(node.floats(2), sums)) : sums;
}

Term pool(NodeContext& node, WindowFunction function) {
  const Term& x = node.floats(0, 3);
  node.ignore("storage_order");  // It orders the indices, which the engine does not output.
  WindowWork work{.function = function, .channels = x.shape[1]};
  const Shape shape = slide(node, x, node.required<Shape>("kernel_shape"), work);
  return node.emit.window(work, x, {}, shape);
}

Term local_response_norm(NodeContext& node) {
  Emitter& emit = node.emit;
  const Term& x = node.floats(0, 3);
  const auto taps =
      static_cast<int>(window_setting({node.required<std::int64_t>("size")}, 1, 1, "size")[0]);
  const auto channels = static_cast<int>(x.shape[1]);
  const auto pixels = static_cast<int>(x.span(2, x.rank()));
  WindowWork across_channels{WindowFunction::kMeanWithPadding};
  across_channels.axes[1] = {channels, taps, 1, 1, (taps - 1) / 2, taps / 2, channels};
  across_channels.axes[2] = {.size = pixels, .outputs = pixels};
  const Term mean = emit.window(across_channels, emit.binary(kMultiply, x, x), {}, x.shape);
  const Term base = emit.binary(kAdd, emit.binary(kMultiply, mean, node.real("alpha", 1e-4F)),
                                node.real("bias", 1));
  return emit.binary(kDivide, x, emit.binary(kPower, base, node.real("beta", 0.75F)));
}

Term batch_norm(NodeContext& node) {
  for (const char* name : {"momentum", "is_test"}) node.ignore(name);
  if (node.outputs() > 1 || node.integer("training_mode", 0) != 0 ||
      node.integer("spatial", 1) != 1) {
    throw InputError(
        "training, and statistics for each pixel, are unsupported; export it for inference");
  }
  Emitter& emit = node.emit;
  const Term& x = node.floats(0, 2);
  const auto list = [&](std::size_t input) { return per_channel(node.floats(input), x); };
  const Term deviation = emit.unary(kSqrt, emit.binary(kAdd, list(4), node.real("epsilon", 1e-5F)));
  const Term gain = emit.binary(kDivide, list(1), deviation);
  const Term shift = emit.binary(kSubtract, list(2), emit.binary(kMultiply, list(3), gain));
  return emit.binary(kAdd, emit.binary(kMultiply, x, gain), shift);
}

/// Emits the steps that exporters wrote before this operator existed, so one fusion serves both.
std::vector<Term> layer_norm(NodeContext& node) {
  node.ignore("stash_type");
  Emitter& emit = node.emit;
  const Term& x = node.floats(0, 1);
  const std::int64_t axis = axis_among(node.integer("axis", -1), x.rank());
  const Term mean = emit.rows(RowFunction::kMean, x, axis, x.rank());
  const Term centred = emit.binary(kSubtract, x, mean);
  const Term variance =
      emit.rows(RowFunction::kMean, emit.binary(kMultiply, centred, centred), axis, x.rank());
  const Term deviation =
      emit.unary(kSqrt, emit.binary(kAdd, variance, node.real("epsilon", 1e-5F)));
  Term result = emit.binary(kMultiply, emit.binary(kDivide, centred, deviation), node.floats(1));
  if (node.has(2)) result = emit.binary(kAdd, result, node.floats(2));
  return {result, mean, emit.binary(kDivide, emit.scalar(1), deviation)};
}

Term gemm(NodeContext& node) {
  node.ignore("broadcast");
  Emitter& emit = node.emit;
  if (node.floats(0).rank() != 2 || node.floats(1).rank() != 2)
    throw InputError("it needs two matrices");
  const auto scaled = [&](const Term& x, float factor) {
    return factor == 1 ? x : emit.binary(kMultiply, x, factor);
  };
  const float beta = node.real("beta", 1);
  const auto transpose_of = [&](const char* attribute) {
    return node.integer(attribute, 0) != 0 ? Transpose::kYes : Transpose::kNo;
  };
  const Term product = scaled(
      emit.product(node.floats(0), transpose_of("transA"), node.floats(1), transpose_of("transB")),
      node.real("alpha", 1));
  return node.has(2) ? emit.binary(kAdd, product, scaled(node.floats(2), beta)) : product;
}

Term matmul(NodeContext& node) {
  const Term& a = node.floats(0, 1);
  const Term& b = node.floats(1, 1);
  const Term product =
      node.emit.product(a.rank() == 1 ? a.reshaped({1, a.shape[0]}) : a, Transpose::kNo,
                        b.rank() == 1 ? b.reshaped({b.shape[0], 1}) : b, Transpose::kNo);
  Shape shape = product.shape;
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return product.reshaped(shape);
}

/// Emits a product with a triangle of ones. Text encoders use it only to number their tokens.
Term cumulative_sum(NodeContext& node) {
  constexpr std::int64_t kLongest = 2048;
  const Term& x = node.input(0);
  const Shape axes = node.known_integers(1);
  if (axes.size() != 1 || axis_among(axes[0], x.rank()) != x.rank() - 1 ||
      x.type == dnn::Type::kFloat || x.shape.back() > kLongest) {
    throw InputError("all but integers along a last axis of up to {} is unsupported", kLongest);
  }
  const std::int64_t size = x.shape.back();
  const std::int64_t least_distance = node.integer("exclusive", 0) != 0 ? 1 : 0;
  const std::int64_t direction = node.integer("reverse", 0) != 0 ? -1 : 1;
  Shape ones(size * size);
  for (std::int64_t i = 0; i < size * size; ++i)
    ones[i] = direction * (i % size - i / size) >= least_distance ? 1 : 0;
  const Term triangle = node.emit.constant(dnn::Tensor::of_integers({size, size}, ones));
  return node.emit
      .product(x.reshaped({x.span(0, x.rank() - 1), size}), Transpose::kNo, triangle,
               Transpose::kNo)
      .reshaped(x.shape);
}

Term softmax(NodeContext& node, RowFunction function) {
  const Term& x = node.floats(0, 1);
  // Before opset 13, the rows run from the axis to the end.
  const bool one_axis = node.opset >= 13;
  const std::int64_t axis = axis_among(node.integer("axis", one_axis ? -1 : 1), x.rank());
  return node.emit.rows(function, x, axis, one_axis ? axis + 1 : x.rank());
}

Term reduce(NodeContext& node, RowFunction function) {
  Term x = function == RowFunction::kMean ? node.floats(0) : node.input(0);
  const Shape axes = node.list("axes", 1).value_or(Shape{});
  const bool keeps_axes = node.integer("keepdims", 1) != 0;
  const bool none_means_all = node.integer("noop_with_empty_axes", 0) == 0;
  std::vector<bool> reduced(x.shape.size(), axes.empty() && none_means_all);
  for (const std::int64_t axis : axes) reduced[axis_among(axis, x.rank())] = true;
  Shape others;
  for (std::int64_t first = 0; first < x.rank();) {
    std::int64_t end = first;
    while (end < x.rank() && reduced[end]) ++end;
    if (end > first) x = node.emit.rows(function, x, first, end);
    if (end < x.rank()) others.push_back(x.shape[end]);
    first = end + 1;
  }
  return keeps_axes ? x : x.reshaped(others);
}

Term global_pool(NodeContext& node, RowFunction function) {
  const Term& x = node.floats(0, 3);
  return node.emit.rows(function, x, 2, x.rank());
}

}  // namespace

void add_layers(Operators& operators) {
  define(operators, "Conv", convolution);
  define(operators, "Gemm", gemm);
  define(operators, "MatMul", matmul);
  define(operators, "CumSum", cumulative_sum);
  define(operators, "LRN", local_response_norm);
  define(operators, "BatchNormalization", batch_norm);
  operators["LayerNormalization"] = layer_norm;
  define(operators, "MaxPool", [](NodeContext& node) { return pool(node, WindowFunction::kMax); });
  define(operators, "AveragePool", [](NodeContext& node) {
    return pool(node, node.integer("count_include_pad", 0) != 0 ? WindowFunction::kMeanWithPadding
                                                                : WindowFunction::kMean);
  });
  const auto along_rows = [&](const char* name, Term (*lower)(NodeContext&, RowFunction),
                              RowFunction function) {
    define(operators, name, [=](NodeContext& node) { return lower(node, function); });
  };
  along_rows("Softmax", softmax, RowFunction::kSoftmax);
  along_rows("LogSoftmax", softmax, RowFunction::kLogSoftmax);
  along_rows("ReduceSum", reduce, RowFunction::kSum);
  along_rows("ReduceMean", reduce, RowFunction::kMean);
  along_rows("ReduceMax", reduce, RowFunction::kMax);
  along_rows("GlobalAveragePool", global_pool, RowFunction::kMean);
  along_rows("GlobalMaxPool", global_pool, RowFunction::kMax);
}

}  // namespace hetbench::inference
