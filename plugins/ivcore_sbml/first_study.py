"""The `study.toml` that `ivcore init --model` writes."""

import json
from collections.abc import Collection, Iterator, Mapping

from ivcore import Input, Intermediate, Output
from ivcore_sbml.network import Network
from ivcore_sbml.survey import Survey


def study_text(network: Network, file_name: str) -> str:
    survey = Survey.of(network)
    lines = [
        f"title = {_quoted(network.title)}",
        "seed = 1  # designs, the seeds of runs and every fit follow from it",
        '\n[simulator]\nplugin = "sbml"',
        f"model = {_quoted(file_name)}",
        f"duration = {survey.duration:g}  # in the model's unit of time; chosen from trial runs",
        "# steps = 50",
        f"\n# The parameters with most effect, each within a factor of {survey.factor:g} of its value in the model.",
        "# The ranges are a first guess: put in what you know. An input left out keeps its value in the model.",
        "# To vary another, remove its #. init(X) is the starting value of X.",
        "[inputs]",
        *_entries(network.inputs, survey.inputs, survey.factor),
        "\n# Reaction rates over time. Those after a # responded least to the inputs above, or not at all.",
        "[intermediates]",
        *_entries(network.reactions, survey.reactions),
        "\n# Species, and parameters that rules or events change, over time.",
        "[outputs]",
        *_entries(network.outputs, survey.outputs),
    ]
    return "\n".join(lines) + "\n"


def _entries(
    entries: Mapping[str, Input | Intermediate | Output], chosen: Collection[str], factor: float = 1
) -> Iterator[str]:
    for name in [*chosen, *(name for name in entries if name not in chosen)]:
        entry = entries[name]
        key = name if name.isidentifier() and name.isascii() else _quoted(name)
        keys, notes = "{}", [_printable(entry.description)]
        if isinstance(entry, Input):
            keys = _range(entry.value or 0, factor)
            notes.insert(0, f"{entry.value:g}" if entry.value else "")
        note = "; ".join(filter(None, notes))
        yield f"{'# ' * (name not in chosen)}{key} = {keys}" + (f"  # {note}" if note else "")


def _range(value: float, factor: float) -> str:
    if not value:
        return "{ value = 0 }"
    low, high = sorted([value / factor, value * factor])
    return f"{{ range = [{low:.4g}, {high:.4g}]" + (', scale = "log" }' if value > 0 else " }")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
