import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenoweave import InputError
from phenoweave.phenotype_space.analyses.expressions import parse_formula

LABELS = [
    "t:CD4",
    "t:CD4-CTL",
    "t:CD4 naive (stim)",
    "t:CD14+ Mono",
    "t:Tcm/Naive",
    "t:[γδ]",
    "7SK",
]
NAMES = {name: [position] for position, name in enumerate(LABELS)} | {"both": [0, 1]}
VALUES = np.array([1.0, 2.0, 9.0, 16.0, 32.0, 64.0, 5.0])


def evaluate(text):
    return parse_formula(text, NAMES, key="analyses.scores.x").evaluate(lambda at: VALUES[[at]])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("t:CD4-CTL-t:CD4", 1),
        ("t:CD14+ Mono + t:Tcm/Naive/2", 32),
        ("cbrt(t:CD4 - t:CD4 naive (stim))", -2),
        ("mean(t:CD4*) - .5 * (-t:CD4)", 4.5),
        ("sum(t:CD4* | t:CD4 | t:[γδ])", 76),
        ("sum(t:CD4 naive (stim)|7SK) + 7SK", 19),
        ("both", 1.5),
    ],
)
def test_values(text, value):
    assert evaluate(text) == pytest.approx([value])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t:CD4 + t:CD14 Mono", "Did you mean 't:CD14\\+ Mono'"),
        ("mean(t:CD8*)", "no known name"),
        ("__import__('os')", "no known name"),
        ("t:CD4 +", "not a formula"),
        ("t:CD4 (both)", "not a formula"),
        ("t:CD4 ** 2", "not a formula"),
        ("-" * 4000 + "both", "not a formula"),
        ("(" * 900 + "both" + ")" * 900, "not a formula"),
        ("1 + 2", "names nothing"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*NAMES, *"+-*/()|.0 \n", "cbrt(", "mean(", "9" * 400])
        | st.text(max_size=3),
        max_size=10,
    )
)
def test_any_text_gives_one_value_per_cell_or_an_input_error(pieces):
    with contextlib.suppress(InputError):
        assert evaluate("".join(pieces)).shape == (1,)


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 6)), min_size=1, max_size=6))
def test_any_linear_combination_reads_back(terms):
    text = " + ".join(f"{weight} * {LABELS[at]}" for weight, at in terms)
    assert evaluate(text) == pytest.approx([sum(weight * VALUES[at] for weight, at in terms)])
