"""Declared sources: ordinary files read as clean ones do, or get a message with the cause."""

import datetime as dt
import functools
import gzip
import http.server
import threading
import zipfile
from pathlib import Path

import fsspec
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from ubunye_core import UbunyeError, fingerprint
from ubunye_core.sources.files.reading import Source
from ubunye_core.sources.files.writing import Target
from ubunye_core.sources.tables import location_from_flag
from ubunye_core.sources.templates import Templates

CLEAN = "id,land,day,eur,paid,qty\n00123,NA,2024-01-15,1234.5,true,3\n00456,Zoë,2024-02-03,-2.25,false,\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["00123", "00456"],
        "land": ["NA", "Zoë"],
        "day": pd.to_datetime(["2024-01-15", "2024-02-03"]),
        "eur": [1234.5, -2.25],
        "paid": [True, False],
        "qty": pd.array([3, None], "Int64"),
    }
)
SEMICOLONS = CLEAN.replace(",", ";")


def place(text):
    return location_from_flag(text, Templates({}))


def read(text):
    return Source(place(text)).read()


def read_text(content, name="a.csv", options=""):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(name + options)


def write(frame, text):
    target = Target(place(text))
    target.stage(frame)
    target.commit()


def same(frame, expected=EXPECTED):
    found, wanted = fingerprint(frame), fingerprint(expected)
    assert found.columns == wanted.columns, frame
    assert found.data_hash == wanted.data_hash, frame


def dated(first, second):
    return CLEAN.replace("2024-01-15", first).replace("2024-02-03", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        SEMICOLONS,
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,,,,,\n"),
        "\n".join(",".join(f'"{cell}"' for cell in row.split(",")) for row in CLEAN.split()),
        "sep=;\n" + SEMICOLONS,
        "\n\n" + CLEAN,
        "Sales report\n" + CLEAN,
        "Sales, by land\n\n" + SEMICOLONS,
        "Sales report,,,,,\nExported:,2024-03-01,,,,\n,,,,,\n" + CLEAN,
        CLEAN.replace("id,land", " id , land "),
        CLEAN.replace("true", "TRUE").replace("false", "False"),
        CLEAN.replace("false,", "false,NA"),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-2.25", "(2.25)"),
        CLEAN.replace("1234.5", "1.2345E+03").replace("-2.25", "\u22122.25"),
        CLEAN.replace(",3\n", ",\uff13\n"),
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace("1234.5", "1.234,5").replace("-2.25", "2,25-"),
        dated("15/01/2024", "03/02/2024"),
        dated("1/15/2024", "2/3/2024"),
        dated("15.01.2024", "03.02.2024"),
        dated("2024/01/15", "2024/02/03"),
        dated("15 Jan 2024", "3 Feb 2024"),
        dated("2024-01-15 00:00:00", "2024-02-03T00:00"),
    ],
)
def test_a_csv_as_people_save_it_reads_as_the_clean_one(content):
    same(read_text(content))


