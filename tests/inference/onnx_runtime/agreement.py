"""Whole models against ONNX Runtime. Run by scripts/test --only models, which installs that."""

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

from tests.support.program import BUILD, call, measure, shared_data, values


def random(*shape, low=-1.0, high=1.0, seed=1):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def assert_agreement(tmp_path, file, inputs, model=None):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    outputs = onnxruntime.InferenceSession(file, options).run(None, inputs)
    for output in outputs:
        # An output of equal values, or a single 1 among zeros, would prove next to nothing.
        assert np.isfinite(output).all()
        assert output.std() > 0.05 * np.abs(output).mean()
        assert np.median(np.abs(output)) > 1e-4 * np.abs(output).max()
    for kind, tensors in (("input", inputs.items()), ("output", (("", o) for o in outputs))):
        for index, (name, tensor) in enumerate(tensors):
            proto = numpy_helper.from_array(tensor, name)
            (tmp_path / f"{kind}_{index}.pb").write_bytes(proto.SerializeToString())
    settings = [f"model={model or file}", f"test_data={tmp_path}", "diagnose=false", "threads=2"]
    (record,) = measure(tmp_path / "run", "reef/model", *settings)
    assert record["checks"] == {"matches_expected": True, "repeatable": True}
    print(f"error {values(record)['relative_error']:.1e}, {values(record)['kernels']} kernels")


def seeded_weight(shape, reader, position, seed):
    if reader == "Mul" or (reader == "BatchNormalization" and position in (1, 4)):
        return random(*shape, low=0.7, high=1.1, seed=seed)
    if reader not in ("Conv", "Gemm") or position != 1:
        return random(*shape, low=-0.1, high=0.1, seed=seed)
    # Logits stay small, so that the softmax hides none of them.
    gain = 5 if reader == "Conv" else 0.5
    return random(*shape, seed=seed) * np.float32(np.sqrt(gain / np.prod(shape[1:])))


@pytest.mark.parametrize("name", ["resnet50", "vgg19", "densenet121", "inception_v2", "squeezenet"])
def test_onnxs_light_graphs_with_seeded_weights(tmp_path, name):
    model = onnx.load(shared_data("onnx-light") / f"light_{name}.onnx")
    graph = model.graph
    readers = {}
    for node in reversed(graph.node):
        for position, source in enumerate(node.input):
            through = node.op_type in ("Unsqueeze", "Reshape") and position == 0
            readers[source] = readers.get(node.output[0]) if through else (node.op_type, position)
    stored = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    for seed, node in enumerate(list(graph.node)):
        if node.op_type == "ConstantOfShape":
            weight = seeded_weight(stored[node.input[0]], *readers[node.output[0]], seed)
            if name == "resnet50" and weight.ndim == 4:
                weight *= 0.6  # Or its sums of branches would grow until one logit had all.
            graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
            graph.node.remove(node)
    (image,) = (source.name for source in graph.input if source.name not in stored)
    model.ir_version = 4  # From which on weights need not be inputs.
    onnx.save(model, tmp_path / "model.onnx")
    assert_agreement(tmp_path, tmp_path / "model.onnx", {image: random(1, 3, 224, 224)})


def tokens(batch, length):
    ids = np.random.default_rng(1).integers(1000, 30000, (batch, length))
    mask = np.ones_like(ids)
    mask[-1, length * 2 // 3 :] = 0
    return {"input_ids": ids, "attention_mask": mask}


@pytest.mark.parametrize(
    "name", ["resnet152", "densenet201", "vgg19", "inception_v3", "distilbert"]
)
def test_the_built_in_models(tmp_path, name):
    call(BUILD / "examples/example_inference", name, tmp_path / "model.onnx")
    side = 299 if name == "inception_v3" else 224
    inputs = tokens(1, 128) if name == "distilbert" else {"image": random(1, 3, side, side)}
    assert_agreement(tmp_path, tmp_path / "model.onnx", inputs, name)


def test_a_trained_encoder_with_padding_in_its_batch(tmp_path):
    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs = tokens(2, 37)
    inputs["token_type_ids"] = inputs["input_ids"] % 2
    assert_agreement(tmp_path, file, inputs)


def test_the_layers_of_alexnet_shufflenet_and_mobilenet(tmp_path):
    nodes, weights = [], []

    def constant(array):
        weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(weights)}"))
        return weights[-1].name

    def node(op, *inputs, outputs=1, **attributes):
        names = [f"{op}{len(nodes)}_{i}" for i in range(outputs)]
        nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names if outputs > 1 else names[0]

    def conv(x, channels, each, size, **attributes):
        weight = seeded_weight((channels, each, size, size), "Conv", 1, len(weights))
        return node("Conv", x, constant(weight), constant(random(channels)), **attributes)

    x = node("LRN", node("Relu", conv("x", 48, 3, 11, strides=[4, 4])), size=5, alpha=0.5)
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    x = conv(x, 48, 16, 5, group=3, auto_pad="SAME_UPPER")
    kept, x = node("Split", x, outputs=2, axis=1)
    x = conv(x, 24, 1, 3, group=24, pads=[1, 1, 1, 1])
    x = node("Clip", x, constant(np.float32(0)), constant(np.float32(6)))
    gate = node("HardSigmoid", conv(node("GlobalAveragePool", x), 24, 24, 1))
    x = node("Concat", kept, node("HardSwish", node("Mul", gate, x)), axis=1)
    x = node("Transpose", node("Reshape", x, constant([0, 2, 24, -1])), perm=[0, 2, 1, 3])
    x = node("ReduceMean", node("Dropout", x), axes=[3], keepdims=0)
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 3, 100, 120])
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "mixed", [image], [output], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    assert_agreement(tmp_path, tmp_path / "model.onnx", {"x": random(2, 3, 100, 120)})
