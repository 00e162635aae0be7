"""The one way in: what to analyse, and by which method."""

from typing import TYPE_CHECKING, Literal, get_args, overload

from ivcore.analysis.cautions import cautions
from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.featured import elements_at, featured
from ivcore.analysis.outside import Outside
from ivcore.analysis.sensitivity import others
from ivcore.analysis.sensitivity.indices import Sensitivity
from ivcore.analysis.sensitivity.responses import Keep, Responses
from ivcore.analysis.sensitivity.tables import Measures
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.schema.errors import UserError, listing, suggestion
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.analysis.matching import Region
    from ivcore.analysis.validation import Validation

Method = Literal["sobol", "morris", "fast"]

_MOST_ELEMENTS = 25_000
_LEAST_SAMPLES = 200


@overload
def sensitivity(
    emulator: Emulator, elements: Elements = None, *, validation: "Validation | None" = None, keep: Keep | None = None
) -> Sensitivity: ...
@overload
def sensitivity(
    emulator: Emulator,
    elements: Elements = None,
    *,
    method: Method = "sobol",
    distribution: Given = None,
    region: "Region | None" = None,
    validation: "Validation | None" = None,
    keep: Keep | None = None,
) -> Sensitivity | Measures: ...
def sensitivity(
    emulator: Emulator,
    elements: Elements = None,
    *,
    method: Method = "sobol",
    distribution: Given = None,
    region: "Region | None" = None,
    validation: "Validation | None" = None,
    keep: Keep | None = None,
) -> Sensitivity | Measures:
    """Which inputs drive each component, and `elements` too: Sobol indices, unless `method` says otherwise.

    The inputs follow `distribution`, by default uniform over their ranges on their own scales. With correlations or
    samples, or in a `region`, they are not independent, and the result has Shapley shares. A `validation` decides
    the result's `cautions`, and `keep` is how a study stores what has been computed.
    """
    if method not in get_args(Method):
        raise UserError(f"There is no method {method!r}. {suggestion(method, get_args(Method))}")
    if region is not None and method != "sobol":
        raise UserError(f"The method {method} needs the whole box of inputs. Leave out the method or the region.")
    inputs = Distribution.of(emulator.specification, distribution)
    if not inputs.is_independent and method != "sobol":
        raise UserError(f"The method {method} needs independent inputs. Leave out the method or the distribution.")
    named = elements_at(emulator, featured(emulator, elements))
    if len(named) > _MOST_ELEMENTS:
        raise UserError(f"That is {len(named):,} elements, and the limit is {_MOST_ELEMENTS:,}. Ask for fewer.")
    responses = Responses(emulator, named, inputs, keep)
    said = cautions(emulator, validation=validation)
    if inputs:
        said += (f"The inputs: {inputs}.", *(Outside.of(inputs).cautions if region is None else ()))
    if method != "sobol":
        table = others.morris(responses) if method == "morris" else others.fast(responses)
        said += ("The errors are sampling errors alone. The default method adds the emulator's.",)
        if method == "fast":
            said += ("FAST is biased by up to a few hundredths: an input that does nothing gets a small total.",)
        return Measures(table, said)
    if responses.unrealised:
        names = listing(responses.unrealised)
        said += (f"The errors for {names} may be too small: the backend gives no joint realisations.",)
    if region is None and inputs.is_independent:
        return Sensitivity.of(responses, said)
    table = responses.kept("dependent", lambda: others.dependent(responses, _draws(responses, region)))
    return Measures(table, said)


def _draws(responses: Responses, region: "Region | None") -> Array:
    inputs, count, seed = responses.distribution, others.DEPENDENT_POINTS, responses.emulator.specification.seed
    if region is not None:
        if not inputs:
            return region.sample(count, seed)[list(responses.inputs)].to_numpy(dtype=float)
        inputs = inputs.within(region)
    if 0 < inputs.rows < _LEAST_SAMPLES:
        raise UserError(f"Shares need {_LEAST_SAMPLES} samples of the inputs, and there are {inputs.rows}. Give more.")
    # A repeated row would make the regressions look better than they are, so each is used once.
    return inputs.each_row(seed) if inputs.rows else inputs.sample(count, seed)
