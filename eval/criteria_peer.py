"""BrIC, DAMAGE, HIC and the J211 filters against pyisomme, which pins old libraries.

python -m venv peer && peer/bin/pip install pyisomme
python eval/criteria_peer.py peer/bin/python
"""

import json
import subprocess
import sys
from functools import partial

import numpy as np

STEP_S, CLASSES = 1e-4, (60, 180, 600, 1000)


def theirs(spin, linear):
    import pandas
    import pyisomme
    from pyisomme.calculate import calculate_bric, calculate_damage, calculate_hic

    damage_module = sys.modules["pyisomme.calculate.damage"]  # at scipy's own tolerance it is up to 2% off
    damage_module.solve_ivp = partial(damage_module.solve_ivp, rtol=1e-7, atol=1e-10)

    def channel(code, values, unit):
        frame = pandas.DataFrame(values, index=STEP_S * np.arange(len(values)))
        return pyisomme.Channel(f"11HEAD0000H3{code}P", frame, unit, {"Sampling interval": STEP_S})

    def axes(kind, values, unit):
        return [channel(kind + axis, column, unit) for axis, column in zip("XYZ", values.T, strict=True)]

    spin_up = np.gradient(spin, STEP_S, axis=0)
    return {
        "BrIC": calculate_bric(*axes("AV", spin, "rad/s"), method="Average of CSDM and MPS").get_data()[0],
        "DAMAGE": calculate_damage(*axes("AA", spin_up, "rad/s^2"))[3].get_data().max(),
        "HIC15": calculate_hic(channel("ACR", np.linalg.norm(linear, axis=1), "m/s^2"), 15).get_data()[0],
        **{
            f"CFC {cfc}": channel("AVX", spin[:, 0], "rad/s").cfc_hz(cfc).get_data().tolist()
            for cfc in CLASSES
        },
    }


def ours(spin, linear):
    from headforge.measures.criteria import bric, damage, hic
    from headforge.measures.filters import cfc_filter

    filtered = {f"CFC {cfc}": cfc_filter(spin[:, 0], cfc, 1 / STEP_S) for cfc in CLASSES}
    return {"BrIC": bric(spin), "DAMAGE": damage(spin, STEP_S), "HIC15": hic(linear, STEP_S), **filtered}


def signals(seed):
    """Some bell-shaped pulses on each axis, with a ripple."""
    rng, times_s = np.random.default_rng(seed), STEP_S * np.arange(1200)[:, None, None]
    bells = np.exp(
        -np.square((times_s - rng.uniform(0.03, 0.08, (3, 4))) / rng.uniform(0.003, 0.012, (3, 4)))
    )
    ripple = 0.05 * np.sin(2 * np.pi * 700 * times_s[..., 0])
    return (bells * rng.normal(0, 15, (3, 4))).sum(2) + ripple, (bells * rng.normal(0, 400, (3, 4))).sum(2)


if __name__ == "__main__":
    cases = [signals(seed) for seed in range(5)]
    if sys.argv[1] == "--peer":
        print(json.dumps([theirs(*case) for case in cases]))
        sys.exit()
    peer = json.loads(
        subprocess.run([sys.argv[1], __file__, "--peer"], stdout=subprocess.PIPE, check=True).stdout
    )
    own = [ours(*case) for case in cases]
    for key in own[0]:
        misses = [
            np.abs(one[key] - np.array(other[key])).max() / np.abs(other[key]).max()
            for one, other in zip(own, peer, strict=True)
        ]
        print(f"{key:10} differs by at most {max(misses):.1e} of its peak")
