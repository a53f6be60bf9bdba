"""The editor's model."""

import numpy as np
import pytest

from latentia.exceptions import InputError
from latentia.gui.draft import Draft
from latentia.pmc import Variant


@pytest.fixture
def draft(model_file):
    (draft := Draft()).open(model_file)
    return draft


@pytest.mark.parametrize("first", Variant)
@pytest.mark.parametrize("second", Variant)
def test_any_variant_becomes_any_other_with_the_same_chain(draft, first, second):
    draft.convert(first, pair_margins=True)
    draft.convert(second, pair_margins=False)
    model = draft.model()
    assert (model.variant, model.pair_margins) == (second, False)
    assert model.transition_A == pytest.approx(np.array([[0.9, 0.1], [0.2, 0.8]]))
    assert [law.params["loc"] for law in model.margins] == [0, 4]


@pytest.mark.parametrize("variant", [Variant.HMC_DN, Variant.PMC])
def test_states_come_and_go(draft, variant):
    draft.convert(variant, pair_margins=True)
    draft.resize(4)
    model = draft.model()
    assert [model.margin(i, 0).params["loc"] for i in range(4)] == [0, 4, 5, 6]
    assert model.stationary_pi.min() > 0.1
    draft.resize(1)
    assert draft.model().transition_A.tolist() == [[1]]


def test_symmetrising(draft):
    draft.convert(Variant.PMC_IN, pair_margins=False)
    with draft.editing() as raw:
        raw["prior"]["p"] = [[0.4, 0.2], [0.1, 0.3]]
    assert "not symmetric" in draft.remarks()[1][0]
    draft.normalise(symmetric=True)
    assert draft.raw["prior"]["p"] == [pytest.approx([0.4, 0.15]), pytest.approx([0.15, 0.3])]
    assert draft.remarks() == ("", [])


def test_a_refused_edit_changes_nothing_and_undo_knows_what_is_saved(draft, tmp_path):
    with pytest.raises(InputError, match="margins"):
        draft.replace(draft.raw | {"margins": []})
    assert (draft.unsaved, draft.can_undo) == (False, False)
    draft.resize(3)
    draft.undo()
    assert not draft.unsaved
    draft.resize(3)
    draft.save(tmp_path / "three.toml")
    draft.undo()
    assert (draft.model().K, draft.unsaved) == (2, True)


def test_an_edit_drops_a_stale_summary(draft):
    draft.start(draft.raw | {"fit": {"columns": ["flow"], "log_lik": -3.0}})
    draft.resize(3)
    assert draft.raw["fit"] == {"columns": ["flow"]}