@pytest.mark.parametrize(
    ("content", "phrase", "options"),
    [
        (CLEAN.encode("cp1252"), "is not utf-8 text", "encoding=cp1252"),
        (CLEAN + "Total,,,1232.25,,3\n", "looks like a total", "skipFooter=1"),
        (
            ",,when,how much,,\n" + CLEAN.replace("00", "x00")[:25] + CLEAN[25:] + "x,y\n",
            "row 5 has 2 fields, not 6",
            None,
        ),
        ("a,b,c,d,,\n" + CLEAN, "unclear which is the header", "skipRows=1"),
        (CLEAN.partition("\n")[2], "first row looks like data", None),
        (CLEAN.replace("qty\n", "qty\n,,,EUR,,\n"), "looks like units", "unitsRow=true"),
        (
            CLEAN + "Total,,,1232.25,,3\n\nMade by the till,,,,,\n",
            "looks like a total",
            "skipFooter=2",
        ),
        (CLEAN + ",,,1232.25,,\n", "looks like a total", "skipFooter=1"),
        ("1,Ann,5\n2,Bob,6\n", "first row looks like data", None),
        ("1,5,7\n2,6,8\n", "first row looks like data", None),
        (CLEAN.replace("land", "id"), "column 1 is used twice", None),
        (CLEAN.replace("Zoë", '"Zoë'), "never closed", None),
        (
            CLEAN.replace("1234.5", '"1234,5"').replace("-2.25", '"-2,25"'),
            "commas in column eur",
            "decimal=,",
        ),
        (dated("15/01/24", "03/02/24"), "dates in column day", "dateFormat=dd/MM/yy"),
        ("n,day\nx,01/02/2024\n", "dates in column day", None),
        ("n;kg\nx;1.234\n", "points in column kg", None),
        ('n,kg\nx,"1,234"\n', "commas in column kg", None),
        ("name\nLee, Ann\nDoe, Jo\n", "unclear which is the header", None),
        ("", "it is empty", None),
    ],
)
def test_an_ambiguous_csv_names_the_cause_and_its_option_settles_it(content, phrase, options):
    with pytest.raises(UbunyeError, match=f"Cannot read a.csv: .*{phrase}") as raised:
        read_text(content)
    assert not any(value in str(raised.value) for value in ("00123", "Zo", "1234", "\n"))
    if options:
        same(read(f"a.csv#{options}"))


@pytest.mark.parametrize(
    "values",
    [
        ["00123", "5"],
        ["NA", "NA"],
        ["NA", "null", "ZA"],
        ["+27821234567", "+27821234568"],
        ["12E3", "14E5"],
        ["123456789012345678901234567890", "1"],
        ["9007199254740993", "0.5"],
        ["1.2.10", "1.2.11"],
        ["2024-02-31", "2024-02-01"],
        [" padded ", "x"],
        ["T", "F"],
    ],
)
def test_what_may_be_an_identifier_stays_as_written(values):
    assert read_text("k,v\n" + "".join(f"x,{value}\n" for value in values))["v"].tolist() == values


@pytest.mark.parametrize("values", [["1e3", "7"], ["1E3", "7.0"]])
def test_a_number_that_r_wrote_with_an_exponent_is_a_number(values):
    assert read_text("v\n" + "\n".join(values))["v"].tolist() == [1000, 7]


def test_large_integers_beside_a_gap_keep_every_digit():
    big = 2**55 + 1
    frames = [read_text(f"k,v\nx,{big}\ny,\n"), read_text(f'{{"v": {big}}}\n{{}}\n', "a.jsonl")]
    pd.DataFrame({"v": pd.Series([big, None], dtype=object)}).to_parquet("a.parquet")
    assert [frame["v"].tolist() for frame in [*frames, read("a.parquet")]] == [[big, pd.NA]] * 3


def test_headers_of_pivots_and_of_pandas_own_files_are_headers():
    assert list(read_text("land,2023,2024\nZA,1,2\n")) == ["land", "2023", "2024"]
    assert list(read_text(",kg\n0,4\n1,9\n")) == ["_c0", "kg"]
    assert list(read_text("1,x\n", options="#header=false&text=_c0").iloc[0]) == ["1", "x"]
    assert read_text("id,land\n").shape == (0, 2)


def test_json_values_stay_what_they_were():
    lines = (
        '{"id": "00123", "day": "2024-01-15", "x": 1}\r\n\r\n{"id": "7", "x": "1", "tags": [1]}\n'
    )
    expected = {
        "id": ["00123", "7"],
        "day": ["2024-01-15", None],
        "x": [1, "1"],
        "tags": [None, [1]],
    }
    same(read_text(lines.encode("utf-8-sig"), "a.jsonl"), pd.DataFrame(expected))
    same(read_text('[{"a": 1},\n {"a": 2}]', "a.json"), pd.DataFrame({"a": [1, 2]}))
    with pytest.raises(UbunyeError, match="line 2 is not JSON"):
        read_text('{"a": 1}\n{"a": \n', "a.jsonl")


