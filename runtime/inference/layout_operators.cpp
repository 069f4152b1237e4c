#include <algorithm>
#include <numeric>

#include "runtime/inference/node_context.hpp"

/// This file lowers the operators that make, measure or rearrange tensors.
namespace hetbench::inference {
namespace {

using dnn::Tensor;

/// Leaves room to add and negate what a file gives, such as 2^63 - 1 for "to the end".
std::int64_t tamed(std::int64_t value) {
  return std::clamp(value, -2 * dnn::kMostElements, 2 * dnn::kMostElements);
}

Term integers(NodeContext& node, const Shape& values) {
  return node.emit.constant(Tensor::of_integers({std::ssize(values)}, values));
}

Term constant(NodeContext& node) {
  if (const auto tensor = node.optional<dnn::SharedTensor>("value"))
    return node.emit.constant(*tensor);
  if (const auto value = node.optional<float>("value_float")) return node.emit.scalar(*value);
  if (const auto value = node.optional<std::int64_t>("value_int"))
    return integers(node, {*value}).reshaped({});
  if (const auto values = node.optional<Shape>("value_ints")) return integers(node, *values);
  if (const auto values = node.optional<std::vector<float>>("value_floats")) {
    return node.emit.constant(Tensor::of_floats({std::ssize(*values)}, *values));
  }
  throw InputError("a constant of its kind is unsupported");
}

Term constant_of_shape(NodeContext& node) {
  const auto value = node.optional<dnn::SharedTensor>("value");
  return node.emit.expand(value ? node.emit.constant(*value).reshaped({}) : node.emit.scalar(0),
                          node.known_integers(0));
}

Term range(NodeContext& node) {
  const auto number = [&](std::size_t input) {
    if (node.known(input).size() != 1) throw InputError("input {} is not one number", input);
    return node.known(input).at(0);
  };
  const double start = number(0);
  const double step = number(2);
  const double count = std::max(std::ceil((number(1) - start) / step), 0.0);
  if (std::isnan(count) || count > kLargestInteger)
    throw InputError("a range of more than 2^23 is unsupported");
  Shape positions(static_cast<std::size_t>(count));
  std::iota(positions.begin(), positions.end(), 0);
  Emitter& emit = node.emit;
  const Term steps = emit.cast(integers(node, positions), node.input(0).type);
  return emit.binary(
      Function::kAdd,
      emit.binary(Function::kMultiply, steps, emit.constant(node.known(2)).reshaped({})),
      emit.constant(node.known(0)).reshaped({}));
}

/// Only a constant is supported. Exporters wrote a range this way before opset 11.
Term non_zero(NodeContext& node) {
  const Term& x = node.input(0);
  const Tensor& values = node.known(0);
  dnn::require_memory(values.size() * x.shape.size() * sizeof(std::int64_t), "its result");
  const Shape strides = dense_strides(x.shape);
  Shape places;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(values.size()); ++i) {
      if (values.at(i) != 0) places.push_back(i / strides[axis] % x.shape[axis]);
    }
  }
  return integers(node, places)
      .reshaped({x.rank(), std::ssize(places) / std::max<std::int64_t>(1, x.rank())});
}

Term shape_of(NodeContext& node) {
  const Term& x = node.input(0);
  const auto bound = [&](const char* name, std::int64_t fallback) {
    const std::int64_t axis = node.integer(name, fallback);
    return x.shape.begin() +
           std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const auto first = bound("start", 0);
  return integers(node, Shape(first, std::max(first, bound("end", x.rank()))));
}

Term reshape(NodeContext& node) {
  const Term& x = node.input(0);
  Shape sizes = node.known_integers(1);
  const bool zero_copies = node.integer("allowzero", 0) == 0;
  for (std::size_t i = 0; i < std::min(sizes.size(), x.shape.size()); ++i) {
    if (sizes[i] == 0 && zero_copies) sizes[i] = x.shape[i];
  }
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    *open = x.elements() / std::max<std::int64_t>(1, dnn::elements_of(sizes));
  }
  return x.reshaped(sizes);
}

