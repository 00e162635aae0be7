"""A study: a folder that holds `study.toml` and what has been computed from it."""

from ivcore.study.folder import Study

__all__ = ["Study"]
