from sklearn.utils.estimator_checks import parametrize_with_checks

from eprofits.models import HazardClassifier


@parametrize_with_checks([HazardClassifier(3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
