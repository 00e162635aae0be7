"""Checks that a plugin keeps the promises that the core relies on. Each raises `AssertionError` saying which not."""

from ivcore.testing.backends import check_backend
from ivcore.testing.reducers import check_reducer
from ivcore.testing.simulators import check_simulator

__all__ = ["check_backend", "check_reducer", "check_simulator"]
