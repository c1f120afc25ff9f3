"""Vanishing-point estimation for photos that show no screen border."""
