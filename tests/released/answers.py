"""What a user can see of runs and sweeps, as JSON values, through the documented API alone.

The released code wrote expected.json with these functions, and the tests call them again.
"""

import json

import kgc_core as kgc

PLUG_INS = "released_models:HolE,released_models:Warm"
QUERIES = [{"head": "e0", "relation": "next"}, {"relation": "group", "tail": "e4"}]
METRICS = ["mrr", "mr", "hits@1", "hits@10", "tie_rate"]


def columns(table):
    """Return a DataFrame as a list for each column, with None for what is missing."""
    rows = json.loads(table.to_json(orient="records", double_precision=6))
    return {column: [row[column] for row in rows] for column in table.columns}


def of_dataset(name):
    data = kgc.load_dataset(name)
    splits = {"train": data.train, "valid": data.valid, "test": data.test}
    return {split: sorted(facts.to_numpy().tolist()) for split, facts in splits.items()}


def results(run):
    """Return what needs neither the weights nor the model's code."""
    found = {
        "dataset": run.dataset,
        "model": run.model,
        "status": run.status,
        "settings": json.loads(json.dumps(dict(run.settings))),
        "history": columns(run.history),
        "has_metrics": run.has_metrics,
    }
    if run.has_metrics:
        found["metrics"] = columns(run.evaluate()[METRICS])
        found["by_relation"] = columns(run.evaluate("relation")[["relation", "queries", "mrr"]])
    return found


def predictions(run):
    """Return every entity's score for each query, or None if the run has no weights yet."""
    if run.history.empty:
        return None
    tables = [columns(run.predict(**query, top=None)) for query in QUERIES]
    return [dict(zip(table["entity"], table["score"], strict=True)) for table in tables]


def of_run(run):
    return results(run) | {"predictions": predictions(run)}


def of_sweep(sweep):
    tables = {"table": sweep.table(), "runs": sweep.runs(), "trials": sweep.trials()}
    return {name: columns(table) for name, table in tables.items()}


def _own_runs():
    table = kgc.runs_table()
    return table[table["dataset"].str.startswith("tiny")]


def run_names():
    """Return the names of the runs on the made-up graphs, which leaves out the shipped ones."""
    return sorted(_own_runs()["name"])


def runs_listing():
    table = _own_runs().sort_values("name")
    return columns(table[["name", "dataset", "model", "preset", "status", "mrr"]])


def sweeps_listing():
    table = kgc.sweeps_table()
    return columns(table[table["datasets"] == "tiny"].sort_values("name"))


def comparison(names):
    return columns(kgc.compare(names)[["run", "seeds", "queries", "mrr", "mrr_sd"]])
