"""The residual block and the weight initialisation that the restorer and the tone estimator share."""

from torch import Tensor, nn
from torch.nn import functional as F

NEGATIVE_SLOPE = 0.1


class ResidualBlock(nn.Module):
    """Two 3×3 convolutions and a skip connection, on N×C×H×W features."""

    receptive_radius = 2

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.conv2(F.leaky_relu_(self.conv1(features), NEGATIVE_SLOPE)).add_(features)


def initialize_weights(network: nn.Module, head: nn.Conv2d) -> None:
    """Keep activations near unit variance, and the output of `head` near zero.

    With torch's default initialisation, the units of the coarse levels die within 100 training steps.
    """
    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d) and module.bias is not None:
            fan_in = module.in_channels if module.transposed else module.weight[0].numel()
            gain = 0.01 if module is head else 0.2 if name.endswith("conv2") else 0.5 if module.transposed else 1.2
            nn.init.normal_(module.weight, std=gain / fan_in**0.5)
            nn.init.zeros_(module.bias)