def test_a_sheet_under_a_title_reads_as_its_csv():
    book = openpyxl.Workbook()
    rows = [
        ["Sales"],
        [],
        list(EXPECTED),
        ["00123", "NA", dt.date(2024, 1, 15), 1234.5, True, 3],
        [],
    ]
    for row in [*rows, ["00456", "Zoë", dt.datetime(2024, 2, 3), -2.25, False, None]]:
        book.active.append([None, *row])
    book.create_sheet("blank")
    book.create_sheet("read me", 0).append(["Some words."])
    book.save("A.XLSX")
    same(read("A.XLSX"))
    book.create_sheet("notes").append(["x", "y"])
    book.save("A.XLSX")
    with pytest.raises(
        UbunyeError, match=r"several sheets\. Choose one of sheet=Sheet, sheet=notes"
    ):
        read("A.XLSX")
    same(read("A.XLSX#sheet=Sheet"))


def test_a_sheets_numbers_keep_their_point_beside_text():
    frame = pd.DataFrame({"kg": [1.234, 2.5], "typed": ["1,5", "2,25"], "note": [0.5, "about 1"]})
    frame["section"] = ["1.1", "1.10"]
    frame.to_excel("a.xlsx", index=False)
    same(read("a.xlsx"), frame.assign(typed=[1.5, 2.25], note=["0.5", "about 1"]))
    frame.assign(kg=["1.234", "7"])[["kg", "typed"]].to_excel("a.xlsx", index=False)
    with pytest.raises(UbunyeError, match="points in column kg"):
        read("a.xlsx")


def test_folders_globs_and_archives():
    header, first, second = CLEAN.splitlines(keepends=True)
    folder = Path("in [2024]")
    (folder / "deep").mkdir(parents=True)
    (folder / "1.csv").write_text(header + first)
    (folder / "deep" / "2.CSV.gz").write_bytes(
        gzip.compress((header + second).replace(",", ";").encode())
    )
    for name in ("_SUCCESS", ".1.csv.crc"):
        (folder / name).touch()
    same(read("in [2024]"))
    same(read("in [2024]/*"))
    assert len(read("in [2024]/*.csv")) == 1
    assert Source(place("in [2024]")).version().files == 2
    with zipfile.ZipFile("a.csv.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    same(read("a.csv.zip"))

    (folder / "3.csv").write_text("id,other\n1,2\n")
    with pytest.raises(UbunyeError, match=r"3\.csv in in \[2024\]: its columns differ"):
        read("in [2024]")
    (folder / "README.md").touch()
    with pytest.raises(UbunyeError, match=r"Narrow it with a pattern"):
        read("in [2024]")


def test_a_local_folder_whose_name_starts_with_http_is_no_web_address():
    Path("http_logs").mkdir()
    Path("http_logs/a.csv").write_text(CLEAN)
    same(read("http_logs"))
    same(read("http_logs/?.csv"))


def test_a_partitioned_folder_gives_its_partition_columns():
    frame = pd.DataFrame({"kg": [4, 9], "year": [2024, 2025], "zip": ["00123", "NA"]})
    frame.to_parquet("parts", partition_cols=["year", "zip"])
    same(read("parts"), frame)


def test_urls_are_read_through_fsspec(project):
    Path("a.csv").write_text(CLEAN)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            same(read(f"{url}/a.csv?token=FAKE1"))
            assert Source(place(f"{url}/a.csv")).version().etags is False
            with pytest.raises(UbunyeError, match=r"gone.csv\?token=\*\*\*: it was not found"):
                read(f"{url}/gone.csv?token=FAKE1")
        finally:
            server.shutdown()
    for _ in range(2):
        write(EXPECTED, "memory://bucket/out/")
    same(read("memory://bucket/out"))
    assert fsspec.filesystem("memory").ls("/bucket", detail=False) == ["/bucket/out"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("b.csv", "not found. Did you mean a.csv?"),
        ("*.tsv", "no data files"),
        ("a.csv#format=parquet", "as parquet"),
        ("a.csv#format=excel", "as excel"),
        ("a.csv#seperator=;", "no such key"),
        ("a.csv#encoding=klingon", "not a known encoding"),
        ("a.csv#text=lnd", "Did you mean land?"),
        ("delta#format=parquet", "is a Delta table"),
        ("{{ dt }}.csv", "'dt' is undefined"),
        ("{{ ''.__class__.__mro__ }}.csv", "SecurityError"),
    ],
)
def test_a_bad_source_is_one_line(text, phrase):
    Path("a.csv").write_text(CLEAN)
    Path("delta/_delta_log").mkdir(parents=True)
    Path("delta/_delta_log/0.json").touch()
    with pytest.raises(UbunyeError) as raised:
        read(text)
    assert phrase in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "name",
    [
        "o.csv",
        "o.tsv",
        "o.csv.gz",
        "o.csv.bz2",
        "o.csv.xz",
        "o.csv.zip",
        "o.parquet",
        "o.xlsx",
        "o/",
        "o/#format=csv",
    ],
)
def test_what_is_written_reads_back(name):
    write(EXPECTED.set_index("id"), name)
    same(read(name))


