import numpy as np
import pytest
from scipy import signal

from headforge.measures.criteria import GRAVITY_M_S2, bric, damage, hic
from headforge.measures.filters import cfc_filter, recurrence
from headforge.measures.strain import csdm, peak_strain_rate_per_s

TIMES_S = np.arange(2000) * 1e-4


def test_hic_of_a_half_sine_and_of_a_long_plateau():
    half_sine = 100 * GRAVITY_M_S2 * np.sin(np.pi * np.minimum(TIMES_S / 0.01, 1))
    assert hic(np.outer(half_sine, [0.6, 0, 0.8]), 1e-4) == pytest.approx(0.4146 * 0.01 * 100**2.5, rel=1e-3)
    plateau = np.outer(np.ones(2000), [50 * GRAVITY_M_S2, 0, 0])
    assert hic(plateau, 1e-4) == pytest.approx(0.015 * 50**2.5)
    assert hic(plateau, 1e-4, 0.036) == pytest.approx(0.036 * 50**2.5)


def test_bric_takes_each_axis_at_its_own_peak():
    assert bric(np.diag([-66.25, 56.45, 42.87])) == pytest.approx(np.sqrt(3))


def test_damage_of_a_sudden_nod_is_an_oscillators_first_swing():
    rate = np.sqrt(23493)
    damping = 5.9148e-3 * rate / 2
    swing = 30 / rate * np.exp(-damping * np.arccos(damping) / np.sqrt(1 - damping**2))
    assert damage(np.outer(TIMES_S > 0, [0, 30, 0]), 1e-4) == pytest.approx(2.9903 * swing, rel=1e-3)


@pytest.mark.parametrize("cfc", [60, 180, 600])
def test_a_cfc_filter_halves_its_design_frequency_and_shifts_nothing(cfc):
    slow, design = (np.sin(2 * np.pi * hz * TIMES_S) for hz in (cfc / 10, 2.0775 * cfc))
    np.testing.assert_allclose(
        cfc_filter(slow + design, cfc, 1e4)[300:-300], (slow + design / 2)[300:-300], atol=1e-3
    )


def test_strain_rate_and_csdm():
    strain = np.array([[0, 0, 0], [0.1, 0.2, 0], [0.3, 0.1, 0.1]])
    np.testing.assert_allclose(peak_strain_rate_per_s(strain, 1e-3), [200, 200, 100])
    assert csdm(strain.max(0), 0.15) == pytest.approx(2 / 3)


@pytest.mark.parametrize("seed", range(10))
def test_hic_is_the_best_of_every_window(seed):
    rng, times = np.random.default_rng(seed), np.arange(400)
    pulses = np.exp(-np.square((times - rng.uniform(0, 400, (3, 1))) / rng.uniform(1, 30, (3, 1))))
    acceleration = pulses.T * rng.uniform(100, 2000, 3)
    sums = np.r_[0, np.convolve(np.linalg.norm(acceleration, axis=1) / 9.80665, [0.5, 0.5], "valid").cumsum()]
    scores = [1e-3 * steps * ((sums[steps:] - sums[:-steps]).max() / steps) ** 2.5 for steps in range(1, 16)]
    assert hic(acceleration, 1e-3) == pytest.approx(max(scores))


@pytest.mark.parametrize("seed", range(5))
def test_filters_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    samples, cfc, rate_hz = rng.normal(size=(rng.integers(5, 3000), 3)).cumsum(0), rng.uniform(60, 1000), 2e4
    sections = signal.butter(2, 2.0775 * cfc, fs=rate_hz, output="sos")
    expected = signal.sosfiltfilt(sections, samples, axis=0, padlen=min(len(samples) - 1, 200))
    np.testing.assert_allclose(cfc_filter(samples, cfc, rate_hz), expected, atol=1e-8)
    b, a = rng.normal(size=3), [2, -1, 0.3]
    np.testing.assert_allclose(recurrence(b, a, samples), signal.lfilter(b, a, samples, axis=0), atol=1e-9)


def test_a_recording_far_shorter_than_the_window_is_scored_whole():
    assert hic(np.full((101, 1), 50 * GRAVITY_M_S2), 1e-15) == pytest.approx(1e-13 * 50**2.5, rel=1e-9, abs=0)