Term flatten(NodeContext& node) {
  const Term& x = node.input(0);
  const std::int64_t axis = axis_among(node.integer("axis", 1), x.rank(), AxisUse::kSplitPoint);
  return x.reshaped({x.span(0, axis), x.span(axis, x.rank())});
}

std::set<std::int64_t> distinct_axes(const Shape& axes, std::int64_t rank) {
  std::set<std::int64_t> distinct;
  for (const std::int64_t axis : axes) {
    if (!distinct.insert(axis_among(axis, rank)).second)
      throw InputError("it names axis {} twice", axis);
  }
  return distinct;
}

Term squeeze(NodeContext& node) {
  const Term& x = node.input(0);
  const std::set<std::int64_t> axes =
      distinct_axes(node.list("axes", 1).value_or(Shape{}), x.rank());
  Shape sizes;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : !axes.contains(axis)) sizes.push_back(x.shape[axis]);
  }
  return x.reshaped(sizes);
}

Term unsqueeze(NodeContext& node) {
  const Term& x = node.input(0);
  const std::optional<Shape> axes = node.list("axes", 1);
  if (!axes) throw InputError("it has no axes");
  Shape sizes = x.shape;
  for (const std::int64_t axis : distinct_axes(*axes, x.rank() + std::ssize(*axes))) {
    sizes.insert(sizes.begin() + axis, 1);
  }
  return x.reshaped(sizes);
}

Term transpose(NodeContext& node) {
  Shape reversed(node.input(0).shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return node.emit.transpose(node.input(0), node.optional<Shape>("perm").value_or(reversed));
}

Term concat(NodeContext& node) {
  std::vector<Term> parts = {node.input(0)};
  for (std::size_t i = 1; i < node.inputs(); ++i) parts.push_back(node.input(i));
  return node.emit.concat(parts, axis_among(node.required<std::int64_t>("axis"), parts[0].rank()));
}

Term part_of(Emitter& emit, const Term& x, std::int64_t axis, std::int64_t first,
             std::int64_t count) {
  Shape sizes = x.shape;
  sizes[axis] = count;
  const Shape strides = dense_strides(x.shape);
  return emit.rearrange(x, sizes, View(sizes, strides, first * strides[axis]));
}

std::vector<Term> split_into_parts(NodeContext& node) {
  const Term& x = node.input(0);
  const std::int64_t axis = axis_among(node.integer("axis", 0), x.rank());
  const auto count = static_cast<std::int64_t>(node.outputs());
  std::vector<Term> parts;
  std::int64_t first = 0;
  for (const std::int64_t size :
       node.list("split", 1).value_or(Shape(count, x.shape[axis] / count))) {
    if (size < 0 || size > x.shape[axis] - first) break;
    parts.push_back(part_of(node.emit, x, axis, first, size));
    first += size;
  }
  if (first != x.shape[axis] || std::ssize(parts) != count) {
    throw InputError("its {} parts do not add up to an axis of {}", count, x.shape[axis]);
  }
  return parts;
}

Term slice(NodeContext& node) {
  const Term& x = node.input(0);
  const Shape starts = node.list("starts", 1).value_or(Shape{});
  const Shape ends = node.list("ends", 2).value_or(Shape{});
  Shape axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = node.list("axes", 3).value_or(axes);
  const Shape steps = node.has(4) ? node.known_integers(4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size() ||
      distinct_axes(axes, x.rank()).size() != starts.size() || std::ranges::count(steps, 0) > 0) {
    throw InputError("its starts, ends, axes and steps differ in number, or a step is 0");
  }
  Shape sizes = x.shape;
  Shape strides = dense_strides(x.shape);
  std::int64_t start = 0;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::int64_t axis = axis_among(axes[i], x.rank());
    const std::int64_t size = x.shape[axis];
    const std::int64_t step = tamed(steps[i]);
    const auto bound = [&](std::int64_t index, std::int64_t least) {
      return std::min(std::max(index < 0 ? index + size : index, least),
                      step < 0 ? size - 1 : size);
    };
    const std::int64_t first = bound(starts[i], 0);
    const std::int64_t distance = bound(ends[i], step < 0 ? -1 : 0) - first;
    sizes[axis] = std::max<std::int64_t>(0, (distance + step + (step < 0 ? 1 : -1)) / step);
    start += first * strides[axis];
    if (sizes[axis] > 1) strides[axis] *= step;
  }
  return node.emit.rearrange(x, sizes, View(sizes, strides, start));
}

