"""The paper's Table 3 at our size: each row is trained from the same seed for the same number of steps.

usage: python benchmarks/ablation.py [--steps N] [--runs DIRECTORY] [--screens DIRECTORY]
"""

from pathlib import Path

from common import create_parser, load_images, load_validation_corpus, print_header, print_row
from tables import WARPS, evaluate_warps

from scunwarp import Unwarper
from scunwarp.nn.config import PRESETS
from scunwarp.training.runs import train_sten
from scunwarp.training.trainer import Schedule

PRESET_NAMES = ("default", "no-structure", "no-fusion", "neither", "fourier")

if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--runs", type=Path, default=Path("runs/ablation"), help="finished rows here are reused")
    parser.add_argument("--screens", type=Path)
    args = parser.parse_args()
    screens = load_images(args.screens, args.corpus, "screenshots", "pages")
    print_header("dB over bicubic", *WARPS)
    for name in PRESET_NAMES:
        train_sten(
            args.runs / name,
            Schedule(steps=args.steps),
            corpus=load_validation_corpus(args.corpus).path,
            config=PRESETS[name],
        )
        scores = (evaluate_warps(Unwarper(args.runs / name), screens, scale_range) for scale_range in WARPS.values())
        print_row(name, *(learned - bicubic for bicubic, learned in scores))
