"""Shared benchmark utilities: images, PSNR and Markdown tables."""

import argparse
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image

from scunwarp.batch.inputs import collect_inputs
from scunwarp.cli.train import DEFAULT_CORPUS_PATH, build_corpus
from scunwarp.images import load
from scunwarp.training.corpus import Corpus
from scunwarp.training.finder.scenes import generate_scenes
from scunwarp.training.finder.textures import TextureGenerator


def create_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, default=DEFAULT_CORPUS_PATH, help="built if it is needed and missing")
    return parser


def load_validation_corpus(path):
    """Return the corpus's validation split, building the corpus if it is missing."""
    if not path.exists():
        build_corpus(path)
    return Corpus(path, "validation")


def load_images(directory, corpus, *kinds):
    """Return the images in `directory` if it is given, else the validation images of `kinds`."""
    if directory:
        return [load(path).to_rgb8() for path in collect_inputs([directory]).images]
    return [image for kind in kinds for image in load_validation_corpus(corpus).read_images(kind)]


def generate_photographed_scenes(corpus, seed):
    """Yield simulated scenes of validation images, 704 pixels wide, with a camera's noise and compression."""
    random, rng = Random(seed), np.random.default_rng(seed)
    for scene in generate_scenes(TextureGenerator(load_validation_corpus(corpus), random), 704):
        noisy = (scene.photo + rng.normal(0, rng.uniform(0.5, 4), scene.photo.shape)).clip(0, 255).astype(np.uint8)
        yield scene._replace(photo=cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], -1))


def compute_psnr(image, truth, mask=...):
    return float(10 * np.log10(255**2 / max(np.mean((image[mask].astype(float) - truth[mask]) ** 2), 0.065)))


def resize_image(image, size):
    return np.array(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def print_row(*cells):
    """Print one row of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
