"""What an SBML file holds, in ivcore's terms. It needs no solver, so a study can be fitted without one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ivcore import Declaration, Input, Intermediate, Output, UserError

MOST_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Network:
    text: str
    title: str
    inputs: dict[str, Input] = field(default_factory=dict)
    """Each fixed at its value in the file."""
    reactions: dict[str, Intermediate] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    selectors: dict[str, str] = field(default_factory=dict)
    """What libroadrunner calls each input and variable."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MOST_BYTES:
                raise UserError(f"{path} is larger than {MOST_BYTES >> 20} MB. Remove its annotations.")
            text = path.read_text(encoding="utf-8-sig").lstrip()
            root = ElementTree.fromstring(text)
        except OSError as error:
            raise UserError(f"cannot read {path} ({error.strerror}). Check its name and permissions.") from None
        except (ElementTree.ParseError, UnicodeDecodeError) as error:
            raise UserError(f"{path} is not XML in UTF-8 ({error}). Export the model as SBML again.") from None
        if not root.tag.endswith("}sbml") or (model := root.find("{*}model")) is None or root.get("level") == "1":
            raise UserError(f"{path} holds no model in SBML level 2 or 3. Export it as that.")
        if model.find("{*}listOfSubmodels") is not None:
            raise UserError(f"{path} is made of submodels. Flatten it first.")
        network = cls(text, model.get("name") or model.get("id") or path.stem)
        try:
            network._add_quantities(model)
            network._add_reactions(model)
        except (KeyError, ValueError) as error:
            raise UserError(f"{path} is not valid SBML (an attribute is missing or bad: {error}). Mend it.") from None
        return network

    @property
    def declaration(self) -> Declaration:
        return Declaration(inputs=self.inputs, intermediates=self.reactions, outputs=self.outputs)

    def _add_quantities(self, model: Element) -> None:
        setters = [*model.iterfind("{*}listOfRules/*"), *model.iterfind("{*}listOfEvents/*/*/{*}eventAssignment")]
        changing = {setter.get("variable") for setter in setters}
        derived = {rule.get("variable") for rule in model.iterfind("{*}listOfRules/{*}assignmentRule")}
        derived |= {rule.get("symbol") for rule in model.iterfind("{*}listOfInitialAssignments/*")}
        for species in model.iterfind("{*}listOfSpecies/{*}species"):
            name = species.attrib["id"]
            start = name if "initialAmount" in species.attrib else f"[{name}]"
            value = None if name in derived else species.get("initialAmount", species.get("initialConcentration"))
            if name not in changing and (_is(species, "boundaryCondition") or _is(species, "constant")):
                self._add_input(name, start, value, species)
            else:
                self._add_input(f"init({name})", start, value, species)
                self.outputs[name] = Output(description=_about(species))
                self.selectors[name] = name if _is(species, "hasOnlySubstanceUnits") else f"[{name}]"
        for parameter in model.iterfind("{*}listOfParameters/{*}parameter"):
            name = parameter.attrib["id"]
            value = None if name in derived else parameter.get("value")
            self._add_input(f"init({name})" if name in changing else name, name, value, parameter)
            if name in changing:
                self.outputs[name], self.selectors[name] = Output(description=_about(parameter)), name

    def _add_reactions(self, model: Element) -> None:
        taken = {parameter.get("id") for parameter in model.iterfind("{*}listOfParameters/*")}
        for reaction in model.iterfind("{*}listOfReactions/{*}reaction"):
            name, local = reaction.attrib["id"], {}
            for parameter in _local_parameters(reaction):
                # The name that libroadrunner gives it on making it global.
                promoted = stem = f"{name}_{parameter.attrib['id']}"
                count = 0
                while promoted in taken:
                    count += 1
                    promoted = f"{stem}_{count}"
                taken.add(promoted)
                local[parameter.attrib["id"]] = promoted
                self._add_input(promoted, promoted, parameter.get("value"), parameter)
            used = [(symbol.text or "").strip() for symbol in reaction.iterfind("{*}kineticLaw/{*}math//{*}ci")]
            drivers = dict.fromkeys(local.get(symbol, symbol) for symbol in used)
            self.selectors[name] = name
            self.reactions[name] = Intermediate(
                description=_about(reaction),
                source=_side(reaction, "Reactants"),
                sink=_side(reaction, "Products"),
                driven_by=tuple(driver for driver in drivers if driver in self.inputs),
            )

    def _add_input(self, name: str, selector: str, value: str | None, element: Element) -> None:
        if value is not None and abs(float(value)) < float("inf"):
            self.inputs[name] = Input(value=float(value), description=_about(element))
            # Setting the initial value, and then resetting, lets initial assignments follow it.
            self.selectors[name] = f"init({selector})"


def _is(element: Element, flag: str) -> bool:
    return element.get(flag) in ("true", "1")


def _about(element: Element) -> str:
    return "" if element.get("name") == element.get("id") else element.get("name", "")


def _local_parameters(reaction: Element) -> Iterator[Element]:
    yield from reaction.iterfind("{*}kineticLaw/{*}listOfParameters/{*}parameter")
    yield from reaction.iterfind("{*}kineticLaw/{*}listOfLocalParameters/{*}localParameter")


def _side(reaction: Element, side: str) -> str:
    """The first species on one side, which is by custom the main one."""
    first = reaction.find(f"{{*}}listOf{side}/{{*}}speciesReference")
    return "" if first is None else first.get("species", "")
