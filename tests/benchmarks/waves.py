"""Whole studies in waves, against their simulators' own answers: python tests/benchmarks/waves.py NAME [TRIALS [DIR]]

npzd     the paper's wave, and the design that follows it
twins    how often a known point survives three waves of noisy observations made from it
fluxes   the volume that PON alone leaves on NPZD, over what it leaves together with the fluxes
sir      how many runs of the third new design meet hmer's targets

DIR keeps the NPZD studies from one call to the next.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from ivcore import Study
from ivcore_npzd.simulator import Npzd

EXTINCTION = {"pz": 365, "zn": 140, "zd": 124}
SIR_TARGETS = {"nS": (580, 651), "nI": (169 - 3 * 8.45, 169 + 3 * 8.45), "nR": (199, 221)}


def npzd_study(folder, seed, beliefs=None):
    """The demo's study, with other beliefs if they are given."""
    text = Npzd.example().replace("seed = 1", f"seed = {seed}")
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(text if beliefs is None else text.partition("[[constraints]]")[0] + beliefs)
    return Study.open(folder)


def extinct(runs):
    return np.any([runs[name].sel(day=day) < 1e-6 for name, day in EXTINCTION.items()], axis=0)


def fresh_runs(folder):
    (study := npzd_study(folder / "fresh", 1000)).run(2000)
    return study.runs


def npzd(folder, trials=1):
    fresh = fresh_runs(folder)
    for seed in range(1, trials + 1):
        study = npzd_study(folder / f"npzd-{seed}", seed)
        region = study.match_waves(1, 1000).region
        lost = ~region.contains(fresh)[~extinct(fresh)]
        study.run(1000)
        first, second = np.split(extinct(study.runs), 2)
        print(
            f"seed {seed}: {first.mean():.3f} extinct; {region.volume:.3f} left; {lost.sum()} of {len(lost)} fresh "
            f"survivors ruled out; {second.mean():.3f} of the new design extinct"
        )


def fluxes(folder, trials=5):
    """PON on four days and each flux on two, all with errors of 10%; one wave of 1,000 runs."""
    fresh = fresh_runs(folder)
    truths, random = fresh.isel(run=~extinct(fresh)), np.random.default_rng(0)
    if not (study := npzd_study(folder / "fluxes", 1)).waves.saved:
        study.run(1000)
        study.fit()

    def observed(truth, names, days):
        values = {f"{name}[{day}]": float(truth[name].sel(day=day)) for name in names for day in days}
        return "".join(
            f'[[observations]]\nelement = "{name}"\nvalue = {value * (1 + 0.1 * random.normal())}\nsd = {0.1 * value}\n'
            for name, value in values.items()
        )

    for trial in range(trials):
        truth = truths.isel(run=[trial])
        pon = observed(truth.squeeze("run"), ["PON"], [30, 106, 200, 365])
        both = pon + observed(truth.squeeze("run"), study.specification.intermediates, [30, 106])
        wide, narrow = (npzd_study(study.root, 1, beliefs).match().region for beliefs in (pon, both))
        print(
            f"PON alone leaves {wide.volume:.2g}; with fluxes {narrow.volume:.2g}, {wide.volume / narrow.volume:.0f} "
            f"times less; the truth survives: {wide.contains(truth)[0]}, {narrow.contains(truth)[0]}"
        )


def cheap(a, b, c):
    growth, loss = a * np.exp(1.5 * b) / (0.5 + a), c**2 + 0.4 * np.sin(3 * a + b)
    return {"growth": growth, "loss": loss, "stock": growth / (1.5 + loss) + 0.3 * np.cos(4 * c * b)}


def twins(folder, trials=100):
    """Each trial makes three waves of 20 runs, whether or not the last gains anything."""
    survived, volumes = [], []
    for seed in range(trials):
        random = np.random.default_rng(seed)
        point = dict(zip("abc", random.random(3), strict=True))
        observations = [
            {"element": name, "value": value + 0.02 * random.normal(), "sd": 0.02}
            for name, value in cheap(**point).items()
        ]
        study = Study.from_function(
            folder / str(seed),
            cheap,
            inputs=dict.fromkeys("abc", (0, 1)),
            intermediates=["growth", "loss"],
            outputs=["stock"],
            vectorised=True,
            seed=seed,
            observations=observations,
        )
        while study.waves.current <= 3 and study.region.volume:
            study.run(20, workers=0)
            study.fit()
            study.match()
        survived.append(study.region.contains(point)[0])
        volumes.append(study.region.volume)
    print(f"The point survives in {sum(survived)} of {trials} trials; the median volume is {np.median(volumes):.2g}.")


def sirs(aSI, aIR, aSR):
    from scipy.integrate import solve_ivp

    def rates(_, state):
        flows = np.array([aSI * state[0] * state[1] / 1000, aIR * state[1], aSR * state[2]])
        return np.roll(flows, 1) - flows

    return dict(zip(SIR_TARGETS, solve_ivp(rates, (0, 10), [950, 50, 0], rtol=1e-9).y[:, -1], strict=True))


def sir(folder, trials=10):
    """Three waves of 90 runs, then a design of 90."""
    for seed in range(trials):
        study = Study.from_function(
            folder / str(seed),
            sirs,
            inputs={"aSI": (0.1, 0.8), "aIR": (0, 0.5), "aSR": (0, 0.05)},
            outputs=list(SIR_TARGETS),
            seed=seed,
            constraints=[{"element": "nS", "min": 580, "max": 651}, {"element": "nR", "min": 199, "max": 221}],
            observations=[{"element": "nI", "value": 169, "sd": 8.45}],
        )
        study.run(90, workers=0)
        for _ in range(3):
            study.fit()
            study.match()
            study.run(90, workers=0)
        runs = study.runs
        good = np.all([(low <= runs[name]) & (runs[name] <= high) for name, (low, high) in SIR_TARGETS.items()], axis=0)
        print(
            f"seed {seed}: of each 90 runs, {good.reshape(4, 90).sum(axis=1)} meet all; {study.region.volume:.2%} left"
        )


if __name__ == "__main__":
    name, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        measure = {"npzd": npzd, "twins": twins, "fluxes": fluxes, "sir": sir}[name]
        measure(Path(rest[1] if rest[1:] else scratch), *map(int, rest[:1]))
