"""Settings that keep the tests repeatable and off the network."""

import os

from hypothesis import HealthCheck, settings

os.environ["HF_HUB_OFFLINE"] = "1"  # the Hub's tests undo this for their own loopback server
os.environ["OMP_NUM_THREADS"] = "1"  # here and in the commands that tests start, so that both round alike

settings.register_profile(
    "scunwarp", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("scunwarp")
