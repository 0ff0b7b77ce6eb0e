"""What one browser tab shows, as the server knows it.

With every request the browser sends its address and the values of all its widgets, as they were
when it sent it. The answer to an earlier request may have been on its way then, so neither says
what the user wants now. The view is therefore kept here, and two things alone change it from
outside: arriving by a link, and a value that differs from the same widget's last one.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from threading import RLock
from typing import Any
from uuid import uuid4

Params = dict[str, list[str]]
Changes = Mapping[str, str | list[str] | None]

TABS = "view"
OTHERS = "*"  # among `resets`, every other parameter but the open tab


@dataclass
class Widget:
    """A widget in the browser, whose value only the user changes.

    To show another value, the server draws a new widget in its place. A value pushed into the old
    one could be lost on the way, or be overtaken by a request that still has the previous one.
    """

    key: str
    options: Any
    initial: Any
    value: Any
    changes: Callable[[Any], Changes]
    resets: Collection[str]
    place: int = 0


@dataclass
class TabState:
    """Hold `lock` to change it: a run of the script may start before the last one has stopped."""

    page: str = ""
    link: Params = field(default_factory=dict)  # as it was followed
    params: Params = field(default_factory=dict)
    view_left: Params | None = None  # on the page before, during the first run of this one
    addresses: list[Params] = field(default_factory=list)  # all that a late request could bring
    widgets: dict[str, Widget] = field(default_factory=dict)
    drawn: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    submitted: dict[str, Any] | None = None  # the form's values when its button was clicked
    lock: RLock = field(default_factory=RLock)

    def arrive(self, page: str, link: Params) -> None:
        """Start afresh from an address."""
        self.page, self.link, self.widgets, self.submitted = page, link, {}, None
        self._show(link)

    def _show(self, params: Params) -> None:
        self.params = params
        if params not in self.addresses:
            self.addresses.append(params)

    def change(self, values: Changes, resets: Iterable[str] = ()) -> None:
        """Set some parameters, and remove those that are None or are reset."""
        void = set(resets)
        if OTHERS in void:
            void = {*self.params, *self.widgets} - {TABS}
        for name in void - values.keys():
            self.widgets.pop(name, None)
        merged = {**self.params, **dict.fromkeys(void), **values}
        self._show(
            {k: [v] if isinstance(v, str) else v for k, v in merged.items() if v is not None}
        )

    def take_edits(self, reported: Mapping[str, Any]) -> None:
        """Apply what the user changed, given the browser's values by key, in the page's order."""
        for name, widget in sorted(self.widgets.items(), key=lambda item: item[1].place):
            value = reported.get(widget.key, widget.value)
            if name in self.widgets and value != widget.value:
                widget.value = value
                if changes := widget.changes(value):
                    self.change(changes, widget.resets)

    def widget(
        self,
        name: str,
        value: Any,
        options: Any,
        changes: Callable[[Any], Changes],
        resets: Collection[str],
    ) -> Widget:
        """The widget to draw next: the one on screen if it shows just this, or else a new one."""
        widget = self.widgets.get(name)
        if widget is None or (widget.value, widget.options) != (value, options):
            # A tab outlives a restart of the server, so a count would give a key twice.
            widget = Widget(f"url-{name}-{uuid4().hex}", options, value, value, changes, resets)
        widget.changes, widget.resets, widget.place = changes, resets, len(self.drawn)
        self.widgets[name] = widget
        self.drawn.append(name)
        return widget

    def values(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those of these widgets that have not been replaced."""
        current = {widget.key: widget.value for widget in self.widgets.values()}
        return {key: current[key] for key in keys if key in current}

    def drawn_keys(self) -> list[str]:
        """The keys of the widgets that this run of the script has drawn so far."""
        return [self.widgets[name].key for name in self.drawn if name in self.widgets]

    def forget_undrawn(self) -> None:
        """Drop the widgets that a complete page left out, as the browser does."""
        self.widgets = {name: self.widgets[name] for name in self.drawn if name in self.widgets}
