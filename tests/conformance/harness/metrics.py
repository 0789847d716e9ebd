"""Measures of agreement, and assertions that say where two results part."""

import numpy as np

# Rounding in float32, summed in another order, stays well inside this share of a tensor's peak.
FLOAT_TOLERANCE = 1e-4


def sqnr(expected, actual):
    """Signal to quantization noise in dB; infinite for equal arrays."""
    expected, actual = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
    assert expected.shape == actual.shape, f"shape {actual.shape}, not {expected.shape}"
    differs = expected != actual
    if not differs.any():
        return np.inf
    signal = np.sum(expected[np.isfinite(expected)] ** 2)
    noise = np.sum((expected[differs] - actual[differs]) ** 2)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(signal / noise)) if np.isfinite(noise) else -np.inf


def top1(scores, labels):
    """The percentage of samples whose highest score is their label's."""
    return float(100 * np.mean(scores.reshape(len(labels), -1).argmax(1) == labels))


def _pairs(expected, actual, what):
    assert len(actual) == len(expected), f"{what}: {len(actual)} outputs, not {len(expected)}"
    for index, (want, got) in enumerate(zip(expected, actual, strict=True)):
        name = f"{what}: output_{index}"
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise AssertionError(f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        yield name, want, got


def _require_all(agrees, name, want, got):
    if not np.all(agrees):
        first = tuple(int(index) for index in np.argwhere(~np.asarray(agrees))[0])
        raise AssertionError(
            f"{name} differs in {np.sum(~agrees)} of {want.size} values ({sqnr(want, got):.1f} dB);"
            f" at {list(first)} it is {got[first]!s}, not {want[first]!s}"
        )


def assert_identical(expected, actual, what):
    """Two lists of arrays have the same types, shapes and values."""
    for name, want, got in _pairs(expected, actual, what):
        _require_all((want == got) | ((want != want) & (got != got)), name, want, got)


def assert_close(expected, actual, what, tolerance=FLOAT_TOLERANCE):
    """Floats agree but for rounding; integers and booleans are equal."""
    for name, want, got in _pairs(expected, actual, what):
        if want.dtype.kind == "f":
            peak = np.abs(want[np.isfinite(want)]).max(initial=0)
            agrees = np.isclose(got, want, rtol=0, atol=tolerance * peak, equal_nan=True)
        else:
            agrees = want == got
        _require_all(agrees, name, want, got)


def assert_sqnr(expected, actual, what, decibels):
    """Each float output reaches that SQNR; integers and booleans are equal."""
    for name, want, got in _pairs(expected, actual, what):
        if want.dtype.kind != "f":
            _require_all(want == got, name, want, got)
        reached = sqnr(want, got)
        if not reached >= decibels:
            raise AssertionError(f"{name} reaches {reached:.1f} dB, under {decibels} dB")
