"""What other tools write: wide tables, second tables, folders, workbooks, RDF and graphs."""

import datetime
import gzip
import socket
from io import BytesIO

import networkx as nx
import openpyxl
import pandas as pd
import pytest

import kgc_core as kgc
from tests.importing.reading import FACTS, facts_of, folder_of, lines, read

TSV = lines("{h}\t{r}\t{t}")
NUMBERS = {"Ann": 3, "Bo": 7, "Cy Young": 10280, "Mill": 1028, "knows": 5, "works at": 9}
NUMBERED = [[NUMBERS[part] for part in fact] for fact in FACTS]


def numbering(layout, names, header=""):
    return lines(layout, header, [(name, NUMBERS[name], "") for name in names])


ENTITIES, RELATIONS = list(NUMBERS)[:4], list(NUMBERS)[4:]
FOLDERS = {
    "OpenKE, with spaces and gaps": {
        "entity2id.txt": numbering("{h} {r}", ENTITIES, "4"),
        "relation2id.txt": numbering("{h}\t{r}", RELATIONS, "2"),
        "train2id.txt": lines("{h} {t} {r}", "5", NUMBERED),
        "type_constrain.txt": "2\n5 1 3\n",
        "n-n.py": "print()",
    },
    "PyKEEN": {
        "training_triples/entity_to_id.tsv.gz": gzip.compress(
            numbering("{r}\t{h}", ENTITIES, "id\tlabel").encode()
        ),
        "training_triples/relation_to_id.tsv.gz": numbering("{r}\t{h}", RELATIONS, "id\tlabel"),
        "training_triples/numeric_triples.tsv.gz": lines(
            "{h}\t{r}\t{t}", "head\trelation\ttail", NUMBERED
        ),
        "training_triples/base.pth": b"\x80\x04 never read",
        "trained_model.pkl": b"\x80\x04 never read",
    },
    "DGL-KE, with commas": {
        "entities.dict": numbering('{r},"{h}"', ENTITIES),
        "relations.dict": numbering('{r},"{h}"', RELATIONS),
        "train.tsv": lines("{h},{r},{t}", facts=NUMBERED),
    },
    "names beside their numbering": {
        "entities.dict": numbering("{r}\t{h}", ENTITIES),
        "train.txt": TSV,
        "README": "Some facts",
    },
    "Neo4j, with a header apart": {
        "roles_header.csv": ":START_ID,role,:END_ID,:TYPE\n",
        "roles.csv": lines("{h},x,{t},{r}"),
    },
    "parts": {"part-0.csv": TSV, "part-1.csv": TSV, "_SUCCESS": "", ".DS_Store": b"\0\1"},
}


@pytest.mark.parametrize("tool", FOLDERS)
def test_a_tool_s_folder(tool, tmp_path):
    assert facts_of(kgc.preview_import(folder_of(tmp_path / "in", FOLDERS[tool]))) == FACTS


def test_openke_s_repeated_names_stay_apart_and_unknown_numbers_are_reported():
    found = read(
        {
            "entity2id.txt": "3\nA\t0\nA\t1\nB\t2\n",
            "relation2id.txt": "1\nr\t0\n",
            "train2id.txt": "3\n0 2 0\n1 2 0\n9 2 0\n",
        }
    )
    assert facts_of(found) == [("A (0)", "r", "B"), ("A (1)", "r", "B")]
    assert found.report.lines_of("unknown number") == "line 4 of train2id.txt"


def test_hetionet():
    edges = "source\tmetaedge\ttarget\nGene::9021\tGpBP\tBiological Process::GO:0071357\n"
    nodes = "id\tname\tkind\nGene::9021\tSOCS3\tGene\nGene::1\tA1BG\tGene\n"
    data = read({"edges.sif.gz": gzip.compress(edges.encode()), "nodes.tsv": nodes}).data
    assert facts_of(data) == [("Gene::9021", "GpBP", "Biological Process::GO:0071357")]
    assert (data.entity_names, data.entity_types) == (
        {"Gene::9021": "SOCS3"},
        {"Gene::9021": "Gene"},
    )


