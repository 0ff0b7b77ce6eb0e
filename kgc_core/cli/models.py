"""The commands that list models and their settings, and check a model of the user's."""

from collections.abc import Sequence
from typing import Annotated

from kgc_core.cli.flags import DatasetName, Json, ModelName, Preset, one, several
from kgc_core.cli.output import print_rows, print_table
from kgc_core.cli.pairs import single_values
from kgc_core.errors import KgcError, lookup


def models(*, as_json: Json = False) -> None:
    """List the models."""
    from kgc_core.methods.registry import describe, model_names

    rows = []
    for name in model_names():
        try:
            description = describe(name)
        except KgcError as error:  # one broken plug-in must not hide the rest
            description = str(error)
        rows.append({"name": name, "about": description})
    print_rows(rows, as_json)


def settings(
    dataset: DatasetName,
    model: ModelName,
    /,
    *,
    preset: Preset = "quick",
    minutes: Annotated[float, one("MINUTES", "as chosen for a time budget")] = 0,
    as_json: Json = False,
) -> None:
    """List a model's settings, with sources."""
    from kgc_core import api
    from kgc_core.methods.presets import preset_values, settings_by_group
    from kgc_core.methods.registry import chosen_by_user, fields_of
    from kgc_core.settings import PRESETS, as_text

    model = chosen_by_user(model)
    preset = lookup("preset", preset, PRESETS)
    fields = fields_of(model)
    values = preset_values(preset, model, api.load_dataset(dataset), minutes)
    rows = [
        {
            "name": key,
            "group": group,
            "value": as_text(values[key].value) if key in values else "",
            "about": fields[key].description,
            "source": values[key].source if key in values else "to be given",
        }
        for group, keys in settings_by_group(model).items()
        for key in keys
    ]
    print_rows(rows, as_json)


def check_model(
    model: ModelName,
    /,
    *,
    options: Annotated[
        Sequence[str], several("KEY=VALUE", "its options; default: dim=12", name="--set")
    ] = (),
    as_json: Json = False,
) -> None:
    """Run the conformance checks on a model of yours."""
    from kgc_core import api

    table = api.check_model(model, **single_values(options))
    print_table(table, as_json)
    if failed := (~table["passed"]).sum():
        raise KgcError(f"{failed} of the {len(table)} checks failed.")
