"""The commented `study.toml` that a new study starts from."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from ivcore.plugin.discovery import find
from ivcore.plugin.options import describe_options, headline, toml_key, toml_value
from ivcore.plugin.simulator import Simulator
from ivcore.schema.base import Model
from ivcore.schema.errors import UserError, one_line
from ivcore.schema.specification import Declaration

STUDY_FILE = "study.toml"
_ADVICE = {
    "inputs": 'Each input has a range, or a value that fixes it. Also: scale = "log", integer = true, unit.',
    "intermediates": "What internal processes do during a run. Keys: keep, transform, aggregate, reduce, unit.",
    "outputs": "What you finally care about. It takes the same keys as an intermediate.",
}
_EXAMPLES = {"inputs": "rate = { range = [0.1, 2.0] }", "intermediates": "uptake = {}", "outputs": "biomass = {}"}
_SHOWN = {"range", "scale", "integer", "value", "transform", "keep"}
_SEED = "seed = 1  # designs, the seeds of runs and every fit follow from it"


def write_study_file(folder: Path, simulator: str, model: Path | None = None) -> Path:
    """Write the simulator's study of `model`, its example, or a file made from its declaration. It never overwrites."""
    plugin = find(Simulator, simulator, "simulator")
    refuse_existing(path := folder / STUDY_FILE)
    if model is None:
        write_new(path, plugin.example() or "\n".join(_lines(plugin)) + "\n", plugin.example_files())
    elif not hasattr(plugin, "study_for"):
        raise UserError(f"The simulator {simulator} takes no model file. Leave out --model, and edit {STUDY_FILE}.")
    elif not model.is_file():
        raise UserError(f"There is no file {model}. Check the path.")
    else:
        write_new(path, plugin.study_for(model, folder), {})
    return path


def refuse_existing(*paths: Path) -> None:
    for path in filter(Path.exists, paths):
        raise UserError(f"{path} already exists. Work on that study, or name another folder.")


def write_new(path: Path, text: str, beside: Mapping[str, str]) -> None:
    """Create `path`, and those of the files `beside` it that are missing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for name, content in beside.items():
            if not (path.parent / name).exists():
                (path.parent / name).write_text(content, encoding="utf-8")
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"Cannot create {path} ({error.strerror}). Name another folder.") from None


def text_for_runs(declared: Declaration) -> str:
    """The study file of runs that already exist."""
    about = _comment("A study of imported runs. The ranges are those that the runs span.")
    sections = [line for section in _ADVICE for line in _section(section, getattr(declared, section))]
    return "\n".join([*about, _SEED, *sections, ""])


def _lines(simulator: type[Simulator]) -> Iterator[str]:
    options = describe_options(simulator)
    yield from _comment(headline(simulator))
    yield _SEED
    yield f"\n[simulator]\nplugin = {toml_value(simulator.name)}"
    for option in options:
        yield from _comment(f"{'Required. ' * (option.need == 'required')}{option.help}")
        yield f"# {option.name} = {option.default or '...'}"
    can_declare = all(option.need == "optional" for option in options)
    declared = simulator().declare() if can_declare else Declaration()
    for section in _ADVICE:
        yield from _section(section, getattr(declared, section))


def _section(section: str, entries: Mapping[str, Model]) -> Iterator[str]:
    yield ""
    yield from _comment(_ADVICE[section])
    yield f"[{section}]"
    if not entries:
        yield f"# {_EXAMPLES[section]}"
    for name, entry in entries.items():
        keys = entry.model_dump(mode="json", exclude_defaults=True)
        about = "; ".join(keys[key] for key in ("description", "unit") if key in keys)
        shown = {key: value for key, value in keys.items() if key in _SHOWN}
        yield f"{toml_key(name)} = {toml_value(shown)}" + (f"  # {one_line(about)}" if about else "")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(one_line(text), 100)]
