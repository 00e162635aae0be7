import csv
import json
import sys
import time

import numpy as np
import pandas as pd
import pytest

from ivcore.cli import terminal
from ivcore.cli.tables import show_table

TABLE = pd.DataFrame(
    {
        "=name": ["=1+1", "@x", "[red]é\x1b[2J", None],
        "at": ["-5", "-a", "", "+1e3"],
        "mean": [0.1 + 0.2, -123456.7, np.nan, np.inf],
        "outside": [True, False, False, False],
    }
)


def test_text_stays_text_on_the_terminal(capsys):
    show_table(TABLE)
    assert capsys.readouterr().out.splitlines() == [
        "=name          at       mean  outside",
        "=1+1           -5        0.3  yes",
        "@x             -a    -123457  no",
        "[red]é\\x1b[2J                 no",
        "               +1e3      inf  no",
    ]


def test_a_csv_holds_every_digit_and_no_formula(tmp_path):
    show_table(TABLE, tmp_path / "table.csv")
    header, *rows = csv.reader((tmp_path / "table.csv").read_text(encoding="utf-8").splitlines())
    assert header[0] == "'=name"
    assert [row[:2] for row in rows] == [["'=1+1", "-5"], ["'@x", "'-a"], ["[red]é\x1b[2J", ""], ["", "+1e3"]]
    assert [float(row[2]) for row in rows[:2]] == [0.1 + 0.2, -123456.7]
    assert TABLE["=name"][0] == "=1+1"


def test_json_is_strict(tmp_path):
    show_table(TABLE, tmp_path / "table.json")
    rows = json.loads((tmp_path / "table.json").read_text(encoding="utf-8"))
    assert rows[0] == {"=name": "=1+1", "at": "-5", "mean": 0.1 + 0.2, "outside": True}
    assert [row["mean"] for row in rows[2:]] == [None, None]


def test_a_long_table_is_cut_short_only_on_the_terminal(tmp_path, capsys):
    show_table(pd.DataFrame({"x": range(1000)}), tmp_path / "table.csv")
    assert capsys.readouterr().out.splitlines()[-2:] == ["39", "... and 960 more rows."]
    assert len(pd.read_csv(tmp_path / "table.csv")) == 1000


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_stderr_only_when_work_lasts(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_PROGRESS", 60)
    with terminal.progress_bar("[red]Running", 7) as advance:
        advance(3)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_PROGRESS", 0.01)
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LOG_LINES", 0.01)
    shown, deadline = "", time.monotonic() + 20
    with terminal.progress_bar("[red]Running", 7) as advance:
        advance(3)
        while "3/7" not in shown.replace(" of ", "/") and time.monotonic() < deadline:
            time.sleep(0.15)
            shown += capsys.readouterr().err
    assert "[red]Running" in shown
    assert "3/7" in shown.replace(" of ", "/")