Term pad_with_value(NodeContext& node, const Term& x, std::int64_t axis, std::int64_t before,
                    std::int64_t after, const Term& value) {
  const auto margin = [&](std::int64_t size) {
    Shape sizes = x.shape;
    sizes[axis] = size;
    return node.emit.expand(value, sizes);
  };
  return node.emit.concat({margin(before), x, margin(after)}, axis);
}

Term pad_with_copies(NodeContext& node, const Term& x, std::int64_t axis, std::int64_t before,
                     std::int64_t after, std::string_view mode) {
  const std::int64_t last = x.shape[axis] - 1;
  if (static_cast<double>(before + last + after) > kLargestInteger) {
    throw InputError("padding an axis to more than 2^23 is unsupported");
  }
  Shape picks;
  for (std::int64_t i = -before; i <= last + after; ++i) {
    const bool mirrors = mode == "reflect" && last > 0;
    picks.push_back(mirrors ? last - std::abs(std::abs(i) % (2 * last) - last)
                            : std::max<std::int64_t>(0, std::min(i, last)));
  }
  return node.emit.gather(x, integers(node, picks), axis);
}

Term pad(NodeContext& node) {
  Term x = node.input(0);
  const Shape pads = node.list("pads", 1).value_or(Shape{});
  const std::string mode = node.optional<std::string>("mode").value_or("constant");
  const auto old_value = node.optional<float>("value");
  const Term value = node.has(2) ? node.input(2).reshaped({})
                     : old_value ? node.emit.scalar(*old_value)
                                 : node.emit.scalar(0, x.type);
  if (std::ssize(pads) != 2 * x.rank()) throw InputError("it needs two pads for each axis");
  if (std::ranges::any_of(pads, [](std::int64_t size) { return size < 0; }) ||
      (mode != "constant" && mode != "edge" && mode != "reflect")) {
    throw InputError("negative pads, and modes but constant, edge and reflect, are unsupported");
  }
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t before = tamed(pads[axis]);
    const std::int64_t after = tamed(pads[x.rank() + axis]);
    if (before + after == 0) continue;
    x = mode == "constant" ? pad_with_value(node, x, axis, before, after, value)
                           : pad_with_copies(node, x, axis, before, after, mode);
  }
  return x;
}

}  // namespace

void add_layout(Operators& operators) {
  define(operators, "Constant", constant);
  define(operators, "ConstantOfShape", constant_of_shape);
  define(operators, "Range", range);
  define(operators, "NonZero", non_zero);
  define(operators, "Shape", shape_of);
  define(operators, "Size",
         [](NodeContext& node) { return integers(node, {node.input(0).elements()}).reshaped({}); });
  define(operators, "Reshape", reshape);
  define(operators, "Flatten", flatten);
  define(operators, "Squeeze", squeeze);
  define(operators, "Unsqueeze", unsqueeze);
  define(operators, "Transpose", transpose);
  define(operators, "Expand",
         [](NodeContext& node) { return node.emit.expand(node.input(0), node.known_integers(1)); });
  define(operators, "Concat", concat);
  define(operators, "Slice", slice);
  define(operators, "Pad", pad);
  define(operators, "Gather", [](NodeContext& node) {
    const Term& data = node.input(0);
    return node.emit.gather(data, node.input(1), axis_among(node.integer("axis", 0), data.rank()));
  });
  operators["Split"] = split_into_parts;
}

}  // namespace hetbench::inference