@given(
    texts=st.lists(st.text(',;"|\t\n x=é', max_size=6), min_size=1, max_size=5),
    number=st.floats(allow_nan=False, allow_infinity=False).filter(
        lambda value: not value.is_integer()
    ),
    name=st.sampled_from(["o.csv", "o.tsv", "o.jsonl", "o.parquet"]),
)
def test_awkward_text_and_every_digit_survive_a_round_trip(texts, number, name):
    frame = pd.DataFrame({"text": [f"a{text}" for text in texts], "n": number})
    write(frame, name)
    same(read(name), frame)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_table_in_one_json_object_is_not_taken_for_one_row(orient):
    EXPECTED[["id", "eur"]].to_json("a.json", orient=orient)
    with pytest.raises(UbunyeError, match="holds a whole table"):
        read("a.json")


def test_a_workbook_with_other_sheets_is_not_replaced():
    write(EXPECTED, "o.xlsx#sheet=raw")
    write(EXPECTED, "o.xlsx")
    with pytest.raises(UbunyeError, match=r"other sheets \(Sheet1\)"):
        write(EXPECTED.head(1), "o.xlsx#sheet=summary")
    same(read("o.xlsx"))


def test_what_a_format_cannot_hold_is_named_or_spelt_out():
    with pytest.raises(UbunyeError, match="column land has values that ascii cannot hold"):
        write(EXPECTED, "o.csv#encoding=ascii")
    write(pd.DataFrame({"v": [float("-inf")]}), "o.jsonl")
    assert Path("o.jsonl").read_text() == '{"v": "-Infinity"}\n'


def test_text_in_a_workbook_stays_text():
    texts = ["=1+1", "{=1+1}", "https://example.org"]
    write(pd.DataFrame({"=A1": texts, "id": 2**55 + 1}), "o.xlsx")
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (t, "s", None) for t in ["=A1", *texts]
    ]
    assert read("o.xlsx")["id"][0] == 2**55 + 1


def test_a_partition_may_start_with_an_underscore():
    pd.DataFrame({"_day": [1, 2], "n": [5, 6]}).to_parquet("days", partition_cols=["_day"])
    Path("days/_temporary").mkdir()
    Path("days/_temporary/a.parquet").write_text("half")
    assert read("days").to_dict("list") == {"n": [5, 6], "_day": [1, 2]}


