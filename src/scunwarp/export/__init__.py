"""Export of the networks to ONNX. It needs the `onnx` extra."""

import onnx

from scunwarp.export.restoration import export_restorer, export_tone
from scunwarp.export.upscale import export_upscale
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.sten import STEN
from scunwarp.nn.tone import ToneEstimator
from scunwarp.weights import ModelSource, load_network
from scunwarp.weights.bundle import ModelBundle


def export_models(model: ModelSource, revision: str | None) -> list[onnx.ModelProto]:
    """Return the models for enlargement, restoration and tone. A network that `model` lacks is the bundled one."""
    bundle = ModelBundle(model, revision)
    return [
        export_upscale(load_network(STEN, bundle.select(STEN.role))),
        export_restorer(load_network(Restorer, bundle.select(Restorer.role))),
        export_tone(load_network(ToneEstimator, bundle.select(ToneEstimator.role))),
    ]
