"""Temporary environment variables, for settings that Ray accepts in no other way."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def override_environment(values: dict[str, str]) -> Iterator[None]:
    """Set the variables in `values` within the block. Changes that the block makes to others are kept."""
    previous_values = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(previous_values)
