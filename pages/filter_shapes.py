"""The Filter shapes page: Miao's study of filter heights, and one triple inside ConvKB."""

from kgc_core.ui import pickers, shell, url
from kgc_core.ui.views import filter_study, inside_convkb, study_form

VIEWS = {
    "study": ("Do taller filters help?", filter_study.results),
    "inside": ("Inside one triple", inside_convkb.one_triple),
    "pyramid": ("DP-ConvKB's pyramid", inside_convkb.pyramid),
    "new": ("Run a study", study_form.new_study),
}

with shell.page(
    "Filter shapes",
    "ConvKB slides 1x3 filters down a fact's three vectors. MF-ConvKB adds taller filters, and "
    "DP-ConvKB a pyramid of layers.",
):
    dataset = pickers.dataset_name()
    labels = {name: label for name, (label, _) in VIEWS.items()}
    _, draw_view = VIEWS[url.tabs(labels, resets=["run", "filter", "row"])]
    draw_view(dataset)
