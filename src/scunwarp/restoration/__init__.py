"""Restoration and tone correction of rectified photos."""
