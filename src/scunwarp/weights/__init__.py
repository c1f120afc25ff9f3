"""Checkpoints: bundled, local, or on the Hugging Face Hub. This directory also holds the bundled ones."""

from scunwarp.weights.checkpoint import read_checkpoint, write_checkpoint
from scunwarp.weights.networks import load_network, save_network, save_pretrained
from scunwarp.weights.resolution import ModelSource

__all__ = ["ModelSource", "load_network", "read_checkpoint", "save_network", "save_pretrained", "write_checkpoint"]
