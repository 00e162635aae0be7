"""What the discrepancies that variables declare add to observations of them."""

from collections import defaultdict

import numpy as np

from ivcore.analysis.discrepancy import RealSystem
from ivcore.analysis.matching.groups import MOST_CORRELATED
from ivcore.analysis.matching.targets import Allowances, Observed, targets_of
from ivcore.emulation.chaining import matrix_root
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.selection import Part
from ivcore.schema.beliefs import Beliefs


def allowances(emulator: Emulator, beliefs: Beliefs) -> Allowances:
    """Worked out once, when a wave is made."""
    system, observed = RealSystem(emulator, beliefs.discrepancies), defaultdict[str, list[Observed]](list)
    found: dict[int, list[float]] = {}
    if not system.discrepancies:
        return found
    for target in targets_of(emulator, beliefs, {}):
        if isinstance(target, Observed) and not target.belief.has_discrepancy:
            observed[target.scale.part.variable].append(target)
    for name, targets in observed.items():
        part = Part(emulator.variables[name], np.concatenate([target.scale.part.positions for target in targets]))
        is_joint = name in beliefs.match.correlated and len(targets) <= MOST_CORRELATED
        covariance = system.covariance(part, np.array([target.belief.value for target in targets]), is_full=is_joint)
        if covariance.any():
            sds = np.sqrt(covariance.diagonal() if is_joint else covariance)[:, None]
            # A root of the correlations, since the elements' sizes may differ by many orders.
            rows = sds * matrix_root(covariance / (sds * sds.T + 1e-300)) if is_joint else sds
            found |= {target.index: row for target, row in zip(targets, rows.tolist(), strict=True)}
    return found
