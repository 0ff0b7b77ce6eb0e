from dataclasses import replace

import kgc_core as kgc
from tests.aids.aided_methods import Aided
from tests.helpers import dataset_of

MODEL = "tests.aids.aided_methods:Aided"


def toy(name="toy", **changes):
    data = dataset_of(
        ["a r b", "b r c", "c r d", "d r a", "a s c", "b s d"],
        valid=["a r c"],
        test=["b r d"],
        entity_names={"a": "Anna"},
        entity_descriptions={"b": "a long story"},
    )
    return replace(data, name=name, **changes)


def train(name, model=Aided, data=None, **settings):
    return kgc.train(data or toy(), model, name=name, progress=False, **settings)


def scores(run, head="a", **changes):
    answers = run.predict(head, "r", top=None, **changes)
    return dict(zip(answers["entity"], answers["score"], strict=True))
