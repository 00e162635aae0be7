"""A figure as a small SVG, for the page."""

import io
import re
from itertools import count

from matplotlib.figure import Figure

from ivcore.report.style import save

# Text in an SVG is escaped, so no name of a user's can match these.
_PATH = re.compile(r'(<path [^>]*?\bd=")([^"]*)')
_AT = ' x="[^"]*" y="[^"]*"'
_MARKS = re.compile(rf'<use (xlink:href="#\w+"){_AT}( style="[^"]*")/>(?:<use \1{_AT}\2/>){{4,}}')
_PLACE = re.compile(r' x="([^"]*)" y="([^"]*)"')
_BEYOND_TENTHS, _BEYOND_HUNDREDTHS = re.compile(r"(?<=\.\d)\d+"), re.compile(r"(?<=\.\d\d)\d+")


def compact(figure: Figure) -> str:
    """Without digits that no screen can show, and with each cloud of marks as one list of points."""
    save(figure, drawn := io.BytesIO(), "svg")
    text = re.sub(r">\s+<", "><", drawn.getvalue().decode())
    text = re.sub(r'<g id="\w+"', "<g", text)
    text = _PATH.sub(lambda path: path[1] + " ".join(_BEYOND_HUNDREDTHS.sub("", path[2]).split()), text)
    numbers = count()

    def cloud(marks: re.Match[str]) -> str:
        name, points = f"cloud{next(numbers)}", " ".join(map(",".join, _PLACE.findall(marks[0])))
        return (
            f'<marker id="{name}" markerUnits="userSpaceOnUse" overflow="visible"><use {marks[1]}{marks[2]}/></marker>'
            f'<polyline style="fill: none; marker: url(#{name})" points="{_BEYOND_TENTHS.sub("", points)}"/>'
        )

    return _MARKS.sub(cloud, text)
