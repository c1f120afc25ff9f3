"""The selection and fit of four sides from edge distributions."""

import pytest
import torch

from scunwarp.nn.side_fit import fit_sides

MARGIN, SPAN, COLUMN_COUNT = 24, 112, 56
INNER_DEPTH, OUTER_DEPTH = 34, 14


def fit_top_side(outer_probabilities):
    """Return the top corners' depths for two parallel edges, the outer with this probability in each column."""
    probabilities = torch.zeros(1, 4, 3 * MARGIN, COLUMN_COUNT)
    probabilities[:, 1:, MARGIN] = 1
    probabilities[:, 0, OUTER_DEPTH] = outer_probabilities
    probabilities[:, 0, INNER_DEPTH] = 1 - outer_probabilities
    offsets, side_probabilities = fit_sides(probabilities, torch.ones(1, 4, COLUMN_COUNT) / COLUMN_COUNT, MARGIN, SPAN)
    return (offsets[0, :2, 1] * SPAN + MARGIN - 0.5).tolist(), side_probabilities[0, 0].item()


@pytest.mark.parametrize(
    ("outer_probability", "expected_depth", "expected_probability"),
    [(0.9, OUTER_DEPTH, 0.9), (0.4, OUTER_DEPTH, 0.4), (0.1, INNER_DEPTH, 0.9)],
)
def test_fit_sides_selects_the_outer_of_two_plausible_edges(outer_probability, expected_depth, expected_probability):
    depths, probability = fit_top_side(outer_probability)
    assert depths == pytest.approx([expected_depth] * 2, abs=0.05)
    assert probability == pytest.approx(expected_probability, abs=0.01)


def test_fit_sides_does_not_cut_diagonally_between_two_edges():
    depths, _ = fit_top_side(torch.linspace(0, 1, COLUMN_COUNT))
    assert depths == pytest.approx([OUTER_DEPTH] * 2, abs=0.05)
