"""The function that `stage_2` names in `study.toml`. The python plugin finds it, as it does a simulator's."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ivcore.plugin.discovery import create
from ivcore.plugin.simulator import Simulator
from ivcore.schema.base import Choice

# A call changes the working directory, which threads share.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class NamedStage:
    """The user's code is not imported until the first call."""

    caller: Simulator

    @classmethod
    def find(cls, name: str, folder: Path) -> Self:
        return cls(
            create(Simulator, Choice.parse({"plugin": "python", "function": name}), "stage_2", {"folder": folder})
        )

    def __call__(self, **arguments: Any) -> Any:
        with _one_at_a_time:
            return self.caller.run(arguments, 0)
