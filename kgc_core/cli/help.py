"""The layout of `--help`: two columns of plain text, which read the same in a pipe."""

import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

_LABEL_WIDTHS = {"command": 20, "parameter": 28}


class TwoColumns:
    """A Cyclopts help formatter."""

    def render_usage(self, console: "Console", options: "ConsoleOptions", usage: object) -> None:
        console.out(f"Usage: {usage}", highlight=False)

    def __call__(self, console: "Console", options: "ConsoleOptions", panel: "HelpPanel") -> None:
        """Print a heading with its commands or arguments."""
        if not panel.entries:
            return
        indent = _LABEL_WIDTHS[panel.format]
        width = max(console.width - indent, 20)
        lines = [f"{panel.title}:"]
        for entry in panel.entries:
            label = "  " + ", ".join(entry.display_labels_with_metavar)
            text = textwrap.wrap(_description(entry), width, break_on_hyphens=False)
            if text and len(label) + 2 <= indent:
                label = label.ljust(indent) + text.pop(0)
            lines += [label, *(" " * indent + line for line in text)]
        console.out(*lines, "", sep="\n", highlight=False)


def _description(entry: "HelpEntry") -> str:
    text = entry.description.primary_renderable.plain.strip()
    return f"{text}; default: {entry.default}" if entry.default else text
