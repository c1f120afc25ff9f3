"""Time and peak memory of each method and of the command line, beside OpenCV. Each case runs in its own process.

usage: python benchmarks/speed.py [--device NAME] [--exact] [--only TEXT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
SIZES = {"icon": (64, 64), "540p": (960, 540), "12 MP": (4000, 3000), "48 MP": (8000, 6000)}
CASES = [
    *((case, size) for case in ("upscale ×2", "warp ×2", "remap ×2") for size in ("icon", "540p")),
    ("upscale ×2", "12 MP"),
    ("batch of 32, warp ×2", "icon"),
    ("WarpModule ×2, batch of 32, with backward", "icon"),
    *(("ONNX upscale ×2", size) for size in ("icon", "540p")),
    *((case, size) for case in ("downsample to 1080p", "warp to 1080p") for size in ("12 MP", "48 MP")),
    *((case, size) for case in ("estimate", "unwarp to 1080p") for size in ("540p", "12 MP", "48 MP")),
    ("unwarp", "12 MP"),
    *(("command: unwarp", size) for size in SIZES),
]
BATCH_SIZE = 32
RELATIVE_CORNERS = [[0.03, 0.02], [0.97, 0.06], [0.96, 0.94], [0.02, 0.98]]
SCREENSHOT_OFFSET = 40  # pixels of the slide's blank margin to skip, so that the icon has content
TIME_BUDGET_SECONDS = 4  # a case is repeated while this allows
MAX_REPEAT_COUNT = 10


def write_input(case, size, path):
    """Write the example slide, tiled, for an enlargement; otherwise the example photo, resized and with noise."""
    import cv2
    import numpy as np

    width, height = size
    if "×2" in case:
        slide = cv2.resize(cv2.imread(str(EXAMPLES_DIRECTORY / "slide.png")), (960, 540), interpolation=cv2.INTER_AREA)
        slide = np.roll(slide, -SCREENSHOT_OFFSET, (0, 1))
        image = np.pad(slide, ((0, height), (0, width), (0, 0)), "wrap")[:height, :width]
    else:
        image = cv2.resize(cv2.imread(str(EXAMPLES_DIRECTORY / "photo.jpg")), size, interpolation=cv2.INTER_CUBIC)
        image = cv2.add(image, np.random.default_rng(0).integers(0, 5, image.shape, np.uint8))
    cv2.imwrite(path, image)


def create_workloads(case, image, unwarper, device):
    """Return the function to time for scunwarp, and OpenCV's counterpart, which is given the matrix."""
    import cv2
    import numpy as np
    import torch

    from scunwarp import Homography, WarpModule

    source_size = np.array(image.shape[1::-1])
    size = tuple((2 * source_size).tolist()) if "×2" in case else (1920, 1080)
    matrix = Homography.from_corners(source_size * RELATIVE_CORNERS, size).matrix
    warp_with_opencv = partial(cv2.warpPerspective, image, matrix, size, flags=cv2.INTER_CUBIC)
    resize_with_opencv = partial(cv2.resize, image, size, interpolation=cv2.INTER_CUBIC)
    method = case.split()[0]
    if method == "upscale":
        return partial(unwarper.upscale, image, 2), resize_with_opencv
    if method == "downsample":
        return partial(unwarper.upscale, image, size=size), partial(resize_with_opencv, interpolation=cv2.INTER_AREA)
    if method == "warp":
        return partial(unwarper.warp, image, matrix, size), warp_with_opencv
    if method == "unwarp":
        return partial(unwarper.unwarp, image, size=size if "1080p" in case else None), warp_with_opencv
    if method == "estimate":
        return partial(unwarper.estimator.estimate, image), None
    if method == "remap":
        x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) / 2 - 0.25 for length in size))
        y += 0.02 * image.shape[0] * np.sin(3 * x / image.shape[1])
        return partial(unwarper.remap, image, x, y), partial(cv2.remap, image, x, y, cv2.INTER_CUBIC)

    pixels = torch.from_numpy(image).permute(2, 0, 1)[None] / 255
    if method == "ONNX":
        import onnxruntime

        from scunwarp.export.upscale import export_upscale

        session = onnxruntime.InferenceSession(export_upscale(WarpModule().network).SerializeToString())
        return partial(session.run, None, {"image": pixels.numpy(), "size": np.array(size)}), resize_with_opencv

    images = pixels.repeat(BATCH_SIZE, 1, 1, 1).to(device).requires_grad_()
    shifts = [Homography([[1, 0, index / BATCH_SIZE], [0, 1, 0]]) for index in range(BATCH_SIZE)]
    matrices = torch.tensor(np.array([shift @ matrix for shift in shifts]), requires_grad=True)
    if method == "WarpModule":
        module = WarpModule().to(device)
        return lambda: torch.autograd.grad(module(images, matrices, size).sum(), (images, matrices))[0].cpu(), None
    return lambda: unwarper.warp(images, matrices, size).cpu(), lambda: [warp_with_opencv() for _ in shifts]


