"""Slide extraction on simulated talks with known slides, and fusion on simulated bursts.

python -m benchmarks.slides talks     # recall and duplicates
python -m benchmarks.slides bursts    # PSNR of eight fused frames against the best single one
python -m benchmarks.slides speed     # the command, on a 1080p recording with a slide every 30 s
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scunwarp import Unwarper, extract_slides
from tests.helpers.example_images import SLIDE, compute_psnr
from tests.helpers.scenes import compress_jpeg
from tests.helpers.talks import BicubicUnwarper, Camera, identify_slide, render_slide, write_video

FRAME_RATE = 4
TALKS = {
    "tripod": {},
    "tripod, speaker": {"has_speaker": True},
    "handheld": {"shake": 1.5},
    "handheld, speaker, moiré": {"shake": 1.5, "moire": 10, "has_speaker": True},
    "screen recording": {"is_digital": True},
}
BURSTS = {
    "noise 8": {"noise": 8},
    "noise 4, moiré": {"noise": 4, "moire": 20},
    "noise 16, moiré": {"noise": 16, "moire": 20},
    "noise 4, a passing speaker": {"noise": 4, "has_speaker": True},
    "noise 2": {"noise": 2},
    "noise 2, seven of eight blurred": {"noise": 2, "blur": 1.5},
}


class Step(NamedTuple):
    image: np.ndarray | None
    seconds: float
    slide_index: int | None  # of the distinct slide that this is a state of


def make_script(seed, slide_count):
    """Return the steps of a talk, with build-ups, one-digit changes, dark slides, returns and gaps, and its slides."""
    rng, steps, slides = np.random.default_rng(seed), [], []

    def add_step(image, slide_index):
        steps.append(Step(image, float(rng.integers(6, 17)) / FRAME_RATE, slide_index))

    while len(slides) < slide_count:
        kind = rng.choice(["plain", "build-up", "digit", "dark", "return", "gap"], p=[0.3, 0.15, 0.2, 0.1, 0.15, 0.1])
        text_seed, options = int(rng.integers(2**31)), {"font_size": int(rng.integers(24, 41))}
        if kind == "gap":
            add_step(None, None)
        elif kind == "return" and len(slides) > 1:
            index = int(rng.integers(len(slides) - 1))
            add_step(slides[index], index)
        for bullet_count in (1, 2) * int(kind == "build-up"):
            add_step(render_slide(text_seed, bullet_count=bullet_count, **options), len(slides))
        for digit in rng.choice(10, 2, replace=False) if kind == "digit" else [None]:
            number = "" if digit is None else f"4{digit}2"
            slides.append(render_slide(text_seed, number=number, dark=kind == "dark", **options))
            add_step(slides[-1], len(slides) - 1)
    return steps, slides


def film_talk(steps, size, seed, frame_rate=FRAME_RATE, has_speaker=False, is_digital=False, **camera_options):
    camera, frame_index = Camera(size, seed, **camera_options), 0
    for step in steps:
        for _ in range(round(step.seconds * frame_rate)):
            seconds, frame_index = frame_index / frame_rate, frame_index + 1
            if is_digital and step.image is not None:
                yield step.image
                continue
            speaker_x = 0.5 + 0.55 * np.sin(0.45 * seconds + seed) if has_speaker else None
            yield camera.capture(step.image, seconds, speaker_x=speaker_x, exposure=1 + 0.06 * np.sin(0.7 * seconds))


def measure_talks(arguments):
    print(
        "| talk | slides | found | duplicate or wrong pages | in order | median start error (s) |\n" + "|---" * 6 + "|"
    )
    for index, (name, options) in enumerate(TALKS.items()):
        if arguments.only not in (None, index):
            continue
        seed = 100 * arguments.seed + index
        steps, slides = make_script(seed, arguments.slides)
        path = arguments.cache / f"talk-{seed}-{arguments.slides}.mp4"
        if not path.exists():
            write_video(path, film_talk(steps, (1280, 720), seed, **options), FRAME_RATE)
        step_starts = np.cumsum([0] + [step.seconds for step in steps])
        starts = {step.slide_index: start for step, start in zip(steps[::-1], step_starts[-2::-1], strict=True)}
        pages = [
            (identify_slide(slide.image, slides), slide.start_seconds)
            for slide in extract_slides(path, unwarper=BicubicUnwarper())
        ]
        found = list(dict.fromkeys(index for index, _ in pages if index is not None))
        error = np.median([abs(seconds - starts[index]) for index, seconds in pages if index is not None])
        cells = name, len(slides), len(found), len(pages) - len(found), found == sorted(found), f"{error:.2f}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if arguments.verbose:
            print(pages, [(step.slide_index, float(start)) for step, start in zip(steps, step_starts, strict=False)])


def measure_bursts(arguments):
    """Compare with the slide as the screen shows it. A single frame is unwarped by the same `Unwarper`."""
    unwarper, size = Unwarper(), (640, 360)
    print("| burst | best single frame (dB) | fused (dB) | gain (dB) |\n" + "|---" * 4 + "|")
    for index, (name, options) in enumerate(BURSTS.items()):
        if arguments.only not in (None, index):
            continue
        slide = SLIDE if index % 2 else render_slide(arguments.seed, bullet_count=6, font_size=28)
        truth = 22 + 0.85 * cv2.resize(slide, size, interpolation=cv2.INTER_AREA)
        camera = Camera((960, 540), 100 * arguments.seed + index, 1.0, options["noise"], options.get("moire", 0))
        frames = []
        for frame_index in range(8):
            speaker_x = 0.25 + 0.07 * frame_index if options.get("has_speaker") else None
            blur = options.get("blur", 0) * (frame_index != 3)
            frames.append(compress_jpeg(camera.capture(slide, 0.7 * frame_index, speaker_x=speaker_x, blur=blur), 90))
        interior = np.s_[4:-4, 4:-4]
        single = max(compute_psnr(unwarper.unwarp(frame, size=size)[interior], truth[interior]) for frame in frames)
        fused = compute_psnr(unwarper.unwarp_burst(frames, size=size)[interior], truth[interior])
        print(f"| {name} | {single:.2f} | {fused:.2f} | {fused - single:.2f} |", flush=True)


def measure_speed(arguments):
    print(
        "| camera | video (s) | Mbit/s | wall (s) | CPU (s) | times real time | peak memory (MB) |\n" + "|---" * 7 + "|"
    )
    for index, (name, shake) in enumerate({"tripod": 0.0, "handheld": 1.5}.items()):
        if arguments.only not in (None, index):
            continue
        steps = [Step(render_slide(seed), 30, seed) for seed in range(arguments.slides)]
        path, seconds = arguments.cache / f"speed-{name}-{arguments.slides}.mp4", 30 * arguments.slides
        if not path.exists():
            write_video(path, film_talk(steps, (1920, 1080), 0, 30, has_speaker=True, shake=shake), 30)
        command = [sys.executable, "-m", "scunwarp", "slides", path, "-o", path.with_suffix(".pdf"), "--overwrite"]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu, rate = sum(after[:2]) - sum(before[:2]), 8e-6 * path.stat().st_size / seconds
        cells = f"{rate:.1f} | {wall:.1f} | {cpu:.1f} | {seconds / wall:.1f} | {after.ru_maxrss // 1024}"
        print(f"| {name} | {seconds} | {cells} |", flush=True)


if __name__ == "__main__":
    suites = {"talks": measure_talks, "bursts": measure_bursts, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--slides", type=int, default=20, help="in each talk")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, help="the index of one row")
    parser.add_argument("--verbose", action="store_true", help="list the pages found and the steps of each talk")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "scunwarp-talks"), help="for videos")
    parsed = parser.parse_args()
    parsed.cache.mkdir(parents=True, exist_ok=True)
    suites[parsed.suite](parsed)
