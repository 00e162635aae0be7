"""The one way in: what to analyse, and by which method."""

from typing import TYPE_CHECKING, Literal, get_args, overload

from ivcore.analysis.cautions import cautions
from ivcore.analysis.featured import elements_at, featured
from ivcore.analysis.sensitivity import others
from ivcore.analysis.sensitivity.indices import Sensitivity
from ivcore.analysis.sensitivity.others import Sampled
from ivcore.analysis.sensitivity.responses import Keep, Responses
from ivcore.analysis.sensitivity.tables import Measures
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.schema.errors import UserError, listing, suggestion

if TYPE_CHECKING:
    from ivcore.analysis.validation import Validation

Method = Literal["sobol", "morris", "fast"]

_MOST_ELEMENTS = 25_000


@overload
def sensitivity(
    emulator: Emulator, elements: Elements = None, *, validation: "Validation | None" = None
) -> Sensitivity: ...
@overload
def sensitivity(
    emulator: Emulator,
    elements: Elements = None,
    *,
    method: Method = "sobol",
    region: Sampled | None = None,
    validation: "Validation | None" = None,
    keep: Keep | None = None,
) -> Sensitivity | Measures: ...
def sensitivity(
    emulator: Emulator,
    elements: Elements = None,
    *,
    method: Method = "sobol",
    region: Sampled | None = None,
    validation: "Validation | None" = None,
    keep: Keep | None = None,
) -> Sensitivity | Measures:
    """Which inputs drive each component, and `elements` too: Sobol indices, unless `method` says otherwise.

    The inputs are taken as independent, and uniform over their ranges on their own scales. In a `region` they are
    not independent, and the result has Shapley shares. A `validation` decides the result's `cautions`, and
    `keep` is how a study stores what has been computed.
    """
    if method not in get_args(Method):
        raise UserError(f"There is no method {method!r}. {suggestion(method, get_args(Method))}")
    if region is not None and method != "sobol":
        raise UserError(f"The method {method} needs the whole box of inputs. Leave out the method or the region.")
    named = elements_at(emulator, featured(emulator, elements))
    if len(named) > _MOST_ELEMENTS:
        raise UserError(f"That is {len(named):,} elements, and the limit is {_MOST_ELEMENTS:,}. Ask for fewer.")
    responses = Responses(emulator, named, emulator.space.from_unit, keep)
    said = cautions(emulator, validation=validation)
    if method != "sobol":
        table = others.morris(responses) if method == "morris" else others.fast(responses)
        said += ("The errors are sampling errors alone. The default method adds the emulator's.",)
        if method == "fast":
            said += ("FAST is biased by up to a few hundredths: an input that does nothing gets a small total.",)
        return Measures(table, said)
    if responses.unrealised:
        names = listing(responses.unrealised)
        said += (f"The errors for {names} may be too small: the backend gives no joint realisations.",)
    return Sensitivity.of(responses, said) if region is None else Measures(others.within(responses, region), said)
