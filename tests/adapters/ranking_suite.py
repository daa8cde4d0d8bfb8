"""Runs the installed scikit-learn's tests of its ranking metrics on `seuil.sklearn` instead."""

import sys

import pytest
import seuil.sklearn
import sklearn.metrics


def ignore_match_argument(context_factory):
    """Drop `match`: messages intentionally differ from scikit-learn's, but error types must not."""
    return lambda *arguments, match=None, **options: context_factory(*arguments, **options)


class ReplacementCheckPlugin:
    def pytest_collection_modifyitems(self, items):
        namespace = vars(items[0].module)
        assert all(
            namespace[name] is getattr(seuil.sklearn, name) for name in seuil.sklearn.__all__
        )


if __name__ == "__main__":
    for name in seuil.sklearn.__all__:
        setattr(sklearn.metrics, name, getattr(seuil.sklearn, name))
    pytest.raises, pytest.warns = (
        ignore_match_argument(pytest.raises),
        ignore_match_argument(pytest.warns),
    )
    options = ["-q", "-p", "no:cacheprovider", "--pyargs", "sklearn.metrics.tests.test_ranking"]
    sys.exit(pytest.main(options, plugins=[ReplacementCheckPlugin()]))
