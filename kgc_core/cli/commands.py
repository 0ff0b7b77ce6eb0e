"""The list of commands, in the order and under the headings of `kgc --help`."""

from collections.abc import Callable

from cyclopts import App, Group

import kgc_core
from kgc_core.cli import answering, app, data, models, papers, results, runs, sweeps, training
from kgc_core.cli.flags import DEFAULTS
from kgc_core.cli.help import TwoColumns

COMMANDS: dict[str, list[Callable[..., object]]] = {
    "Start": [app.app, training.doctor],
    "Datasets": [data.datasets, data.stats, data.import_, data.delete_dataset],
    "Models": [models.models, models.settings, models.check_model],
    "Training": [training.train, training.stop, training.resume],
    "Results": [results.evaluate, results.compare, results.calibration],
    "Answers": [
        answering.predict,
        answering.explain,
        answering.rules,
        answering.discover,
        answering.score,
    ],
    "Runs": [
        *(runs.runs, runs.add_run, runs.export, runs.open_),
        *(runs.delete, runs.restore, runs.empty_trash),
    ],
    "Experiments": [sweeps.sweep, sweeps.tune, sweeps.sweeps, papers.reproduce],
}


def build_parser() -> App:
    """Return the Cyclopts app. `empty_trash` is typed as `empty-trash`, `open_` as `open`."""
    parser = App(
        name="kgc",
        help=kgc_core.__doc__,
        version=kgc_core.__version__,
        default_parameter=DEFAULTS,
        group_parameters=Group("Options", sort_key=0),
        group_commands=Group("Options", sort_key=len(COMMANDS)),  # --help and --version
        help_format="plaintext",
        help_formatter=TwoColumns(),
    )
    parser["--help"].help = "Show this, or after a command, its arguments."
    parser["--version"].help = "Show the version."
    for section, (heading, functions) in enumerate(COMMANDS.items()):
        group = Group(heading, sort_key=section)
        for position, function in enumerate(functions):
            parser.command(function, group=group, sort_key=position, version_flags=[])
    return parser
