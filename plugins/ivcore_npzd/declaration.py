"""The model's grid, inputs and variables."""

from ivcore import Declaration, Input, Intermediate, Output

DAYS = 365
LEVELS = 57
THICKNESS = 4  # metres


def _input(low: float, high: float, unit: str, description: str) -> Input:
    return Input(range=(low, high), unit=unit, description=description)


INPUTS = {
    "a": _input(0.3, 0.9, "1/day", "maximum growth rate at 0 °C"),
    "c": _input(0.5, 1.5, "1/°C", "temperature dependence of growth"),
    "mu_PP": _input(0.002, 0.026, "m³/mmol N/day", "quadratic mortality of phytoplankton"),
    "mu_P": _input(0.005, 0.055, "1/day", "linear mortality of phytoplankton"),
    "mu_ZZ": _input(0.1, 0.3, "m³/mmol N/day", "quadratic mortality of zooplankton"),
    "gamma_1": _input(0.5, 0.95, "", "assimilated share of grazing"),
    "g": _input(1, 3, "1/day", "maximum grazing rate"),
    "epsilon": _input(0.5, 1.5, "(m³/mmol N)²/day", "prey capture rate"),
    "gamma_2": _input(0.012, 0.048, "1/day", "excretion rate of zooplankton"),
    "P_AR": _input(0.38, 0.48, "", "photosynthetically active share of sunlight"),
    "C_PP": _input(0.6, 1, "", "chlorophyll's share of all pigment"),
    "alpha": _input(2.5, 5, "mg C/mg Chl/(E/m²)", "initial slope of the light curve"),
    "K_1": _input(0.25, 0.75, "mmol N/m³", "half saturation of nutrient uptake"),
    "eta": _input(0.025, 0.075, "1/day", "respiration of phytoplankton, used by no equation"),
    "w_s": _input(1, 6, "m/day", "sinking speed of detritus"),
    "mu_D": _input(0.03, 0.075, "1/day", "remineralisation rate"),
}

# At the starting concentration of phytoplankton, this grazes about twice as fast as `epsilon` does.
_ATTACK = _input(0.15, 0.45, "m³/mmol N/day", "attack rate of zooplankton")

# Name: description, source, sink, and the inputs in the flux's own formula.
_FLUXES = {
    "np": ("nutrient uptake", "nutrient", "phytoplankton", ("a", "c", "P_AR", "C_PP", "alpha", "K_1")),
    "pn": ("phytoplankton recycling", "phytoplankton", "nutrient", ("mu_P",)),
    "pz": ("assimilated grazing", "phytoplankton", "zooplankton", ("gamma_1", "g", "epsilon")),
    "pd": ("phytoplankton death and waste", "phytoplankton", "detritus", ("mu_PP", "gamma_1", "g", "epsilon")),
    "zn": ("zooplankton excretion", "zooplankton", "nutrient", ("gamma_2",)),
    "zd": ("zooplankton death", "zooplankton", "detritus", ("mu_ZZ",)),
    "dn": ("remineralisation", "detritus", "nutrient", ("mu_D",)),
    "ds": ("sinking through the bottom", "detritus", "deep ocean", ("w_s",)),
}


def input_names(sigmoid: bool) -> dict[str, str]:
    """What each of `INPUTS` is called: without sigmoid grazing, `attack` takes the place of `epsilon`."""
    return {name: "attack" if name == "epsilon" and not sigmoid else name for name in INPUTS}


def declaration(depth: bool, sigmoid: bool) -> Declaration:
    """With `depth`, every variable but the flux through the bottom has one value for each level."""
    series = {"day": tuple(range(1, DAYS + 1))}
    coords = series | {"depth": tuple(range(THICKNESS // 2, LEVELS * THICKNESS, THICKNESS))} if depth else series
    names = input_names(sigmoid)
    return Declaration(
        inputs={name: INPUTS.get(name, _ATTACK) for name in names.values()},
        intermediates={
            name: Intermediate(
                coords={**(series if name == "ds" else coords)},
                unit="mmol N/m³/day",
                description=description,
                source=source,
                sink=sink,
                driven_by=tuple(names[name] for name in driven_by),
            )
            for name, (description, source, sink, driven_by) in _FLUXES.items()
        },
        outputs={"PON": Output(coords={**coords}, unit="mmol N/m³", description="particulate organic nitrogen")},
    )
