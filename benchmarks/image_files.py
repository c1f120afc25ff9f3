"""Time JPEG decoding and PNG encoding beside Pillow and OpenCV, in CPU seconds.

python -m benchmarks.image_files [PHOTO]
"""

import argparse
import io
import math
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scunwarp.images import encode_image, load

REPEAT_COUNT = 3


def measure_cpu_seconds(function):
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        result = function()
        durations.append(time.process_time() - start)
    return min(durations), result


def tile_to_megapixels(photo, megapixels):
    """Repeat or crop `photo`. Resizing would smooth it, which makes it cheaper to compress."""
    height = round(math.sqrt(megapixels * 1e6 * 3 / 4))
    width = height * 4 // 3
    repeats = (math.ceil(height / photo.shape[0]), math.ceil(width / photo.shape[1]), 1)
    return np.ascontiguousarray(np.tile(photo, repeats)[:height, :width])


def encode_with_pillow(array, format_name, **options):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, format_name, **options)
    return stream.getvalue()


def time_decoding(array):
    data = encode_with_pillow(array, "JPEG", quality=92)
    decoders = (
        lambda: load(data),
        lambda: np.asarray(Image.open(io.BytesIO(data))),
        lambda: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB),
    )
    return [f"{measure_cpu_seconds(decode)[0]:.2f} s" for decode in decoders]


def time_encoding(array):
    encoders = (
        lambda: encode_image(load(array), ".png"),
        lambda: encode_with_pillow(array, "PNG"),
        lambda: cv2.imencode(".png", array)[1],
    )
    return [f"{seconds:.2f} s, {len(data) / 1e6:.1f} MB" for seconds, data in map(measure_cpu_seconds, encoders)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, default=Path(__file__).parents[1] / "examples" / "photo.jpg")
    photo = load(parser.parse_args().photo).to_rgb8()
    print("| task | scunwarp | Pillow | OpenCV |\n|---|---|---|---|")
    for task, measure, sizes in (("decode a JPEG", time_decoding, (12, 48)), ("encode a PNG", time_encoding, (5, 20))):
        for megapixels in sizes:
            print(f"| {task}, {megapixels} MP | {' | '.join(measure(tile_to_megapixels(photo, megapixels)))} |")


if __name__ == "__main__":
    main()
