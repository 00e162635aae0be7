"""Wall seconds of every command and its Python twin, on a small study and on three that are ten times larger.

python tests/benchmarks/commands.py [SIZE | COMMAND | shell | python]... [--cpu] [--keep FOLDER]

`--cpu` gives CPU seconds instead, for a busy machine. The Python twins share one process that has loaded its
libraries, so what a command takes beyond its twin is start-up. `plugins` also times `--help`.
"""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ivcore import Study
from ivcore.report.page import Report
from ivcore.study.trial import try_study


@dataclass(frozen=True)
class Size:
    runs: int = 100
    inputs: int = 3
    elements: int = 30

    @property
    def late(self):
        """The element of the output that lies two thirds of the way through."""
        return f"store[{self.elements * 2 // 3}]"


SIZES = {"small": Size(), "runs": Size(runs=1000), "inputs": Size(inputs=30), "elements": Size(elements=300)}
POINTS = 1000
PLAIN_TYPER = "import typer; app = typer.Typer(rich_markup_mode=None); app.command()(lambda: None); app()"

MODEL = '''"""A store that a pulse fills and a leak drains. Every third input acts on one trait, less and less."""

import numpy as np


def simulate(**inputs):
    x = np.array(list(inputs.values()))
    height, timing, leak = (np.average(x[k::3], weights=0.6 ** np.arange(len(x[k::3]))) for k in range(3))
    days = np.linspace(0, 6, {elements} + 1)[1:]
    inflow = (0.5 + {tilt} * height) * (0.2 + np.exp(-((days - 1.5 - 2 * timing) ** 2) / 2))
    kept = np.exp(-(0.1 + 0.5 * leak) * days)
    store = kept * (1 + np.cumsum(inflow / kept) * days[0])
    return dict(inflow=inflow, outflow=(0.1 + 0.5 * leak) * store, store=store)
'''
STUDY = """seed = 1
simulator = {{ plugin = "python", function = "model.py:simulate" }}
intermediates = {{ inflow = {{ {days} }}, outflow = {{ {days} }} }}
outputs = {{ store = {{ {days} }} }}
observations = [{{ element = "{late}", value = 1.8, sd = 0.1 }}]

[inputs]
{inputs}
"""


@dataclass(frozen=True)
class Step:
    line: str
    twin: Callable[[Study, Size], object] | None
    needs: tuple[str, ...] = ("run", "fit")
    is_kept: bool = False
    """Whether a second time has nothing left to compute."""


def _compare(study, _):
    return study.compare(Study.open("../other")).table


def _probability(study, size):
    return study.probability(f"{size.late} > 2").table, study.outcomes([size.late]).table


def _init(_, size):
    return Study.from_runs("new", "../runs.nc", inputs=_inputs(size), outputs=["store"])


STEPS = {
    "plugins": Step("", None, ()),
    "init": Step("new --table ../runs.nc --inputs {inputs} --outputs store", _init, ()),
    "check": Step("study", lambda study, _: try_study(study, study.simulator), ()),
    "design": Step("spare -n {runs}", lambda _, size: Study.open("spare").design(size.runs), ()),
    "import": Step("empty ../runs.nc", lambda *_: Study.open("empty").import_runs("../runs.nc"), ()),
    "run": Step("study -n {runs}", lambda study, size: study.run(size.runs), (), is_kept=True),
    "fit": Step("study", lambda study, _: study.fit(), ("run",), is_kept=True),
    "status": Step("study", lambda study, _: study.status()),
    "predict": Step("study ../points.csv", lambda study, _: study.predict(pd.read_csv("../points.csv")).table),
    "validate": Step("study", lambda study, _: study.validate().table, is_kept=True),
    "sensitivity": Step("study", lambda study, _: study.sensitivity().table, is_kept=True),
    "processes": Step("study", lambda study, _: study.processes().table, is_kept=True),
    "compare": Step("study ../other", _compare),
    "discrepancy": Step("study", lambda study, _: study.discrepancy().table, is_kept=True),
    "probability": Step("study --event '{late} > 2'", _probability, is_kept=True),
    "export": Step("study --language c", lambda study, _: study.export("c").source),
    "suggest": Step("study -n 10", lambda study, _: study.suggest(10).table),
    "match": Step("study", lambda study, _: str(study.match()), is_kept=True),
    "report": Step("study", lambda study, _: Report.of(study).html(), is_kept=True),
}


def _inputs(size):
    return [f"x{k}" for k in range(size.inputs)]