def test_primekg():
    ends = "{0}_index,{0}_id,{0}_type,{0}_name,{0}_source"
    wide = f"relation,display_relation,{ends.format('x')},{ends.format('y')}\n"
    data = read(wide + "gd,linked,0,7157,gene,TP53,NCBI,1,7157,disease,Gout,MONDO\n").data
    assert facts_of(data) == [("0", "gd", "1")]
    assert data.entity_names == {"0": "TP53", "1": "Gout"}
    assert data.entity_types == {"0": "gene", "1": "disease"}
    narrow = "relation,display_relation,x_index,y_index\ngd,linked,0,1\n"
    assert facts_of(read(narrow)) == [("0", "gd", "1")]


def test_drkg():
    fact = "Gene::2157", "bioarx::HumGenHumGen:Gene:Gene", "Gene::2157"
    assert facts_of(read("\t".join(fact))) == [fact]


def test_apoc():
    found = read(
        '"_id","_labels","name","_start","_end","_type","since"\n'
        '"0",":User","Ann",,,,\n"1",":User","Bo",,,,\n"2",":User","Cy",,,,\n,,,"0","1","KNOWS","9"\n'
    )
    assert facts_of(found) == [("0", "KNOWS", "1")]
    assert found.data.entity_names == {"0": "Ann", "1": "Bo"}
    assert found.report.counts == {"kept": 1, "node": 3, "header": 1}


TYPED = """head,head_type,relation,tail,tail_type
7157,gene,causes,7157,disease
9,drug,treats,7157,disease"""


def test_one_id_with_two_types_is_two_entities_unless_asked():
    found = read(TYPED)
    assert facts_of(found) == [
        ("9", "treats", "disease:7157"),
        ("gene:7157", "causes", "disease:7157"),
    ]
    assert "--merge-types" in str(found.report)
    assert len(read(TYPED, merge_types=True).data.entities) == 2
    spaces = read(":START_ID(Gene),:END_ID(Disease),:TYPE\n1,1,causes\n")
    assert facts_of(spaces) == [("Gene:1", "causes", "Disease:1")]


def test_two_types_in_a_second_table_cannot_be_told_apart():
    names = pd.DataFrame({"id": ["7157", "7157"], "type": ["gene", "disease"]})
    with pytest.raises(kgc.KgcError, match=r"several types.*--merge-types"):
        read("7157,r,9\n", names=names)


def test_names_from_chosen_columns_or_a_bare_table(tmp_path):
    chosen = {"columns": "a,b,c", "name_columns": "d,e"}
    assert read("a,b,c,d,e\n1,r,2,One,Two\n", **chosen).data.entity_names == {
        "1": "One",
        "2": "Two",
    }
    folder_of(tmp_path, {"words": "Annie\tAnn\n", "other": "id,name\nx,y\n"})
    assert read(TSV, names=tmp_path / "words").data.entity_names == {"Ann": "Annie"}
    with pytest.raises(kgc.KgcError, match="none of the facts' ids"):
        read(TSV, names=tmp_path / "other")


def workbook(sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content := BytesIO())
    return content.getvalue()


def test_cells_are_read_as_shown():
    def change(book):
        book["s"]["A2"].number_format, book["s"]["C2"].number_format = "000", "0.00"
        book["s"].merge_cells("A3:A4")

    rows = [["head", "relation", "tail"], [7, "r", 1.1], [7.0, "r", True], [None, "r", 1.1]]
    rows += [["x", "r", datetime.date(2020, 9, 2)], ["x", "r", "#N/A"]]
    found = read(workbook({"s": rows}, change))
    assert facts_of(found) == [
        *(("007", "r", "1.10"), ("7", "r", "1.1"), ("7", "r", "TRUE"), ("x", "r", "2020-09-02"))
    ]
    assert found.report.lines_of("incomplete") == "line 6"
    assert "held a date" in str(found.report)


def test_sheets():
    table = [["head", "relation", "tail"], *FACTS]
    sheets = {"Notes": [["Read me"]], "Facts": table, "People": [["id", "name"], ["Bo", "Bob"]]}
    found = read(workbook(sheets))
    assert (facts_of(found), found.data.entity_names) == (FACTS, {"Bo": "Bob"})
    assert 'Not read: "file/Notes"' in str(found.report)
    two = workbook({"2025": table[:3], "2026": [table[0], *table[3:]]})
    with pytest.raises(kgc.KgcError, match=r"2025.*2026.*--sheet"):
        read(two)
    assert facts_of(read(two, sheets="2025")) == FACTS[:2]
    assert facts_of(read(two, sheets=["2025", "2026"])) == FACTS


