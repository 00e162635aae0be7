import numpy as np
import pytest
from sklearn.decomposition import PCA

from ivcore import UserError
from ivcore_reduction.reducers import Coordinates, PrincipalComponents, PrincipalVariables

SHAPES = [(80, 30), (30, 200)]


def curves(runs, count, seed=0):
    random = np.random.default_rng(seed)
    time = np.linspace(0.1, 3, count)
    a, b, c = random.uniform(0.5, 2, (3, runs, 1))
    values = a * np.exp(-b * time) + 0.3 * np.sin(2 * c * time)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def by_the_book(values, keep, share):
    matrix, chosen = np.corrcoef(values.T), []
    while len(chosen) < len(keep) or 1 - np.trace(matrix) / len(matrix) < share:
        best = keep[len(chosen)] if len(chosen) < len(keep) else np.argmax((matrix**2).sum(axis=0))
        matrix = matrix - np.outer(matrix[best], matrix[best]) / matrix[best, best]
        chosen.append(best)
    return chosen


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("keep", [[], [7, 2]])
def test_principal_variables_match_the_correlation_matrix_recipe(shape, keep):
    values = curves(*shape)
    reduction = PrincipalVariables(variance=0.999).reduce(values, keep, most=20)
    assert reduction.elements.tolist() == by_the_book(values, keep, 0.999)


@pytest.mark.parametrize("shape", SHAPES)
def test_principal_components_match_scikit_learn(shape):
    values = curves(*shape)
    reduction = PrincipalComponents().reduce(values, [], most=20)
    reference = PCA(0.99).fit(values)
    assert np.allclose(
        values @ reduction.encode @ reduction.decode, reference.inverse_transform(reference.transform(values))
    )


@pytest.mark.parametrize("reducer", [PrincipalVariables(), PrincipalComponents(), Coordinates()])
def test_kept_elements_come_back_exactly_even_if_collinear(reducer):
    values = curves(40, 12)
    values[:, 5] = values[:, 4]
    reduction = reducer.reduce(values, [4, 5], most=6)
    assert np.array_equal((values @ reduction.encode @ reduction.decode)[:, [4, 5]], values[:, [4, 5]])
    assert not reduction.left_out[[4, 5]].any()


def test_the_variance_left_out_is_that_of_brute_force_refits():
    values = curves(25, 10)
    reduction = Coordinates().reduce(values, [1, 8], most=6)
    terms, errors = np.column_stack([np.ones(25), values[:, [1, 8]]]), []
    for run in range(25):
        others = np.arange(25) != run
        errors.append(values[run] - terms[run] @ np.linalg.lstsq(terms[others], values[others])[0])
    assert np.allclose(reduction.left_out, np.mean(np.square(errors), axis=0))


@pytest.mark.parametrize("reducer", [PrincipalVariables(), PrincipalComponents()])
def test_noise_stops_at_the_most_components_allowed(reducer):
    noise = np.random.default_rng(0).normal(size=(50, 40))
    assert len(reducer.reduce((noise - noise.mean(axis=0)) / noise.std(axis=0), [], most=5).decode) == 5


def test_chosen_coordinates_need_keep():
    with pytest.raises(UserError, match="keep"):
        Coordinates().reduce(curves(20, 5), [], most=5)
