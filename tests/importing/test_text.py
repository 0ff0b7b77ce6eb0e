"""Delimited text as people save and type it."""

import pytest

import kgc_core as kgc
from kgc_core.importing.reading import Unclear
from tests.importing.reading import FACTS, facts_of, lines, read

CSV = lines("{h},{r},{t}", "head,relation,tail")
SAME = {
    "spaces after commas": lines("{h}, {r}, {t}"),
    "spaces round quotes": lines(' "{h}" , "{r}" , "{t}" '),
    "all quoted, tabs": lines('"{h}"\t"{r}"\t"{t}"'),
    "pipes": lines("{h}|{r}|{t}"),
    "markdown": lines("| {h} | {r} | {t} |", "| Subject | Predicate | Object |\n|---|:--|---|"),
    "quoted, spaces": lines('"{h}" "{r}"   "{t}"'),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.strip(),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "comments": "# made by hand, on Monday, at home\n#\n" + lines("{h}\t{r}\t{t}") + "# end\n",
    "a fact commented out": CSV + "# Ann,knows,Mill\n# one, two, three\n",
    "comments between spaces": "# two words\n" + lines('"{h}" "{r}" "{t}"'),
    "brackets": lines("({h}, {r}, {t})"),
    "Python's tuples": lines("('{h}', '{r}', '{t}'),"),
    "JSON lines": lines('["{h}", "{r}", "{t}"]'),
    "a numbered list": lines("{n}. ({h}; {r}; {t})"),
    "bullets": lines("- {h} | {r} | {t}"),
    "arrows": lines("{h} -> {r} -> {t}"),
    "R's table, sorted": lines("{n}\t{h}\t{r}\t{t}", "head\trelation\ttail").replace("0", "9"),
    "places in a sentence": lines("{h},1,{r},{t},4", "head,head_idx,relation,tail,tail_idx"),
    "joined, other spelling": CSV + lines("{h},{r},{t}", "Subject,Predicate,Object"),
    "German": lines("{h};{r};{t}", "Kopf;Beziehung;Ziel"),
    "one letter each": lines("{h},{t},{r}", "s,o,p"),
    "header in a comment": lines("{h}\t{t}\t{r}", "# head\ttail\trelation"),
    "title with commas": "Staff, sites, and such\n\n" + CSV,
    "repeated header": CSV + CSV,
    "sorted with its header": "\n".join(sorted(CSV.splitlines(), key=str.lower)),
    "trailing delimiters": lines("{h};{r};{t};;", "Head;Relation;Tail;;"),
    "empty first columns": lines(",,{h},{r},{t}"),
    "row numbers": lines("{n},{h},{r},{t}"),
    "numbered under #": lines("{n},{h},{r},{t}", "#,head,relation,tail"),
    "pandas' own header": lines("{n},{h},{r},{t}", ",0,1,2"),
    "R's table": lines('"{n}" "{h}" "{r}" "{t}"', '"V1" "V2" "V3"'),
    "weights, no header": lines("{h}\t{r}\t{t}\t0.5"),
    "relation first": lines("{r},{t},{h}", "Predicate,Object,Subject"),
    "source as provenance": lines("web,{h},{r},{t}", "source,subject,relation,object"),
    "Gephi": lines("{h},{t},Directed,{n},{r},1.0", "Source,Target,Type,Id,Label,Weight"),
    "Cytoscape": lines("{h}\t{r}\t{t}", "source\tinteraction\ttarget"),
    "Cypher": lines("{h},{r},{t}", "a.name,type(r),b.name"),
    "unusual ends": lines("{h},{r},{t}", "Children Class,Relationship,Parents Class"),
    "unusual ends, relation last": lines("{h},{t},{r}", "Person,Other,Relation"),
    "a note of two lines": lines('{h},{r},{t},"one, two\nthree"', "head,relation,tail,note"),
    "the same with tabs": lines('{h}\t{r}\t{t}\t"one\ntwo"', "head\trelation\ttail\tnote"),
    "no-break spaces": CSV.replace(" ", "\u00a0").replace(",Bo", ",\u200bBo\u00a0"),
    "two files glued": "\ufeff" + CSV + "\ufeff" + CSV,
}


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_same_facts_and_loses_no_row(form):
    found = read(SAME[form])
    assert facts_of(found) == FACTS
    assert not {"incomplete", "too long"} & set(found.report.counts)