@pytest.mark.parametrize(
    "about", [[["Source", "the till"], ["Year", 2026]], [["Made by the till."]]]
)
@pytest.mark.parametrize("count", [3, 200])
def test_a_sheet_of_one_column_is_never_passed_over_for_the_notes(about, count):
    book = openpyxl.Workbook()
    for row in [["id"], *([f"a{n}"] for n in range(count))]:
        book.active.append(row)
    book.create_sheet("About")
    for row in about:
        book["About"].append(row)
    book.save("a.xlsx")
    if len(about) > 1:
        with pytest.raises(UbunyeError, match="Choose one of sheet=Sheet, sheet=About"):
            read("a.xlsx")
    assert len(read("a.xlsx" + "#sheet=Sheet" * (len(about) > 1))) == count


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["2.8", "2.9", "2.10"]])
def test_codes_that_would_become_equal_or_out_of_order_are_asked_about(codes):
    text = "k,code\n" + "".join(f"x,{code}\n" for code in codes)
    with pytest.raises(UbunyeError, match=r"column code may hold codes.*text=code or decimal=\."):
        read_text(text)
    assert read("a.csv#text=code")["code"].tolist() == codes
    assert read("a.csv#decimal=.")["code"].tolist() == list(map(float, codes))
    assert read_text("k,price\nx,1.10\ny,2.5\nz,1.90\n")["price"].tolist() == [1.1, 2.5, 1.9]


def test_a_sheets_leading_zeros_are_kept():
    book = openpyxl.Workbook()
    for row in [
        [],
        [None, "zip", "plus", "n"],
        [None, 2134, 21340001, 7],
        [None, 90210, 902101234, 8],
    ]:
        book.active.append(row)
    for row in (3, 4):
        book.active[f"B{row}"].number_format = "00000"
        book.active[f"C{row}"].number_format = "00000\\-0000"
    book.save("a.xlsx")
    expected = {"zip": ["02134", "90210"], "plus": ["02134-0001", "90210-1234"], "n": [7, 8]}
    assert read("a.xlsx").to_dict("list") == expected


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_worked_out_is_named(engine):
    pd.DataFrame({"k": ["x"], "twice": ["=2*3"]}).to_excel("a.xlsx", index=False, engine=engine)
    with pytest.raises(UbunyeError, match="the formula in cell B2 has no saved result"):
        read("a.xlsx")
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["k", "twice"])
        sheet.write(1, 0, "x")
        sheet.write_formula(1, 1, "=2*3", None, 6)
    assert read("a.xlsx")["twice"].tolist() == [6]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            ",,city\nZA,a,Durban\nZA,b,Soweto\n",
            {"_c0": ["ZA", "ZA"], "_c1": ["a", "b"], "city": ["Durban", "Soweto"]},
        ),
        (
            '"city" "n"\n"1" "Cape Town" 4\n"2" "a \\"b\\"" NA\n',
            {"_c0": [1, 2], "city": ["Cape Town", 'a "b"'], "n": [4, None]},
        ),
        (
            '"city"\t"n"\n"x"\t"Durban"\t4\n"y"\t"Soweto"\t5\n',
            {"_c0": ["x", "y"], "city": ["Durban", "Soweto"], "n": [4, 5]},
        ),
        (
            "city,n\n1,Durban,4\n2,Soweto,5\n",
            {"_c0": [1, 2], "city": ["Durban", "Soweto"], "n": [4, 5]},
        ),
        ('"city"\n"1" "Durban"\n"2" "Soweto"\n', {"_c0": [1, 2], "city": ["Durban", "Soweto"]}),
        ('"city" "n"\n"Durban" 4\n', {"city": ["Durban"], "n": [4]}),
    ],
)
def test_a_header_that_leaves_out_the_row_labels_is_read(text, expected):
    assert read_text(text).to_dict("list") == expected


def test_a_stray_separator_in_each_row_is_not_taken_for_row_names():
    with pytest.raises(UbunyeError, match="unclear which is the header"):
        read_text("name,city\nLee, Ann,Durban\nDoe, Jo,Soweto\n")
