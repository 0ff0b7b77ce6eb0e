"""The datasets that can be asked for by name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kgc_core import access
from kgc_core.data import stored
from kgc_core.data.dataset import Dataset
from kgc_core.data.download import OnProgress, RemoteFile, fetch, fetch_optional
from kgc_core.data.readers import read_labels, read_pairs, read_split_archive, read_split_files
from kgc_core.errors import KgcError, lookup

WORLD = Path(__file__).with_name("world")

_GITHUB = "https://raw.githubusercontent.com"
_CONVE = f"{_GITHUB}/TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca"
_KG_BERT = f"{_GITHUB}/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data"
_CODEX = f"{_GITHUB}/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data"


@dataclass(frozen=True)
class Source:
    """A dataset's files, and a reader that takes their paths. `extras` only add names."""

    about: str
    credit: str
    read: Callable[..., Dataset]
    files: tuple[RemoteFile, ...] = ()
    extras: tuple[RemoteFile, ...] = ()

    @property
    def ready(self) -> bool:
        """Whether it opens without a download."""
        return all(file.is_intact() for file in self.files)


def _world() -> Dataset:
    train, valid, test = read_split_files(WORLD)
    return Dataset("world", train, valid, test, entity_types=read_pairs(WORLD / "types.txt"))


def _wn18rr(archive: Path, entities: Path, relations: Path) -> Dataset:
    train, valid, test = read_split_archive(archive)
    entries = {key: text.partition(", ") for key, text in read_pairs(entities).items()}
    words = {key: word for key, (word, _, _) in entries.items()}
    glosses = {key: gloss for key, (_, _, gloss) in entries.items() if gloss}
    names = words, read_pairs(relations)
    return Dataset("wn18rr", train, valid, test, *names, entity_descriptions=glosses)


def _fb15k237(archive: Path, entities: Path) -> Dataset:
    train, valid, test = read_split_archive(archive)
    return Dataset("fb15k-237", train, valid, test, read_pairs(entities))


def _umls(archive: Path) -> Dataset:
    train, valid, test = read_split_archive(archive)
    return Dataset("umls", train, valid, test)


def _codex_s(first: Path, _valid: Path, _test: Path, relations: Path, *names: Path) -> Dataset:
    train, valid, test = read_split_files(first.parent)
    entity_names = read_labels(*names) if names else {}
    return Dataset("codex-s", train, valid, test, entity_names, read_labels(relations))


SOURCES = {
    "world": Source(
        "Cities, countries, languages, currencies and time zones; "
        "capitals, borders and countries are as GeoNames gives them.",
        "Data: GeoNames (CC BY 4.0). Language, script and currency names: Unicode CLDR.",
        _world,
    ),
    "wn18rr": Source(
        "Word senses from WordNet and the relations between them.",
        "Dettmers, Minervini, Stenetorp and Riedel 2018. Names: the KG-BERT repository.",
        _wn18rr,
        (
            RemoteFile(
                "WN18RR/WN18RR.tar.gz",
                f"{_CONVE}/WN18RR.tar.gz",
                "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060",
            ),
            RemoteFile(
                "WN18RR/entity2text.txt",
                f"{_KG_BERT}/WN18RR/entity2text.txt",
                "8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f",
            ),
            RemoteFile(
                "WN18RR/relation2text.txt",
                f"{_KG_BERT}/WN18RR/relation2text.txt",
                "91b1de5585d686ed31498d50f1c4eed44ba9486dffbbcc0c28927ac884184918",
            ),
        ),
    ),
    "fb15k-237": Source(
        "People, films, places and awards from Freebase.",
        "Toutanova and Chen 2015. Names: the KG-BERT repository.",
        _fb15k237,
        (
            RemoteFile(
                "FB15k-237/FB15k-237.tar.gz",
                f"{_CONVE}/FB15k-237.tar.gz",
                "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8",
            ),
            RemoteFile(
                "FB15k-237/entity2text.txt",
                f"{_KG_BERT}/FB15k-237/entity2text.txt",
                "16beedcfad3d32696e8b0b98cfa0f5eeb144f5142225f227a64fd9ce37447da5",
            ),
        ),
    ),
    "umls": Source(
        "Biomedical concept types from the Unified Medical Language System.",
        "Splits as distributed with ConvE (Dettmers et al. 2018).",
        _umls,
        (
            RemoteFile(
                "umls/umls.tar.gz",
                f"{_CONVE}/umls.tar.gz",
                "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd",
            ),
        ),
    ),
    "codex-s": Source(
        "People, countries and organisations from Wikidata.",
        "Safavi and Koutra 2020.",
        _codex_s,
        (
            RemoteFile(
                "codex-s/train.txt",
                f"{_CODEX}/triples/codex-s/train.txt",
                "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
            ),
            RemoteFile(
                "codex-s/valid.txt",
                f"{_CODEX}/triples/codex-s/valid.txt",
                "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
            ),
            RemoteFile(
                "codex-s/test.txt",
                f"{_CODEX}/triples/codex-s/test.txt",
                "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
            ),
            RemoteFile(
                "codex-s/relations.json",
                f"{_CODEX}/relations/en/relations.json",
                "2b467fab26430a0500e5fe82cdb9b3c4fbcfda01827ff3bfa833dc5470ad92f7",
            ),
        ),
        extras=(
            RemoteFile(
                "codex-s/entities.json",
                f"{_CODEX}/entities/en/entities.json",
                "4d16d7251779deae3b264da1a43a73ed944f4932",
            ),
        ),
    ),
}


@dataclass(frozen=True)
class _StoredReader:
    """The reader of an imported dataset. `id` makes it unequal to an earlier one of that name."""

    folder: Path
    id: str

    def __call__(self) -> Dataset:
        return stored.read_dataset(self.folder)


def _stored_source(folder: Path) -> Source:
    """Return an imported dataset's source. A damaged one has the error as its description."""
    try:
        card = stored.read_card(folder)
    except KgcError as error:
        return Source(str(error), "", _StoredReader(folder, ""))
    return Source(card.about, "", _StoredReader(folder, card.id))


def sources() -> dict[str, Source]:
    """Return the built-in datasets, then the imported ones that the caller may see."""
    own = [folder for folder in stored.folders() if access.may_show_dataset(folder.name)]
    return SOURCES | {folder.name: _stored_source(folder) for folder in own}


def load_dataset(name: str, on_progress: OnProgress | None = None) -> Dataset:
    """Return a dataset by name, downloading it on first use."""
    known = sources()
    source = known[lookup("dataset", name, known)]
    paths = fetch(source.files, on_progress)
    for extra in source.extras:
        path = fetch_optional(extra, on_progress)
        if path:
            paths.append(path)
    return source.read(*paths)
