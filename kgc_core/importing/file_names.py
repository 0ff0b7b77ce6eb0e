"""What the name of a file or a sheet says about its content."""

import re
from pathlib import PurePosixPath

from kgc_core.errors import KgcError
from kgc_core.importing import headers
from kgc_core.importing.reading import listing
from kgc_core.importing.sheet import Sheet

_SPLIT = re.compile(
    rf"(?<![a-z])({'|'.join(sorted(headers.SPLIT_WORDS, key=len, reverse=True))})"
    r"(?=(set|data)?(?![a-z]))"
)
_NO_FACTS = re.compile(
    r"(readme.*|licen[cs]e|notice|citation|_success|type_constrain|[1n]-[1n]|test2id_all)(\..*)?"
    r"|.*\.(py|ipynb|sh|md|json|ya?ml|pdf|png|jpe?g|pkl|pickle|pth?|np[yz]|bin|crc|docx?)(\.gz)?"
)
_FALSE_FACTS = re.compile(r"(hard)?neg(atives?)?(samples|triples|facts|examples)?")
_NAMES = re.compile(
    r"(.*[-_ ])?(nodes?|entit(y|ies)|vertices|names)|types|labels"
    r"|(node|entity|relation)[_2]?(text|names?|types?|labels?)"
)


def base(name: str) -> str:
    return PurePosixPath(name).name.lower()


def is_numbered(sheet: Sheet) -> bool:
    """OpenKE's facts (head, tail, relation, under a count) and PyKEEN's."""
    return bool(re.match(r"(train|valid|test|triple)2id\.|numeric_triples\.", base(sheet.name)))


def _words(step: str) -> str:
    stem = re.sub(r"(\.(?!dev|val)\w{1,3}|\.xlsx|\.parquet|\.dict)+$", "", step)
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", stem).lower()


def _split_of(name: str) -> str:
    """By its folder's name, if that is just a split's, or else by the file's."""
    *folders, file = PurePosixPath(name).parts
    in_folder = [f for f in folders[-1:] if _without_split(f) in ("", "triples")]
    for step in [*in_folder, file]:
        if len(splits := {headers.SPLIT_WORDS[w] for w, _ in _SPLIT.findall(_words(step))}) == 1:
            return splits.pop()
    return ""


def _without_split(step: str) -> str:
    return re.sub(r"[\W\d_]|set|data", "", _SPLIT.sub("", _words(step)))


def _telling_name(sheet: Sheet) -> str:
    """Its workbook's, unless the sheet itself is called after a split."""
    by_workbook = sheet.form.startswith("Excel") and not _split_of(base(sheet.name))
    return sheet.name.rpartition("/")[0] if by_workbook else sheet.name


def splits_by_name(tables: list[Sheet]) -> list[str]:
    """Names give a split if they differ by it alone: train_stations and lab_test do not."""
    names = list(map(_telling_name, tables))
    splits = [_split_of(name) for name in names]
    if len(set(splits)) == 1:
        return [""] * len(tables)
    by_folder = {name.split("/")[0] for name in names} <= set(headers.SPLIT_WORDS)
    alike = by_folder or len({_without_split(PurePosixPath(name).name) for name in names}) == 1
    if "train" not in splits or "" in splits or not alike:
        raise KgcError(
            f"It is unclear whether {listing(names)} are a split. If so, call them train, valid "
            "and test, with at least a train; if not, take those words out of their names."
        )
    return splits


def split_by_name(sheet: Sheet) -> str:
    return _split_of(_telling_name(sheet))


def holds_false_facts(name: str) -> bool:
    return bool(_FALSE_FACTS.fullmatch(_without_split(base(name))))


def holds_no_table(name: str) -> bool:
    return bool(_NO_FACTS.fullmatch(base(name)))


def holds_names(name: str) -> bool:
    return bool(_NAMES.fullmatch(base(name).split(".")[0]))