def measure_seconds(workload):
    """Return the minimum time of as many runs as TIME_BUDGET_SECONDS allows."""
    durations = []
    while sum(durations) < TIME_BUDGET_SECONDS and len(durations) < MAX_REPEAT_COUNT:
        durations.append(timeit.timeit(workload, number=1))
    return min(durations)


def measure_case(case, path, device, exact):
    """Print the seconds for scunwarp and, if it has a counterpart, for OpenCV."""
    import cv2

    from scunwarp import Unwarper
    from scunwarp._runtime.devices import resolve_device

    image, unwarper = cv2.imread(path, cv2.IMREAD_COLOR_RGB), Unwarper(device=device, exact=exact)
    workloads = create_workloads(case, image, unwarper, resolve_device(device))
    unwarper.upscale(image[:40, :40], 2)  # loads the weights
    print(*(measure_seconds(workload) for workload in workloads if workload))


def resize_file(input_path, output_path):
    """OpenCV's counterpart of the command, without detection: write an image of the size of `output_path`."""
    import cv2
    from PIL import Image

    size = Image.open(output_path).size
    cv2.imwrite(output_path, cv2.resize(cv2.imread(input_path), size, interpolation=cv2.INTER_CUBIC))


def run_python(*arguments):
    """Run a Python process. Return its standard output, its seconds, and its peak memory in MB."""
    start = timeit.default_timer()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"python {arguments} failed with wait status {status}.")
    return output, timeit.default_timer() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def run_in_subprocess(function, *arguments):
    """Call a function of this module through `run_python`."""
    setup = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import speed"
    return run_python("-c", f"{setup}; speed.{function.__name__}{arguments!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--exact", action="store_true", help="run the methods in float32")
    parser.add_argument("--only", default="", help="run the cases whose name contains this text")
    options = parser.parse_args()
    print("| case | input | scunwarp, s | OpenCV, s | peak MB |\n|---|---|---|---|---|")
    for case, size_name in (row for row in CASES if options.only in " ".join(row)):
        with tempfile.TemporaryDirectory() as directory:
            input_path, output_path = f"{directory}/in.{'png' if '×2' in case else 'jpg'}", f"{directory}/out.png"
            run_in_subprocess(write_input, case, SIZES[size_name], input_path)
            if case.startswith("command"):
                command = "unwarp", input_path, "-o", output_path, "--device", options.device
                _, seconds, peak_megabytes = run_python("-m", "scunwarp", *command)
                opencv_seconds = [run_in_subprocess(resize_file, input_path, output_path)[1]]
            else:
                output, _, peak_megabytes = run_in_subprocess(
                    measure_case, case, input_path, options.device, options.exact
                )
                seconds, *opencv_seconds = map(float, output.split())
        opencv_cell = "".join(f"{value:.2g}" for value in opencv_seconds)
        print(f"| {case} | {size_name} | {seconds:.3g} | {opencv_cell} | {peak_megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