def write_study(folder, size, tilt=1.0):
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(MODEL.format(elements=size.elements, tilt=tilt))
    inputs = "\n".join(f"{name} = {{ range = [0, 1] }}" for name in _inputs(size))
    days = "coords = { day = { start = 1, step = 1 } }"
    (folder / "study.toml").write_text(STUDY.format(days=days, inputs=inputs, late=size.late))
    return folder


def prepare(folder, size):
    """What the commands read: points, a file of runs, and a fitted study of a slightly different simulator."""
    other = Study.open(write_study(folder / "other", size, tilt=1.2))
    other.run(size.runs, workers=0)
    other.fit()
    other.runs.drop_vars("run").to_netcdf(folder / "runs.nc")
    points = np.random.default_rng(0).random((POINTS, size.inputs))
    pd.DataFrame(points, columns=_inputs(size)).to_csv(folder / "points.csv", index=False)


def in_shell(name, size):
    line = STEPS[name].line.format(runs=size.runs, late=size.late, inputs=",".join(_inputs(size)))
    done = subprocess.run([sys.executable, "-m", "ivcore", name, *shlex.split(line)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"ivcore {name} {line} failed:\n{done.stderr}")


def in_python(name, size):
    STEPS[name].twin(Study.open("study"), size)


WAYS = {"shell": in_shell, "python": in_python}


def measure(folder, size, way, names, clock):
    """Each command's cell of the table. They follow one another in one study, as a user's would."""
    for study in "study", "spare", "empty":
        write_study(folder / way / study, size)
    needed, cells = {need for name in names for need in STEPS[name].needs}, {}
    with chdir(folder / way):
        for name, step in STEPS.items():
            if name in names and (way == "shell" or step.twin):
                ticks = [clock()]
                for _ in range(1 + step.is_kept):
                    WAYS[way](name, size)
                    ticks.append(clock())
                first, *again = (f"{seconds:.2f}" for seconds in np.diff(ticks))
                cells[name] = f"{first} ({again[0]})" if again else first
            elif name in needed:
                in_python(name, size)
    return cells


def warm_up(folder, names, clock):
    """Load the libraries here, and leave bytecode and compiled kernels on the disk as any earlier use would."""
    prepare(folder, tiny := Size(runs=30, inputs=3, elements=20))
    measure(folder, tiny, "python", names, clock)
    for module in list(sys.modules.values()):
        compileall.compile_file(vars(module).get("__file__") or "", quiet=2)


def help_beside_typer(clock):
    programs = ["-m", "ivcore"], ["-c", "import typer; typer.run(lambda: None)"], ["-c", PLAIN_TYPER]
    ticks = [clock()]
    for program in programs * 10:
        subprocess.run([sys.executable, *program, "--help"], check=True, capture_output=True)
        ticks.append(clock())
    ours, usual, plain = np.median(np.diff(ticks).reshape(-1, len(programs)), axis=0)
    return f"`--help` takes {ours:.3f} s; an empty typer program takes {usual:.3f} s, or {plain:.3f} s without rich."


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--keep", type=Path)
    asked = parser.parse_args()
    if unknown := set(asked.names) - {*SIZES, *STEPS, *WAYS}:
        parser.error(f"{sorted(unknown)} should be among {[*SIZES, *STEPS, *WAYS]}")
    sizes, names, ways = ([name for name in all_ if name in asked.names] or [*all_] for all_ in (SIZES, STEPS, WAYS))
    clock = (lambda: sum(os.times()[:4])) if asked.cpu else time.perf_counter
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    cells = {}
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch, "warm"), names, clock)
        for label in sizes:
            prepare(folder := (asked.keep or Path(scratch)).absolute() / label, SIZES[label])
            for way in ways:
                cells[way, label] = measure(folder, SIZES[label], way, names, clock)
                print(way, label, cells[way, label], file=sys.stderr)

    print(f"{'CPU' if asked.cpu else 'Wall'} seconds. In brackets, the same again with nothing changed.")
    headings = ["{runs:,} runs, {inputs} inputs, {elements} elements".format(**vars(SIZES[label])) for label in sizes]
    for way in ways:
        print(f"\n| {way} | {' | '.join(headings)} |\n|{' --- |' * (1 + len(sizes))}")
        for name in cells[way, sizes[0]]:
            print(f"| `{name}` | {' | '.join(cells[way, label][name] for label in sizes)} |")
    if "plugins" in names:
        print(f"\n{help_beside_typer(clock)}")


if __name__ == "__main__":
    main()
