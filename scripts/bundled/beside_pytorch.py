"""Measures ResNet-50 on an NVIDIA GPU in turns with PyTorch, and prints the ratio of the times.

PyTorch gets its fastest form in strict fp32: batch norms folded, the graph frozen and fused,
cuDNN's algorithms chosen by timing, and one CUDA graph. Like ours, its time includes both copies.
"""

import json
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]

PAIRS = 5


def pytorch_request() -> Callable[[], None]:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    image = torch.rand(1, 3, 224, 224).pin_memory()
    scores = torch.empty(1, 1000).pin_memory()
    staged = image.cuda()
    traced = torch.jit.trace(torchvision.models.resnet50().eval().cuda(), staged)
    model = torch.jit.optimize_for_inference(traced)
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(4):
            model(staged)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(staged)

    # The default keeps the weights alive, of which the graph has only the addresses.
    def request(_model: object = model) -> None:
        staged.copy_(image, non_blocking=True)
        graph.replay()
        scores.copy_(output, non_blocking=True)
        torch.cuda.synchronize()

    return request


def our_seconds() -> float:
    settings = ["model=resnet50", "device=cuda", "diagnose=false", "duration=200ms"]
    command = [str(Path(__file__).with_name("hetbench")), "run", "reef/model", "--repetitions=1"]
    command += [f"--set={setting}" for setting in settings]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "--out", f"{folder}/run"], check=True, stdout=subprocess.DEVNULL)
        record = json.loads(Path(folder, "run/records.jsonl").read_text())
    return float(record["metrics"]["latency_p50"]["value"])


def main() -> None:
    request = pytorch_request()
    pairs = [
        (our_seconds(), statistics.median(timeit.repeat(request, number=1, repeat=100)))
        for _ in range(PAIRS)
    ]
    ours, theirs = (1e3 * statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = statistics.median(own / other for own, other in pairs)
    print(f"hetbench {ours:.3f} ms, PyTorch {torch.__version__} {theirs:.3f} ms, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
