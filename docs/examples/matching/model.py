"""An epidemic in a town of 1,000 people."""

import numpy as np
from scipy.integrate import odeint


def simulate(contact, recovery, waning):
    def flows(state):
        susceptible, ill, immune = state
        return np.array([contact * susceptible * ill / 1000, recovery * ill, waning * immune])

    def rates(state, _):
        return np.roll(flows(state), 1) - flows(state)

    states = odeint(rates, [950, 50, 0], np.arange(21))[1:].T
    infections, recoveries, _ = flows(states)
    return {"infections": infections, "recoveries": recoveries, "ill": states[1]}
