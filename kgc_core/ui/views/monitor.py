"""One run as it goes: status, curves, log, and the buttons that apply."""

from contextlib import suppress

import streamlit as st

from kgc_core import access, api, files
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.jobs.submit import submit_resume
from kgc_core.methods.aids import labelled
from kgc_core.methods.presets import preset_values
from kgc_core.methods.registry import model_names
from kgc_core.models.abilities import Ability
from kgc_core.runs import trash
from kgc_core.runs.folder import LOG, RunFolder
from kgc_core.runs.outside.caveats import metric_notes
from kgc_core.runs.records import ACTIVE, Record, State, duration
from kgc_core.settings import PRESETS
from kgc_core.ui import caches, shell, url
from kgc_core.ui.charts.training import curves
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views.settings_form import ALL_SETTINGS, changed
from kgc_core.ui.widgets import chart

_NOT_RUNNING = {
    "queued": "Queued: it starts when the runs before it have ended.",
    "stopped": "Stopped. Resume {resume}.",
    "interrupted": "Interrupted: its process died. Resume {resume}.",
}


def _status(run: api.Run, state: State) -> None:
    if state.status == "running":
        st.progress(state.progress, f"Running: {escape_markdown(state.activity)}")
    elif state.status == "done" and state.mrr is None:
        st.success(
            f"Done in {duration(state.seconds)}. No facts were held out, so it has no metrics."
        )
    elif state.status == "done":
        queries = f"{'a sample of' if state.sampled else 'all'} {state.queries:,} queries"
        weights = f", with the weights of epoch {state.best_epoch}" if state.best_epoch else ""
        figure = labelled(f"**{state.mrr:.3f}**", run.aids)
        result = f"Test MRR {figure} on {queries}{weights}."
        if run.outside:
            st.success(result)
            st.info(escape_markdown(" ".join(metric_notes(run.name, run.record, state))))
        else:
            st.success(f"Done in {duration(state.seconds)}. {result}")
        with shell.show_errors():
            verdict = caches.verdict(run)
            if not verdict.better:
                st.warning(verdict.text)
    elif state.status == "failed":
        st.error(escape_markdown(f"Failed. {state.error}"))
    else:
        steps = [step for step in ("epoch", "fold") if run.settings.get(f"{step}s")]
        resume = f"goes on from the last saved {steps[0]}" if steps else "starts it again"
        st.info(_NOT_RUNNING[state.status].format(resume=resume))


def _delete_button(folder: RunFolder) -> None:
    if folder.shipped or access.read_only():
        return
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{folder.name}"):
        st.markdown(f"Move {code(folder.name)} to the trash?")
        if st.button("Yes, delete it", key=f"really-delete-{folder.name}"):
            trash.discard(folder)
            st.session_state["deleted"] = folder.name
            url.update({"run": None})
            st.rerun()


def _copy_settings(record: Record, data: Dataset) -> None:
    """Fill the Train page's form with a run's model, preset and settings."""
    preset = record.preset if record.preset in PRESETS else PRESETS[0]
    presets = preset_values(preset, record.model, data, record.settings.get("minutes", 0))
    changes = changed(record.settings, presets)
    url.update({"model": record.model, "preset": preset, **changes}, resets=ALL_SETTINGS)
    st.rerun()


def _result_links(folder: RunFolder, state: State, data: Dataset) -> None:
    """Draw links to the pages that use a finished run."""
    if state.mrr is not None:
        runs = [folder.name]
        shipped = f"{data.name}-{folder.record().model}"
        if shipped != folder.name and (files.EXAMPLES / shipped).is_dir():
            runs.append(shipped)
        shell.link("Compare", "Compare it", run=runs)
    abilities = api.Run(folder).abilities
    if Ability.REASONS in abilities:
        shell.link("Reasons", "See its reasons", run=folder.name)
    if Ability.ANSWERS in abilities:
        shell.link("Discover", "Find new facts", run=folder.name)
    elif Ability.EMBEDDINGS in abilities:
        shell.link("Embeddings", "See its embeddings", run=folder.name)


