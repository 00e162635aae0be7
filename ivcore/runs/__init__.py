"""Designs, execution, and the store of runs."""
