from pathlib import Path

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS
from kgc_core.importing.sources import Upload

SAMPLES = Path(__file__).with_name("samples")
FACTS = [
    ("Ann", "knows", "Bo"),
    ("Ann", "works at", "Mill"),
    ("Bo", "knows", "Cy Young"),
    ("Bo", "works at", "Mill"),
    ("Cy Young", "knows", "Ann"),
]


def lines(layout, header="", facts=FACTS):
    """The facts as text, each in a layout such as "{h},{r},{t}"; `n` counts them."""
    rows = [layout.format(h=h, r=r, t=t, n=n) for n, (h, r, t) in enumerate(facts)]
    return "\n".join([header] * bool(header) + rows) + "\n"


def read(content, name="file", **options):
    """From text, bytes, or several files by name."""
    files = content if isinstance(content, dict) else {name: content}
    uploads = [Upload(n, c.encode() if isinstance(c, str) else c) for n, c in files.items()]
    return kgc.preview_import(uploads, **options)


def facts_of(imported, split="facts"):
    data = getattr(imported, "data", imported)
    return sorted(getattr(data, split)[COLUMNS].itertuples(index=False, name=None))


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path
