"""One run as it goes: status, curves, log, and the buttons that apply."""

import streamlit as st

from kgc_core.api import Run
from kgc_core.errors import KgcError
from kgc_core.jobs.submit import submit_resume
from kgc_core.runs.folder import LOG, RunFolder
from kgc_core.runs.records import ACTIVE, State, duration
from kgc_core.ui import shell
from kgc_core.ui.charts.training import curves
from kgc_core.ui.text import code, prose
from kgc_core.ui.widgets import chart

_NOT_RUNNING = {
    "queued": "Queued: it starts when the runs before it have ended.",
    "stopped": "Stopped. Resume goes on from the last saved epoch.",
    "interrupted": "Interrupted: its process died. Resume goes on from the last saved epoch.",
}


def _status(state: State) -> None:
    if state.status == "running":
        st.progress(state.progress, f"Running: {prose(state.activity)}")
    elif state.status == "done":
        queries = f"{'a sample of' if state.sampled else 'all'} {state.queries:,} queries"
        st.success(
            f"Done in {duration(state.seconds)}. Test MRR **{state.mrr:.3f}** on {queries}, "
            f"with the weights of epoch {state.best_epoch}."
        )
    elif state.status == "failed":
        st.error(prose(f"Failed. {state.error}"))
    else:
        st.info(_NOT_RUNNING[state.status])


def _delete_button(folder: RunFolder) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{folder.name}"):
        st.markdown(f"Delete {code(folder.name)} for good?")
        if st.button("Yes, delete it", key=f"really-delete-{folder.name}"):
            folder.delete()
            st.rerun()


def _buttons(folder: RunFolder, state: State) -> None:
    with st.container(horizontal=True):
        if state.status in ACTIVE:
            if st.button("Stop", icon=":material/stop:", disabled=folder.stop_requested):
                folder.stop()
                st.rerun()
            return
        if state.status == "done":
            shell.link("Compare", "Compare it")
        elif st.button("Resume", icon=":material/play_arrow:"):
            submit_resume(folder)
            st.rerun()
        if not folder.shipped:
            _delete_button(folder)


def _watch(folder: RunFolder) -> None:
    with shell.showing_errors():
        state = folder.state()
        _status(state)
        chart(curves(Run(folder).history, folder.record().settings["epochs"], state.best_epoch))
        _buttons(folder, state)
        if (folder.path / LOG).exists():
            with st.expander("Log"):
                st.code((folder.path / LOG).read_text("utf-8", "replace")[-5000:], language=None)


def monitor(folder: RunFolder) -> None:
    """Draws itself again every second while the run is queued or running."""
    try:
        folder.record()
        active = folder.state().status in ACTIVE
    except KgcError as damage:
        st.error(prose(str(damage)))
        _delete_button(folder)
    else:
        st.fragment(_watch, run_every=1 if active else None)(folder)