def test_turtle_is_read_the_same_every_time_and_nothing_is_fetched(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    text = """@prefix b: <http://example.org/b#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        <> owl:imports <http://example.org/more.ttl> .
        b:floor_1 a b:Floor ; b:has [ b:near <room> ] ; b:area 12 ;
          <http://www.w3.org/2000/01/rdf-schema#label> "Erste"@de, "First"@en ."""
    data = read(text, "any.dat").data
    assert facts_of(data) == facts_of(read(text, "any.dat"))
    assert ("_:any-b1", "http://example.org/b#near", "room") in facts_of(data)
    floor = "http://example.org/b#floor_1"
    assert (data.entity_names[floor], data.entity_types[floor]) == ("First", "Floor")


def test_a_dataframe_s_values_become_text():
    frame = pd.DataFrame({"source": [7, None, 2**53], "target": ["NA", "x", "007"], "type": "r"})
    found = kgc.preview_import(frame)
    assert facts_of(found) == [("7", "r", "NA"), ("9007199254740992", "r", "007")]
    assert found.report.counts["incomplete"] == 1
    assert facts_of(kgc.preview_import(frame.set_index("source"))) == facts_of(found)
    assert facts_of(kgc.preview_import(FACTS)) == FACTS


def test_networkx():
    graph = nx.MultiDiGraph()
    graph.add_edges_from((h, t, r, {}) for h, r, t in FACTS)
    graph.nodes["Bo"].update(name="Bob", type="person")
    data = kgc.preview_import(graph).data
    assert (facts_of(data), data.entity_types) == (FACTS, {"Bo": "person"})
    with pytest.raises(kgc.KgcError, match="no relation column"):
        kgc.preview_import(nx.path_graph(2))
    both = kgc.preview_import(nx.path_graph(2), relation="r")
    assert facts_of(both) == [("0", "r", "1"), ("1", "r", "0")]


def test_each_table_takes_the_numbering_beside_it(tmp_path):
    files = {
        f"{folder}/{name}": text
        for folder, entities in (("a", "2\nx\t0\ny\t1\n"), ("b", "2\ny\t0\nx\t1\n"))
        for name, text in {
            "entity2id.txt": entities,
            "relation2id.txt": "1\nr\t0\n",
            "train2id.txt": "1\n0 1 0\n",
            "test2id.txt": "0\n",
        }.items()
    }
    found = kgc.preview_import(folder_of(tmp_path / "in", files), sheets="b")
    assert facts_of(found) == [("y", "r", "x")]


def test_no_table_of_facts_is_lost_or_taken_for_names():
    one = pd.DataFrame([("Zed", "knows", "Bo")], columns=["head", "relation", "tail"]).to_parquet()
    more = {"one.parquet": one, "more.csv": "entity,relation,category\nMill,sells,toys\n"}
    found = read({"a.tsv": TSV, "types.csv": "Ann,is,Person\nBo,is,Person\n", **more})
    assert (len(found.data.facts), found.data.entity_names) == (9, {})


def test_names_go_to_the_ids_that_they_belong_to():
    nodes = "index,id,name\n0,1,Ann\n1,2,Bo\n2,3,Cy\n"
    edges = "head,relation,tail\n1,0,2\n2,0,3\n"
    data = read({"e.csv": edges, "nodes.csv": nodes, "edge_types.csv": "id,name\n0,knows\n"}).data
    assert (data.entity_names["1"], data.relation_names) == ("Ann", {"0": "knows"})
    with pytest.raises(kgc.KgcError, match="several entities each"):
        read({"e.csv": edges, "people.csv": nodes, "firms.csv": "id,name\n1,Mill\n2,Inn\n"})


def test_a_note_beside_a_row_of_a_sheet_loses_nothing():
    found = read(workbook({"s": [["head", "relation", "tail"], [*FACTS[0], "check"], *FACTS[1:]]}))
    assert (facts_of(found), found.report.unused_columns) == (FACTS, ["4"])


def test_rows_in_python():
    frame = pd.DataFrame(FACTS, columns=["head", "relation", "tail"])
    forms = frame.itertuples(index=False), frame.to_dict("records"), [tuple(frame), *FACTS]
    for rows in (*map(list, forms), set(FACTS), frame.to_numpy()):
        assert facts_of(kgc.preview_import(rows)) == FACTS
    with pytest.raises(kgc.KgcError, match="look like a fact"):
        kgc.preview_import(pd.DataFrame(FACTS[1:], columns=FACTS[0]))