@pytest.mark.parametrize(
    ("text", "option", "settled"),
    [
        (lines("{h},{r},{t}", "Wer,Was,Wen"), "header", {"header": True}),
        (
            lines("{h},{r},{t},2001,2005", "person,relation,organisation,from,to"),
            "columns",
            {"columns": "person,relation,organisation"},
        ),
        (
            lines("{h},{r},{t},90%,positive", "head,relation,tail,score,label")
            + "a,r,b,99%,negative",
            "min_weight",
            {"min_weight": 0.5},
        ),
        (lines("{h},{t},{r}"), "columns", {"columns": "1,3,2"}),
        (lines("{r},{h},{t}"), "columns", {"columns": "2,1,3"}),
        (lines("{h},{r},{t},2020-01-0{n}"), "columns", {"columns": "1,2,3"}),
        (lines("{h},x,{r},{t}", "from,label,type,to"), "columns", {"columns": "from,type,to"}),
        (lines("{h};{r};{t};a,b,c,d"), "delimiter", {"delimiter": ";", "columns": "1,2,3"}),
        (lines("{h},{r},{t},1") + "Ann,knows,Mill,-1\n", "min_weight", {"min_weight": 1}),
        (
            lines("{h},{r},{t},yes", "head,relation,tail,label") + "Ann,knows,Mill,no\n",
            "min_weight",
            {"min_weight": 1},
        ),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(text, option, settled):
    with pytest.raises(Unclear) as refusal:
        read(text)
    assert refusal.value.option == option
    assert f"--{option.replace('_', '-')}" in str(refusal.value)
    assert facts_of(read(text, **settled)) == FACTS


@pytest.mark.parametrize(
    "first",
    [
        ("source", "knows", "target"),
        ("head", "knows", "tail"),
        ("x", "r", "y"),
        ("#tag", "knows", "Bo"),
        ("# of staff", "knows", "Bo"),
        ("#", "knows", "Bo"),
        ("Ann", "type", "Person"),
        ('"Heroes"', "knows", "Bo"),
        ("{x}", "knows", "[y]"),
        ("<a>", "<b>", "<c>"),
    ],
)
def test_a_fact_that_looks_like_something_else_stays_a_fact(first):
    facts = [first, *FACTS, ("Bo", first[1], "Ann")]
    assert facts_of(read(lines("{h}\t{r}\t{t}", facts=facts))) == sorted(facts)


def test_a_stray_quote_never_fuses_rows():
    text = 'a,r,"open\nb,r,c\nc,r,12"\n"Big" Al,r,a\n"x, y",r,a\nd,r,"never closed\ne,r,a\n'
    heads = {head: tail for head, _, tail in facts_of(read(text))}
    assert heads == {
        "a": '"open',
        "b": "c",
        "c": '12"',
        '"Big" Al': "a",
        "x, y": "a",
        "d": '"never closed',
        "e": "a",
    }


def test_every_line_is_accounted_for_with_its_number():
    text = 'Title\n\nhead,relation,tail,note\na,r,b,"two\nlines"\n\na,r\n,r,b\na,r,b\nx, y,r,b,n\n'
    report = read(text + "c,r,d\nd,r,e\n").report
    assert report.left_out[["line", "reason"]].to_numpy().tolist() == [
        *([1, "title"], [2, "blank"], [3, "header"], [6, "blank"]),
        *([7, "incomplete"], [8, "incomplete"], [9, "duplicate"], [10, "too long"]),
    ]
    assert (report.counts["kept"], sum(report.counts.values())) == (3, 11)


def test_a_long_row_far_down_is_reported_and_not_cut():
    facts = [(f"e{n}", "r", f"e{n + 1}") for n in range(25_000)]
    report = read(lines("{h},{r},{t}", facts=facts) + "Smith, J,r,,,e1\n").report
    assert report.lines_of("too long") == "line 25001"


def test_encodings():
    facts = [("Łódź", "w", "Polska"), ("Kraków", "w", "Polska")]
    text = lines("{h},{r},{t}", facts=facts)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le"):
        assert facts_of(read(text.encode(encoding))) == sorted(facts)
    found = read(text.encode("cp1250"), encoding="Windows-1250")
    assert facts_of(found) == sorted(facts)
    assert "cp1250" in str(found.report)
    late = read(("a,r,b\n" * 50_000 + "é,r,b\n").encode("cp1252"))
    assert ("é", "r", "b") in facts_of(late)


def test_look_alikes_stay_apart_and_are_pointed_out():
    found = read("New York,in,USA\nnew_york,in,USA\n")
    assert len(found.data.entities) == 3
    assert '"New York" and "new_york"' in str(found.report)


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        ("", {}, "no facts"),
        (" \n\n", {}, "no facts"),
        ("# nothing\n", {}, "no facts"),
        ("head,relation,tail\n", {}, "only a header"),
        ("subject,relation,weight\na,r,0.5\n", {}, "lacks a head or a tail"),
        ("0 5 1 7\n1 7 1 5\n2 5 2 7\n", {}, "4 columns"),
        ("a b 0.3\nb c 0.1\nc a 0.2\n", {}, "two entities and a weight.*--relation"),
        ("person_id,relation,firm_id\n1,at,2\n2,at,1\n", {}, "--types person,firm"),
        (CSV + "source,target,type\na,b,r\n", {}, "Line 7 .* names the columns anew"),
        ("name,firm,city\n" + "".join(f"p{n},Mill,Leeds\n" for n in range(10)), {}, "one entity"),
        (lines("{n} {h} a {r} {t} b", "head relation tail"), {}, "Most rows give no fact"),
        ("Ann\nBo\n", {}, "only one column"),
        ("head,relation,tail\na,,\nb,r,\nc,r,d\n", {}, "Most rows give no fact"),
        ('[{"head": "a"}]', {}, "is JSON"),
        ('<?xml version="1.0"?>', {}, "is XML"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "old xls"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not text"),
        (b"\x1f\x8b\x08 cut", {}, "damaged"),
        (b"PK\x03\x04 cut", {}, "damaged"),
        (b"PAR1\x00 cut", {}, "damaged"),
        ("<http://a> <http://b> <http://c> .\n<http://a> <oops .", {}, "near line 2"),
        ("a,r," + "x" * 2001, {}, "the limit is 2,000"),
        ("é,r,b".encode("cp1252"), {"encoding": "utf-8"}, "not utf-8"),
        (CSV, {"encoding": "zip"}, "no encoding"),
        (CSV, {"columns": "head,nope,tail"}, 'no column "nope"'),
        (CSV, {"columns": "1,1,2"}, "three different"),
        (CSV, {"colums": "1,2,3"}, "did you mean 'columns'"),
        (CSV, {"seed": "x"}, "seed is not valid"),
    ],
)
def test_bad_input_is_named(content, options, says):
    with pytest.raises(kgc.KgcError, match=says):
        read(content, **options)


def test_three_rows_from_excel():
    text = "\ufeffsubject,relation,object\r\na,r,b\r\nc,s,d\r\ne,t,f\r\n"
    assert facts_of(read(text)) == [("a", "r", "b"), ("c", "s", "d"), ("e", "t", "f")]


def test_numbers_of_two_kinds_and_numbers_that_pandas_made_floats_of():
    apart = read("person_id,relation,firm_id\n1,at,2\n2,at,3\n", types="person,firm")
    assert facts_of(apart) == [("1", "at", "firm:2"), ("person:2", "at", "3")]
    floats = read("head,relation,tail\n1,r,2.0\n2,r,3.0\n3,r,\n")
    assert facts_of(floats) == [("1", "r", "2"), ("2", "r", "3")]


def test_a_common_null_is_pointed_out():
    assert '"NULL" is an entity in 5 facts' in str(read(CSV + lines("{n},knows,NULL")))
