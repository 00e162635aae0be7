import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ivcore import Study, UserError, read_results, record
from ivcore.cli.tables import write_table
from ivcore.runs.tables import read_table


def test_numbers_keep_every_digit_and_names_lose_their_padding(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("\ufeffa , b\n0.30000000000000004, 2\n", encoding="utf-8")
    assert read_table(path).to_dict("list") == {"a": [0.1 + 0.2], "b": [2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n\xff,1\n", "UTF-8"),
        (b"a,a\n1,2\n", "two columns are named 'a'"),
        (b"a,b\n1,2,3\n4,5,6\n", "line 2"),
        (b"a,b\n1,2\n1,2\n4,5,6\n", "line 4"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    path = tmp_path / "points.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=rf"points\.csv: .*{message}"):
        read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        "Rate ;BIO mass\r\n0,5;1,0E-03\r\n;\r\n\r\n2;1250,5\r\n",
        "Runs of rate, by hand,\n\nrate,bio_mass,\n0.5,1.0D-03,\n2,1250.5,\n",
        "# rate bio_mass\n  0.5\t0.1-002\n# restarted\n  2  1250.5  \n",
        'rate,bio_mass\n"0,5","0,001"\nrate,bio_mass\n2,"1250,5"\n',
        "```csv\nrate,bio_mass\n0.5,0.001\n2,1250.5\n```",
        "case,rate,bio_mass,rate (old)\nlow,0.5,0.001,1\nmean,2,1250.5,1\n",
        "kind,rate,bio_mass\ntotal,0.5,0.001\ntotal,2,1250.5\n",
        "rate  bio_mass\n----  --------\n0.5  0.001\n2  1250.5\n==============",
        "| rate | bio_mass |\n|:---|---:|\n| 0.5 | 0.001 |\n| 2 | 1250.5 |\n",
        "note\trate\tbio mass\nfirst, slow\t.5\t1e-3\n\t+2\t1250.5",
    ],
)
def test_layouts_give_the_same_numbers(tmp_path, text):
    (path := tmp_path / "t.txt").write_bytes(text.encode())
    names = ["rate", "bio_mass"]
    assert read_table(path, names)[names].to_numpy().tolist() == [[0.5, 0.001], [2, 1250.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,2\n"1,234",2\n', "line 3: a is '1,234'"),
        ("a;b\n1,5;1.234\n", "line 2: b is '1.234'"),
        ("a b c\n1 2 3\n1 3\n", "line 3 has fewer"),
        ("a,b,c\n1,2.25,3\n1,2.2", "line 3 is cut short"),
        ("a,b\nm,kg\n1,2\n", "line 2: a is 'm'.*units"),
        ("a,B (kg)\n1,2\n", r"'B \(kg\)' looks like b"),
        ("a,b [kg]\n1,2\n", r"'b\[kg\]' looks like b"),
        ("case,a,b\nwet,1,2\ndry,3,4\nTotal,4,6\n", "line 4: case is 'Total'"),
        ("a,b\n1,2\n1_0,2\n", "line 3: a is '1_0'"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, message):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_table(path, ["a", "b"])


def test_every_float_survives_the_round_trip(tmp_path):
    values = np.random.default_rng(0).integers(1, 0x7FE << 52, 5000).view(float)
    (path := tmp_path / "t.csv").write_text("\n".join(["a", *map(repr, values.tolist())]))
    np.testing.assert_array_equal(read_table(path, ["a"])["a"], values)


def test_one_runs_results_come_from_any_kind_of_file(tmp_path):
    expected = xr.DataArray([1.5, 2.5], coords={"day": [10, 20]})
    (tmp_path / "long.txt").write_text("day FLUX\n10 1.5\n20 2.5\n")
    (tmp_path / "wide.csv").write_text("flux[day=20],flux[day=10]\n2.5,1.5\n")
    (tmp_path / "rows.json").write_text('[{"day": 10, "flux": 1.5}, {"day": 20, "flux": 2.5}]')
    expected.to_dataset(name="flux").to_netcdf(tmp_path / "out.nc")
    with record(tmp_path / "recorded", {}) as run:
        run.add("flux", 2.5, day=20)
        run.add("flux", np.float32(1.5), day=np.int64(10))
        with pytest.raises(UserError, match="already added"):
            run.add("flux", 0.0, day=10)
    for path in tmp_path.iterdir():
        found = read_results(path, ["flux", "other"])
        assert list(found) == ["flux"]
        xr.testing.assert_equal(found["flux"], expected)
    with pytest.raises(UserError, match="something other than recorded runs"), record(tmp_path / "wide.csv", {}):
        pass


def test_recorded_arrays_are_copied_as_they_were(tmp_path):
    state = np.zeros(2)
    with record(tmp_path / "recorded") as run:
        for step in (0.5, 1.5):
            state += step
            run.add("profile", state, time=step)
        run.add("last", state)
    found = read_results(tmp_path / "recorded", ["profile", "last"])
    assert found["profile"].sel(time=0.5).values.tolist() == [0.5, 0.5]
    assert found["last"].tolist() == [2, 2]


def test_a_footer_is_not_taken_for_a_step_of_a_series(tmp_path):
    (path := tmp_path / "out.csv").write_text("day,flux\n1,0.5\n2,0.25\nTotal,0.75\n")
    with pytest.raises(UserError, match="line 4: day is 'Total'"):
        read_results(path, ["flux"])


def test_a_series_is_labelled_by_its_time_wherever_that_column_stands(tmp_path):
    (path := tmp_path / "out.csv").write_text("flux,year,day\n0.5,2001,1\n0.25,2001,2\n0.125,2001,3\n")
    assert read_results(path, ["flux"])["flux"].sel(day=2) == 0.25


@pytest.mark.parametrize("label", ["Total", "Average"])
def test_a_row_that_sums_up_the_runs_is_not_imported_as_one(tmp_path, label):
    (path := tmp_path / "runs.csv").write_text(f"run,x,y\n1,0.5,1\n2,0.25,4\n\n{label},0.375,2.5\n")
    with pytest.raises(UserError, match=f"runs.csv: line 5: run is '{label}'"):
        Study.from_runs(tmp_path / "study", path, inputs=["x"], outputs=["y"])


def test_an_observation_may_be_of_a_variable_named_total(tmp_path):
    (path := tmp_path / "observed.csv").write_text("element,value\npeak,1\ntotal,2\n")
    assert read_table(path, ["value"], ["element"])["element"].tolist() == ["peak", "total"]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_a_table_that_a_command_wrote_reads_back(tmp_path, suffix):
    table = pd.DataFrame({"run": [0, 1], "-a": [0.1 + 0.2, np.nan], "b[1]": [1e-300, 2.0]})
    write_table(table, path := tmp_path / f"points{suffix}")
    np.testing.assert_array_equal(read_table(path, list(table))[list(table)], table)


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1}', "list of rows"), ("[]", "no rows"), ('[{"a": [1]}]', "row 1")]
)
def test_json_that_is_no_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "points.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_table(path, ["a"])
