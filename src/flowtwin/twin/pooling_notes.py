"""Says what a fit has pooled, without naming any of it."""

from collections.abc import Iterable, Iterator

from flowtwin.errors import listing
from flowtwin.privacy import LEAST_GROUP, OTHER
from flowtwin.twin.training_data import TrainingData

FEW = f"fewer than {LEAST_GROUP} cases"


def pooling_notes(data: TrainingData, rostered_pools: Iterable[str] = ()) -> Iterator[str]:
    for attribute in data.encoder.attributes:
        given = data.log.attributes[attribute.name][data.learned].dropna()
        if attribute.values is not None and not given.isin(attribute.values).all():
            fate = f'as "{OTHER}"' if OTHER in attribute.values else "with those that are missing"
            yield f'Values of "{attribute.name}" that {FEW} have are pooled {fate}, so that no patient stands out.'
    if data.rare_activities:
        yield (
            f'Activities that {FEW} have are pooled as "{OTHER}", or with one that shares their --seen, --left or '
            "staff. Where that still gives too few, their cases are not learned from."
        )
    studied = data.study.pools if data.study else {}
    if idle := [name for name in rostered_pools if name not in studied]:
        yield f"Pools of the roster that serve {FEW} are left out: {listing(idle)}."
