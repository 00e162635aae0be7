"""The demo outside the checkout, installed from a wheel and from a git URL. It uses the last commit.

python tests/benchmarks/installation.py WHEEL_PYTHON [GIT_PYTHON]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
URL = f"git+{ROOT.as_uri()}"


def try_out(python, from_wheel):
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        run([python, "-m", "venv", "env"])
        pip, ivcore, source = "env/bin/pip", "env/bin/ivcore", URL
        if from_wheel:
            run([pip, "wheel", "--no-deps", URL])
            (source,) = Path(folder).glob("*.whl")
        run([pip, "install", source])
        run([ivcore, "demo"])
        assert "</html>" in Path(folder, "npzd-demo", "report.html").read_text()
        for extra, command in {
            "sbml": ["check", ROOT / "docs/examples/sbml"],
            "dask": ["run", "npzd-demo", "-n", "5", "--scheduler", "inproc://none"],
        }.items():
            refusal = run([ivcore, *command], check=False, stderr=subprocess.PIPE, text=True)
            assert refusal.returncode == 2, refusal.stderr
            assert f'pip install ".[{extra}]"' in " ".join(refusal.stderr.split()), refusal.stderr
        print(f"{python}, from {'a wheel' if from_wheel else URL}: the demo runs, and missing extras are named")


if __name__ == "__main__":
    try_out(sys.argv[1], from_wheel=True)
    try_out(sys.argv[-1], from_wheel=False)
