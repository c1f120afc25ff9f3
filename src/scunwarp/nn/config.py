"""The configuration that builds every STEN, and its presets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

# Continuous properties of a degradation. Each is 0 when absent and about 1 when strong.
DEGRADATION_PARAMETERS = ("blur", "sharpening", "noise", "compression", "moire")


@dataclass(frozen=True)
class STENConfig:
    """The architecture of a STEN. A checkpoint stores its own."""

    encoder: Literal["residual", "rdn", "rrdb"] = "residual"
    channels: int = 48
    blocks: int = 5
    experts: int = 3  # kernel sets that the hint mixes in each convolution of the residual encoder

    hinted: bool = True  # condition the encoder on an estimate of the image's degradation
    degradation_types: tuple[str, ...] = (
        "bicubic", "box", "bilinear", "lanczos", "nearest", "camera", "native", "aliased"
    )  # fmt: skip
    degradation_priors: tuple[float, ...] = (0.38, 0.05, 0.035, 0.04, 0.065, 0.28, 0.095, 0.055)
    degradation_blocks: int = 2  # residual blocks of the degradation estimator
    learned_confidence: bool = True  # predict, for each pixel, how far to blend the output towards bicubic

    structure: bool = True
    structure_channels: int = 16
    stripe_long: int = 16
    stripe_short: int = 2

    basis: Literal["bspline", "fourier"] = "bspline"
    splines: int = 8  # per axis; the texture has splines² channels

    fusion: bool = True
    fusion_window: int = 8

    decoder_channels: int = 64
    decoder_layers: int = 2

    # The values that apply to a stored checkpoint whose config lacks these fields.
    IMPLICIT_FIELDS: ClassVar[dict[str, Any]] = {
        "degradation_types": ("bicubic", "box", "bilinear", "lanczos", "nearest", "camera"),
        "degradation_priors": (0.455, 0.065, 0.045, 0.05, 0.025, 0.36),
        "degradation_blocks": 0,
        "learned_confidence": False,
    }

    def __post_init__(self) -> None:
        for name in ("degradation_types", "degradation_priors"):  # JSON stores tuples as lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if len(self.degradation_priors) != len(self.degradation_types) or min(self.degradation_priors) <= 0:
            raise ValueError(
                f"`degradation_priors` must hold one positive value for each of {self.degradation_types}; "
                f"got {self.degradation_priors}."
            )

    @property
    def hint_size(self) -> int:
        """The length of a hint: one probability for each degradation type, then `DEGRADATION_PARAMETERS`."""
        return len(self.degradation_types) + len(DEGRADATION_PARAMETERS)


PAPER_RDN = STENConfig(
    encoder="rdn",
    channels=64,
    blocks=16,
    hinted=False,
    learned_confidence=False,
    structure_channels=64,
    stripe_long=32,
    stripe_short=8,
    splines=16,
    fusion_window=32,
    decoder_channels=256,
    decoder_layers=4,
)
PAPER_RRDB = replace(PAPER_RDN, encoder="rrdb", blocks=23)

PRESETS = {
    "default": STENConfig(),
    "paper-rdn": PAPER_RDN,
    "paper-rrdb": PAPER_RRDB,
    "no-structure": STENConfig(structure=False),
    "no-fusion": STENConfig(fusion=False),
    "neither": STENConfig(structure=False, fusion=False),
    "fourier": STENConfig(basis="fourier"),
}
