"""Simulation of camera and compression degradations."""