def _stop_or_resume_button(folder: RunFolder, state: State) -> None:
    if state.status in ACTIVE:
        if st.button("Stop", icon=":material/stop:", disabled=folder.stop_requested):
            folder.stop()
            st.rerun()
    elif st.button("Resume", icon=":material/play_arrow:"):
        submit_resume(folder)
        st.rerun()


def _buttons(folder: RunFolder, state: State, data: Dataset) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if state.status == "done":
            _result_links(folder, state, data)
        elif not access.read_only():
            _stop_or_resume_button(folder, state)
        record = folder.record()
        can_train = record.model in model_names()
        if can_train and st.button("Copy settings", icon=":material/content_copy:"):
            _copy_settings(record, data)
        if state.status not in ACTIVE:
            _delete_button(folder)


def _warm_start(run: api.Run, state: State) -> api.Run | None:
    """Return the run that this one starts from, unless it is gone or another has its name."""
    if not (state.warm_start and run.record.parents):
        return None
    with suppress(KgcError):
        start = api.load_run(state.warm_start)
        if start.record.key == run.record.parents[-1].key(run.record.fingerprint):
            return start
    return None


def _curves(run: api.Run, state: State) -> None:
    """Draw the run's curves, or until it has some its warm start's, and say what that reached."""
    start = _warm_start(run, state)
    shown = run if state.history or start is None else start
    shown_state = shown.folder.state()
    if shown_state.history:
        epochs = shown.settings.get("epochs", 1)
        chart(curves(shown.history, epochs, shown_state.best_epoch), "curves")
    if not shown_state.history and "epochs" not in run.settings:
        valid = f" Its validation MRR is {state.valid['mrr']:.3f}." if "mrr" in state.valid else ""
        st.caption(f"This model has no epochs, so there are no curves.{valid}")
    elif not shown_state.history:
        st.caption("Curves begin after the first epoch, which may follow a TransE warm start.")
    elif shown is not run:
        st.caption(f"These are the curves of its TransE warm start, {code(shown.name)}.")
    elif start and start.has_metrics:
        mrr = labelled(f"{start.folder.state().mrr:.3f}", start.aids)
        st.caption(f"It began from {code(start.name)}, whose own test MRR is {mrr}.")


def _draw_run(folder: RunFolder, data: Dataset) -> None:
    with shell.show_errors():
        run = api.Run(folder)
        state = folder.state()
        _status(run, state)
        if state.advice and state.status in ACTIVE:
            st.info(escape_markdown(state.advice))
        if not run.outside:
            _curves(run, state)
        _buttons(folder, state, data)
        if (folder.path / LOG).exists():
            with st.expander("Log", expanded="epochs" not in run.settings):
                st.code((folder.path / LOG).read_text("utf-8", "replace")[-5000:], language=None)


def monitor(folder: RunFolder, data: Dataset) -> None:
    """Draw a run, and again every second while it is queued or running."""
    try:
        folder.record()
        active = folder.state().status in ACTIVE
    except KgcError as error:
        st.error(escape_markdown(str(error)))
        _delete_button(folder)
    else:
        st.fragment(_draw_run, run_every=1 if active else None)(folder, data)


def _restore(name: str) -> None:
    folder = trash.restore(name)
    st.session_state.pop("deleted", None)
    with suppress(KgcError):  # a damaged run is listed under every dataset
        url.update({"dataset": folder.record().dataset})
    url.update({"run": folder.name})
    st.rerun()


def undo_offer() -> None:
    """Draw an Undo button for the run that this tab deleted last, while it is in the trash."""
    name = st.session_state.get("deleted", "")
    if name in trash.deleted():
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(f"{code(name)} is in the trash.")
            if st.button("Undo", icon=":material/undo:"):
                _restore(name)


def trash_list() -> None:
    """Draw the deleted runs, with buttons to restore one and to empty the trash."""
    deleted = trash.deleted()
    if not deleted:
        return
    with st.expander(f"Trash ({len(deleted)})", icon=":material/delete:"):
        name = st.selectbox("Deleted run", list(deleted))
        with st.container(horizontal=True):
            if st.button("Restore", icon=":material/undo:"):
                _restore(name)
            with st.popover("Empty the trash"):
                st.markdown("Remove all these runs for good? This cannot be undone.")
                if st.button("Yes, empty it"):
                    api.empty_trash()
                    st.rerun()
