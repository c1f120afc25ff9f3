"""The ONNX model of `Unwarper.upscale`: one graph encodes the image, and a loop decodes the output in chunks."""

import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn
from torch.nn import functional as F

from scunwarp.export.conversion import convert_module, get_size_tensor
from scunwarp.nn.shape import STENCIL, compute_pixel_shape
from scunwarp.nn.sten import STEN, Features
from scunwarp.render.blending import compute_blend_weight
from scunwarp.render.degradation import extract_tiles, select_detailed_tiles
from scunwarp.render.interpolation import interpolate_bicubic

CHUNK_SIZE = 16384  # output pixels per iteration; decoding all at once would take 4 kB per pixel
EXAMPLE_IMAGE_SHAPE = 1, 3, 40, 56
IMAGE_AXES = {2: "height", 3: "width"}
FEATURE_AXES = {1: "feature_height", 2: "feature_width"}

# Joins the two exported graphs, whose nodes are inserted before the loop and into its body.
TEMPLATE = f"""
upscale (float[1, 3, height, width] image, int64[2] size) => (float[1, 3, output_height, output_width] output) {{
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    chunk_size = Constant <value_ints = [{CHUNK_SIZE}]> ()
    pixel_list_shape = Constant <value_ints = [-1, 3]> ()
    batch_and_channels = Constant <value_ints = [1, 3]> ()
    reversed_axes = Constant <value_ints = [1, 0]> ()

    pixel_count = ReduceProd (size)
    last_pixel = Sub (pixel_count, one)
    last_chunk = Div (last_pixel, chunk_size)
    chunk_counts = Add (last_chunk, one)
    chunk_count = Squeeze (chunk_counts)
    chunks = Loop (chunk_count, "") <body = decode (int64 chunk_index, bool condition) => (
        bool next_condition, float[{CHUNK_SIZE}, 3] colors
    ) {{
        next_condition = Identity (condition)
    }}>
    padded_pixels = Reshape (chunks, pixel_list_shape)
    pixels = Slice (padded_pixels, zero, pixel_count)
    planes = Transpose (pixels)
    height_and_width = Gather (size, reversed_axes)
    output_shape = Concat <axis = 0> (batch_and_channels, height_and_width)
    output = Reshape (planes, output_shape)
}}
"""


class _Encoder(nn.Module):
    """Maps a 1×3×H×W image to the tables of its `Features`."""

    def __init__(self, network: STEN) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        grid = self.network.grid
        height, width = image.shape[2:]
        padding = 0, (width + grid - 1) // grid * grid - width, 0, (height + grid - 1) // grid * grid - height
        hint = self.network.estimate_degradation(select_detailed_tiles(extract_tiles(image)))
        features = self.network.encode(F.pad(image, padding, "replicate"), hint)
        column_count, row_count = get_size_tensor(image).clamp(min=2).unbind()  # a point has 2×2 neighbors
        return tuple(table[:, :row_count, :column_count] for table in features)


class _ChunkDecoder(nn.Module):
    """Computes CHUNK_SIZE×3 output pixels in row-major order. `tables` are the results of `_Encoder`."""

    def __init__(self, network: STEN) -> None:
        super().__init__()
        self.network = network

    def forward(self, chunk_index: Tensor, image: Tensor, size: Tensor, *tables: Tensor) -> Tensor:
        indices = (chunk_index * CHUNK_SIZE + torch.arange(CHUNK_SIZE)).minimum(size[0] * size[1] - 1)
        rows = indices.div(size[0], rounding_mode="trunc")
        stretch = get_size_tensor(image).double() / size.double()
        points = ((torch.stack([indices - rows * size[0], rows], 1).double() + 0.5) * stretch - 0.5).float()
        stretch = stretch.float()
        shape = compute_pixel_shape(torch.tensor(STENCIL) * stretch)
        upsampled = self.network(Features(*tables), points[None], shape[None, None])[0]
        bicubic = interpolate_bicubic(image, points.T[:, None, None])[0, 0]
        blend_weight = compute_blend_weight((stretch[0] * stretch[1]).sqrt(), stretch.max())
        return bicubic.lerp(upsampled, blend_weight).clamp(0, 1)


def export_upscale(network: STEN) -> onnx.ModelProto:
    """Return a model that maps `image`, 1×3×H×W in 0..1, and an int64 (width, height) `size` to `output`."""
    image, encoder = torch.zeros(EXAMPLE_IMAGE_SHAPE), _Encoder(network)
    encoder_model = convert_module(
        encoder, {"image": (image, IMAGE_AXES)}, dict.fromkeys(Features._fields, FEATURE_AXES)
    )
    with torch.no_grad():
        tables = [table if table.is_floating_point() else table.int() for table in encoder(image)]
    decoder_inputs = {
        "chunk_index": (torch.tensor(0), {}),
        "image": (image, IMAGE_AXES),
        "size": (torch.tensor([640, 480]), {}),
        **{name: (table, FEATURE_AXES) for name, table in zip(Features._fields, tables, strict=True)},
    }
    decoder_model = convert_module(_ChunkDecoder(network), decoder_inputs, {"colors": {}})

    graph = onnx.parser.parse_graph(TEMPLATE)
    loop = next(node for node in graph.node if node.op_type == "Loop")
    _prepend_graph(loop.attribute[0].g, decoder_model.graph, "decoder/")
    _prepend_graph(graph, encoder_model.graph, "encoder/")
    return helper.make_model(graph, opset_imports=encoder_model.opset_import, ir_version=encoder_model.ir_version)


def _prepend_graph(target: onnx.GraphProto, part: onnx.GraphProto, prefix: str) -> None:
    """Insert the nodes of `part` before those of `target`. Its inputs and outputs connect by name."""
    part = compose.add_prefix_graph(part, prefix, rename_inputs=False, rename_outputs=False)
    for index, node in enumerate(part.node):
        target.node.insert(index, node)
    target.initializer.extend(part.initializer)
