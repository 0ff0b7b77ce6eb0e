"""The Import page: facts from a file, a run from a zip, and the user's stored datasets."""

import streamlit as st

from kgc_core import access, api
from kgc_core.data.catalogue import SOURCES, sources
from kgc_core.runs import datasets, store
from kgc_core.ui import pickers, shell, url
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views.importing import facts_from_files, uploads

VIEWS = {"facts": "Facts from a file", "run": "A run from someone else", "own": "Your datasets"}


def import_run() -> None:
    """Draw the uploader for a run's zip, and open the run on request."""
    st.markdown(
        "Open a zip that the Discover page or `kgc export` made. It is checked first, none of it "
        "is run as code, and it replaces nothing of yours."
    )
    files = uploads(st.file_uploader("A run's zip"))
    if files and st.button("Open it", type="primary"):
        earlier = store.all_folders()
        with st.spinner("Checking the run…"):
            run = api.open_run(files[0])
        if run.folder in earlier:
            st.info(f"This run is here already, as {code(run.name)}.")
        else:
            results = " Its results are as the sender measured them." if run.has_metrics else ""
            st.success(f"Opened as {code(run.name)}, on {code(run.dataset)}.{results}")
        shell.link("Discover", "Find new facts with it", dataset=run.dataset, run=run.name)


def own_datasets() -> None:
    """Draw an imported dataset's report, with a button that deletes it."""
    own = {name: source for name, source in sources().items() if name not in SOURCES}
    if not own:
        st.info("Datasets that you import will be listed here.")
        return
    name = url.choice("Dataset", "own", list(own), url.get("dataset"), width=400)
    st.markdown(escape_markdown(own[name].about))
    with shell.show_errors():
        st.code(pickers.dataset(name).report, language=None, wrap_lines=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        shell.link("Dataset", "Browse it", dataset=name)
        with st.popover("Delete", icon=":material/delete:", key=f"delete-{name}"):
            if dependent_runs := datasets.runs_on(name):
                st.markdown(
                    f"First delete the runs that need it: {', '.join(map(code, dependent_runs))}."
                )
            else:
                st.markdown(f"Remove {code(name)} for good? Your own file is not touched.")
            deleting = st.button("Yes, delete it", disabled=bool(dependent_runs))
    if deleting:
        datasets.delete(name)
        removed = ["own", "dataset"] if url.get("dataset") == name else ["own"]
        url.update(dict.fromkeys(removed))
        st.rerun()


with shell.page(
    "Import",
    "Bring your own facts. See what was understood, and what became of every row, before anything "
    "is stored.",
):
    if access.read_only():
        shell.explain_lock("import facts", "Run KGC Explorer on your own computer for that.")
        raise shell.StopPage
    draw_view = {"facts": facts_from_files, "run": import_run, "own": own_datasets}
    draw_view[url.tabs(VIEWS)]()
