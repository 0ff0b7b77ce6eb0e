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

TAB_PARAM = "view"  # the parameter that names a page's open tab
ALL_OTHERS = "*"  # among `resets`, every other parameter but the open tab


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
    order: int = 0  # on the page, from the top


@dataclass
class TabState:
    """A tab's page, URL parameters and widgets.

    Hold `lock` to change it: a run of the script may start before the last one has stopped.
    """

    page: str = ""
    link: Params = field(default_factory=dict)  # as it was followed
    params: Params = field(default_factory=dict)
    previous_view: Params | None = None  # on the page before, during the first run of this one
    addresses: list[Params] = field(default_factory=list)  # all that a late request could bring
    widgets: dict[str, Widget] = field(default_factory=dict)
    drawn: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    submitted: dict[str, Any] | None = None  # the form's values when its button was clicked
    lock: RLock = field(default_factory=RLock)

    def arrive(self, page: str, link: Params) -> None:
        """Start afresh from an address."""
        self.page = page
        self.link = link
        self.widgets = {}
        self.submitted = None
        self._set_params(link)

    def _set_params(self, params: Params) -> None:
        self.params = params
        if params not in self.addresses:
            self.addresses.append(params)

    def change(self, values: Changes, resets: Iterable[str] = ()) -> None:
        """Set some parameters, and remove those that are None or are reset."""
        to_reset = set(resets)
        if ALL_OTHERS in to_reset:
            to_reset = {*self.params, *self.widgets} - {TAB_PARAM}
        for name in to_reset - values.keys():
            self.widgets.pop(name, None)
        merged = {**self.params, **dict.fromkeys(to_reset), **values}
        params = {}
        for name, value in merged.items():
            if value is not None:
                params[name] = [value] if isinstance(value, str) else value
        self._set_params(params)

    def apply_edits(self, reported: Mapping[str, Any]) -> None:
        """Apply what the user changed, given the browser's values by key, in the page's order."""
        for name, widget in sorted(self.widgets.items(), key=lambda item: item[1].order):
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
        """Return the widget to draw: the one on screen if it shows just this, or a new one."""
        widget = self.widgets.get(name)
        if widget is None or (widget.value, widget.options) != (value, options):
            # A tab outlives a restart of the server, so a count would give a key twice.
            widget = Widget(f"url-{name}-{uuid4().hex}", options, value, value, changes, resets)
        widget.changes = changes
        widget.resets = resets
        widget.order = len(self.drawn)
        self.widgets[name] = widget
        self.drawn.append(name)
        return widget

    def values(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return, by key, the values of those of these widgets that have not been replaced."""
        current = {widget.key: widget.value for widget in self.widgets.values()}
        return {key: current[key] for key in keys if key in current}

    def drawn_keys(self) -> list[str]:
        """Return the keys of the widgets that this run of the script has drawn so far."""
        return [self.widgets[name].key for name in self.drawn if name in self.widgets]

    def forget_undrawn(self) -> None:
        """Drop the widgets that a complete page left out, as the browser does."""
        self.widgets = {name: self.widgets[name] for name in self.drawn if name in self.widgets}
