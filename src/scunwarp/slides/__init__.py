"""From a recording or photos of a talk to its slides: decoding, tracking, duplicate detection and fusion.

This module imports nothing, so that `video` and `ordering` can be used without loading torch.
"""
