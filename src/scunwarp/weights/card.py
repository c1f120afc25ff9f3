"""The model card of a saved directory."""

from scunwarp import __version__


def render_model_card() -> str:
    """Return a card that is true whichever networks the directory holds. Its author adds the licence and data."""
    return f"""\
---
library_name: scunwarp
pipeline_tag: image-to-image
tags:
- super-resolution
- screen-content
- homography
---

# Weights for scunwarp

scunwarp turns a slanted, small or blurry picture of a screen into a straight, sharp one, by the method of
STEN ([arXiv:2504.15108](https://arxiv.org/abs/2504.15108)). This directory was written by scunwarp {__version__}.

| file, where present | network |
|---|---|
| `sten.safetensors` | upsamples |
| `finder.safetensors` | finds the screen |
| `restorer.safetensors` | removes moiré, noise, blur and compression |
| `tone.safetensors` | corrects colour cast and uneven light |

In place of a missing file, `Unwarper` uses the network that is bundled with scunwarp.

```python
from scunwarp import Unwarper

Unwarper("owner/name").unwarp("photo.jpg").save("screen.png")  # this repo's id, or the path of this directory
```

Each file holds its network's config and a checksum in its safetensors metadata.

Detail that the photo did not record is inferred, so check small digits and symbols against the original.
"""
