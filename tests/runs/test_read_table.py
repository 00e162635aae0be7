import pytest

from ivcore import UserError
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
