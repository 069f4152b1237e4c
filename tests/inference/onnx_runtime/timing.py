"""Prints ONNX Runtime's median seconds for a built-in classifier, on one thread."""

import statistics
import subprocess
import sys
import tempfile
import timeit

import numpy as np
import onnxruntime

with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
    command = ["build/examples/example_inference", sys.argv[1], file.name]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file.name, options)
(image,) = session.get_inputs()
inputs = {image.name: np.random.default_rng(1).uniform(-1, 1, image.shape).astype(np.float32)}
times = timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=8)
print(statistics.median(times[2:]))
