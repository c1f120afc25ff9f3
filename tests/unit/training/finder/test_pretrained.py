"""The import of timm's MobileNetV3 weights, checked against explicit batch normalization on random tensors."""

import pytest
import torch
from torch.nn import functional as F

from scunwarp.errors import NetworkError
from scunwarp.nn.finder import MOBILENET_CONFIG, Finder
from scunwarp.nn.mobilenet import STAGE_SPECS
from scunwarp.training.finder.pretrained import download_backbone, load_backbone

BLOCK_NAMES = ["0.0", "1.0", "1.1", "2.0", "2.1", "2.2", "3.0", "3.1", "3.2", "3.3", "4.0", "4.1", "5.0"]


class ReferenceBackbone:
    """Runs timm's layout, and creates each of its `tensors` at random on first use."""

    def __init__(self):
        self.tensors, self.generator = {}, torch.Generator().manual_seed(0)

    def create_tensor(self, name, *shape, mean=0.0, scale=0.2):
        self.tensors[name] = mean + scale * torch.randn(shape, generator=self.generator)
        return self.tensors[name]

    def apply_conv(self, x, name, channels, kernel_size=1, stride=1, groups=1, bias=False):
        shape = channels, x.shape[1] // groups, kernel_size, kernel_size
        weight = self.create_tensor(f"{name}.weight", *shape, scale=1 / (shape[1] ** 0.5 * kernel_size))
        bias = self.create_tensor(f"{name}.bias", channels) if bias else None
        return F.conv2d(x, weight, bias, stride, kernel_size // 2, groups=groups)

    def apply_norm(self, x, name):
        means = {"running_mean": 0, "running_var": 1.5, "weight": 1.5, "bias": 0}
        return F.batch_norm(x, *(self.create_tensor(f"{name}.{key}", x.shape[1], mean=m) for key, m in means.items()))

    def run(self, x):
        x = F.hardswish(self.apply_norm(self.apply_conv(x, "conv_stem", 16, 3, 2), "bn1"))
        for name, spec in zip(BLOCK_NAMES, sum(STAGE_SPECS, ()), strict=True):
            prefix, width, hidden = f"blocks.{name}", spec.hidden_channels, x
            activate, norms = F.hardswish if spec.hard_swish else F.relu, (f"{prefix}.bn{n}" for n in (1, 2, 3))
            if name != "0.0":
                hidden = activate(self.apply_norm(self.apply_conv(x, f"{prefix}.conv_pw", width), next(norms)))
            hidden = self.apply_conv(hidden, f"{prefix}.conv_dw", width, spec.kernel_size, spec.stride, width)
            hidden = activate(self.apply_norm(hidden, next(norms)))
            if spec.squeeze_channels:
                pooled = hidden.mean((2, 3), keepdim=True)
                pooled = self.apply_conv(pooled, f"{prefix}.se.conv_reduce", spec.squeeze_channels, bias=True).relu()
                hidden = hidden * F.hardsigmoid(self.apply_conv(pooled, f"{prefix}.se.conv_expand", width, bias=True))
            hidden = self.apply_conv(hidden, f"{prefix}.conv_pw{'l' * (name != '0.0')}", spec.out_channels)
            hidden = self.apply_norm(hidden, next(norms))
            x = x + hidden if x.shape == hidden.shape else hidden
        return x


@torch.no_grad()
def test_load_backbone_preserves_the_function_up_to_a_scale():
    reference, finder = ReferenceBackbone(), Finder(MOBILENET_CONFIG)
    x = torch.randn(1, 6, 64, 64, generator=reference.generator)
    expected = reference.run(x[:, :3] * 0.6 / 0.226)
    load_backbone(finder, reference.tensors)
    actual = torch.nn.Sequential(*finder.down[:-1], finder.down[-1][0])(x)
    torch.testing.assert_close(actual / actual.std(), expected / expected.std(), atol=1e-3, rtol=0)


def test_download_backbone_names_the_remedy_without_a_network(monkeypatch):
    def fail(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(NetworkError, match="--init default"):
        download_backbone()
