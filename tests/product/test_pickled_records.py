"""A pickle holds versioned plain records, and names no internal module or class."""

import copy
import io
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import seuil
from fixtures import make_release_fixtures as release
from test_released_pickles import assert_contains

FIXTURE = Path(__file__).parents[1] / "fixtures" / "records_version1.pickle.xz"
RESULTS = release.make_counting_results() | release.make_protocol_results()
STORED = pickle.loads(lzma.decompress(FIXTURE.read_bytes()))


class PublicNameUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("seuil"):
            assert module in ("seuil", "seuil.sklearn")
            assert name in (*seuil.__all__, "ThresholdClassifier", "_load_record")
        return super().find_class(module, name)


@pytest.mark.parametrize("name", RESULTS)
def test_round_trip_uses_only_public_names(name):
    loaded = PublicNameUnpickler(io.BytesIO(pickle.dumps(RESULTS[name]))).load()
    expected = release.collect_attributes(RESULTS[name])
    assert_contains(release.collect_attributes(loaded), expected, "")


def test_classifier_uses_only_public_names():
    record = release.make_classifier()
    assert (
        PublicNameUnpickler(io.BytesIO(record["pickle"])).load().threshold_ == record["threshold"]
    )


def test_clustered_counts_and_function_rules_use_only_public_names():
    counts = RESULTS["model"].test
    choice = RESULTS["sweep"].best(lambda counts: counts.mcc)
    loaded = PublicNameUnpickler(io.BytesIO(pickle.dumps([counts, choice]))).load()
    assert loaded == [counts, choice]
    with pytest.raises(ValueError, match="several"):
        loaded[0].interval("ppv")


@pytest.mark.parametrize("name", STORED)
def test_version_1_loads(name):
    """This fails if a pickled field is renamed without a migration."""
    content, expected = STORED[name]
    assert_contains(release.collect_attributes(pickle.loads(content)), expected, name)


@pytest.mark.parametrize("name", ["sweep", "estimate", "policy", "unread evaluation", "groups"])
def test_later_version_raises(name):
    result = RESULTS[name]
    assert result.__getstate__()["record_version"] == 1
    with pytest.raises(ValueError, match=r"version 2.*Upgrade seuil"):
        copy.copy(result).__setstate__(result.__getstate__() | {"record_version": 2})


@pytest.mark.parametrize("protocol", [0, 5])
def test_internal_record_opens_in_a_new_process(protocol):
    content = pickle.dumps(RESULTS["model"].test, protocol)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).tp)"
    output = subprocess.check_output([sys.executable, "-c", code], input=content)
    assert int(output) == RESULTS["model"].test.tp


def test_named_tuples_of_release_0_2_0_open_under_protocol_0():
    content = (
        b"ccopy_reg\n_reconstructor\n(cseuil._stats.logistic\nFit\n"
        b"c__builtin__\ntuple\n(I1\nI2\nttR."
    )
    assert pickle.loads(content) == (1, 2)


def test_copies_keep_attributes_that_a_user_added():
    groups = copy.copy(RESULTS["groups"])
    groups.version, groups._note = 3, "a"
    copied = copy.deepcopy(groups)
    assert (copied.version, copied._note) == (3, "a")


def test_stored_review_bands_and_multilabel_results_load():
    path = FIXTURE.with_name("policies_version1.pickle.xz")
    stored = pickle.loads(lzma.decompress(path.read_bytes()))
    for content, expected in stored.values():
        assert_contains(PublicNameUnpickler(io.BytesIO(content)).load().to_dict(), expected, "")
    assert stored.keys() == release.make_policy_results().keys()
