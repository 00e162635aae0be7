"""What all plugins share."""

from typing import ClassVar

from ivcore.schema.base import Model


class Plugin(Model):
    """A plugin's fields are its options in `study.toml`; a docstring under a field is its help."""

    name: ClassVar[str]
    """What a study writes after `plugin =`."""
    kind: ClassVar[str]
    """Set by the interface: simulator, backend or reducer."""
