"""A crop that takes up nitrogen and respires. Put your own model here, and its names in study.toml."""

DAYS = 60


def simulate(rate: float, loss: float, nitrogen: float) -> dict[str, float | list[float]]:
    biomass = 1.0
    uptake, respiration = [], []
    for _ in range(DAYS):
        uptake.append(rate * biomass * nitrogen / (nitrogen + 20))
        respiration.append(loss * biomass)
        nitrogen -= 0.1 * uptake[-1]
        biomass += uptake[-1] - respiration[-1]
    return {"uptake": uptake, "respiration": respiration, "harvest": biomass}
