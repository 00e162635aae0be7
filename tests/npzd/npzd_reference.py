"""The NPZD model in plain NumPy, vectorised over runs and levels: the reference for results and for speed."""

import numpy as np

LEVELS, THICKNESS, DAYS, DT = 57, 4.0, 365, 0.25


def _phi(u):
    return np.arcsinh(u) - u / (1 + np.sqrt(1 + u * u))


def _share(content, leaving):
    return np.divide(content, leaving, out=np.ones_like(content), where=leaving > content)


def simulate(points, noon_light=800.0, lit_share=0.5, temperature=15.0):
    """Each series as (runs, days), with `N`, the mean nutrient, beside them."""
    x = {name: np.asarray(values, dtype=float)[:, None] for name, values in points.items()}
    runs = len(x["a"])
    noon_light, lit_share, temperature = (np.broadcast_to(f, DAYS) for f in (noon_light, lit_share, temperature))
    N, P, Z, D = (np.full((runs, LEVELS), start) for start in (0.05, 0.15, 0.016, 0.002))
    series = {name: np.zeros((runs, DAYS)) for name in ("np", "pn", "pz", "pd", "zn", "zd", "dn", "ds", "PON", "N")}
    for day in range(DAYS):
        V = x["a"] * 1.066 ** (x["c"] * temperature[day])
        opacity = (0.04 + 0.03 * P * 0.8 / x["C_PP"]) * THICKNESS
        surface = x["alpha"] / 50 * 0.397 * x["P_AR"] * noon_light[day] / V
        phi = _phi(surface * np.exp(-np.cumulative_sum(opacity, axis=1, include_initial=True)))
        J = V * lit_share[day] * (phi[:, :-1] - phi[:, 1:]) / opacity
        for _ in range(round(1 / DT)):
            prey = x["attack"] * P if "attack" in x else x["epsilon"] * P * P
            grazing = DT * x["g"] * prey / (x["g"] + prey) * Z
            uptake = DT * np.minimum(J, V * N / (x["K_1"] + N)) * P
            pn, pz = DT * x["mu_P"] * P, x["gamma_1"] * grazing
            pd = (1 - x["gamma_1"]) * grazing + DT * x["mu_PP"] * P * P
            zn, zd = DT * x["gamma_2"] * Z, DT * x["mu_ZZ"] * Z * Z
            dn, sunk = DT * x["mu_D"] * D, DT * x["w_s"] / THICKNESS * D
            left = []
            for content, amounts in ((N, [uptake]), (P, [pn, pz, pd]), (Z, [zn, zd]), (D, [dn, sunk])):
                leaving = sum(amounts[1:], amounts[0])
                left.append(np.maximum(content - leaving, 0))
                share = _share(content, leaving)
                for amount in amounts:
                    amount *= share
            N, P, Z, D = left[0] + pn + zn + dn, left[1] + uptake, left[2] + pz, left[3] + pd + zd
            D[:, 1:] += sunk[:, :-1]
            for name, amount in {"np": uptake, "pn": pn, "pz": pz, "pd": pd, "zn": zn, "zd": zd, "dn": dn}.items():
                series[name][:, day] += amount.mean(axis=1)
            series["ds"][:, day] += sunk[:, -1] / LEVELS
        series["PON"][:, day] = (P + Z + D).mean(axis=1)
        series["N"][:, day] = N.mean(axis=1)
    return series
