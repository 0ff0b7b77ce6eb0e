import os
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psutil
import pytest
import torch

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.data.graph import Graph
from kgc_core.evaluation.ranking import checked_scorer, rank_predictor
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import fields_of, model_class, neural_models
from kgc_core.models.neural import NeuralPredictor
from kgc_core.runs.creation import create_run
from kgc_core.training.devices import available_devices

LONG = pytest.mark.skipif(not os.environ.get("KGC_TEST_LONG"), reason="takes a minute")
ROOT = Path(__file__).parents[1]
SHARED_DATASETS = Path(os.environ.get("KGC_TEST_DATASETS", ROOT.parent / "shared" / "datasets"))

# The classes of the built-in neural models.
MODELS = {name: model_class(name) for name in neural_models()}

# Settings under which a run on the world graph takes about a second.
TINY = {"dim": 4, "epochs": 2, "batch_size": 4096, "valid_sample": 40, "test_sample": 100}
ENDLESS = TINY | {"epochs": 100_000, "patience": 0, "validate_every": 50}
DEVICES = [
    pytest.param(
        name, marks=pytest.mark.skipif(name not in available_devices(), reason=f"no {name}")
    )
    for name in ("cpu", "cuda", "mps")
]


def rank_model(model, queries, known):
    return rank_predictor(NeuralPredictor(model), queries, known)


def scorer_for(model, entities):
    return checked_scorer(NeuralPredictor(model), entities)


def parsed(model, values):
    """A neural model's `options` and `training`, with `build`."""
    return Recipe.from_values(model, values).parsed


def queued_run(data, model, preset, changes, **options):
    return create_run(data, resolve(data, model, preset, changes), preset, **options)


def plainly():
    """A context in which no fast path is taken."""
    return patch.dict(os.environ, KGC_PLAIN="1")


def tiny_settings(model, **changes):
    settings = TINY | {"negatives": 2}
    if MODELS[model].starts_warm:
        settings["warm_epochs"] = 2
    if model in ("capse", "kbgat"):
        settings |= {"filters": 2}
    if "inception" in model:
        settings |= {"channels": 2, "batch_size": 512, "epochs": 1}
    return settings | changes


def train_tiny(model="transe", name=None, **changes):
    return kgc.train("world", model, name=name, progress=False, **tiny_settings(model, **changes))


def as_flags(settings):
    return ["--set", *(f"{key}={value}" for key, value in settings.items())]


def dataset_of(train, valid=(), test=(), **names):
    """From facts written as "head relation tail"."""
    splits = ([fact.split() for fact in facts] for facts in (train, valid, test))
    return Dataset("toy", *(pd.DataFrame(s, columns=COLUMNS, dtype=str) for s in splits), **names)


def random_graph(entities=12, relations=3, facts=40, seed=0):
    generator = torch.Generator().manual_seed(seed)
    sizes = (entities, relations, entities)
    columns = [torch.randint(size, (facts,), generator=generator) for size in sizes]
    return Graph(torch.stack(columns, 1).unique(dim=0), entities, relations)


def own_dataset():
    """A small random graph without loops, imported as "own"."""
    triples = random_graph(30, 3, 300).triples.tolist()
    return kgc.import_dataset([(f"e{h}", f"r{r}", f"e{t}") for h, r, t in triples if h != t], "own")


def own_run(model="complex", **changes):
    settings = {"dim": 4, "epochs": 3, "validate_every": 1, "init_scale": 0.5}
    settings = {key: value for key, value in settings.items() if key in fields_of(model)}
    return kgc.train(own_dataset(), model, progress=False, **settings | changes)


def random_model(name, graph=None, **options):
    """A model in evaluation mode whose every weight is noise, so that none can be ignored."""
    torch.manual_seed(0)
    model = MODELS[name](graph or random_graph(), MODELS[name].options_type(**options))
    for parameter in model.parameters():
        parameter.data.normal_(std=0.4)
    return model.eval()


def array(tensor):
    return tensor.detach().double().numpy()


def all_scores(model):
    """(entity, directed relation, candidate), as the ranker would get them."""
    graph = model.graph
    shape = (graph.num_entities, 2 * graph.num_relations)
    entity, relation = torch.cartesian_prod(*map(torch.arange, shape)).T
    scores = model(entity, relation, None, model.encode_graph(entity))
    return array(scores).reshape(*shape, -1)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came about"
        time.sleep(0.05)
    return value


def job_processes(home, module="kgc_core.jobs"):
    """The dispatchers and workers that serve this home, and no others."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_job = any(word.startswith(module) for word in process.cmdline()[1:4])
            if is_job and process.environ().get("KGC_HOME") == str(home):
                found.append(process)
    return found


def stop_jobs(home):
    while (home / "runs" / ".queue").exists() and (processes := job_processes(home)):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
