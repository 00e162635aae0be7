"""How often the Mahalanobis and sufficiency tests are right. The argument is the number of seeds, by default 100."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "helpers"))

from validation_problems import COMPLETE, OMITTED, drawn_diagnostics, leaking_inputs

# The thresholds were settled on lower seeds.
FIRST_SEED = 10_000


def checks(seeds):
    for runs in (14, 40):
        rejected = sum(each.p_value < 0.05 for each in drawn_diagnostics(1000, runs))
        yield f"Mahalanobis, {runs} runs: {rejected} of 1,000 rejected (30 to 80)", 30 <= rejected <= 80
    for name, output in OMITTED.items():
        found = sum("e" in leaking_inputs(output, seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds))
        yield f"{name}: found in {found} of {seeds} (at least 95%)", found >= 0.95 * seeds
    for name, output in COMPLETE.items():
        alarms = sum(bool(leaking_inputs(output, seed)) for seed in range(FIRST_SEED, FIRST_SEED + seeds))
        yield f"{name}: false alarms in {alarms} of {seeds} (at most 10%)", alarms <= 0.1 * seeds


if __name__ == "__main__":
    failures = 0
    for text, is_met in checks(int(sys.argv[1]) if sys.argv[1:] else 100):
        print("ok    " if is_met else "MISSED", text, flush=True)
        failures += not is_met
    sys.exit(bool(failures))
