"""Fixtures and utilities that several test modules share."""
