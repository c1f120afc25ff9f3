"""Process-level support: devices, paths, atomic writes, size limits, optional dependencies and the environment."""
