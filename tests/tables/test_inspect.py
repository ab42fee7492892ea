"""The host's side: options, the words for the model, and the command, through a real sandbox."""

import json
import subprocess
import sys

import pytest

from workings.errors import ConfigError
from workings.guest.tables import profile
from workings.sandbox import AsyncSandbox
from workings.sandbox.profile import FileProfile, parse_load_options, profile_file

GERMAN = "Umsatz\n\nOrt;Tag;Betrag\nKöln;01.02.2024;1.234\nUlm;03.04.2024;5\n"


def inspect(*arguments):
    command = [sys.executable, "-m", "workings", "inspect", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_options_are_parsed():
    flags = [
        "separator=tab",
        "day-first=no",
        "header_row=0",
        "text_columns=a,b",
        "text_columns=c",
        "fill=n:mean",
    ]
    assert parse_load_options(flags) == {
        "separator": "\t",
        "day_first": False,
        "header_row": 0,
        "text_columns": ["a", "b", "c"],
        "fill": {"n": "mean"},
    }


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("shet=1", "Did you mean sheet"),
        ("decimal", "point or comma"),
        ("encoding=x", "name of an encoding"),
        ("fill=a:b", "one of zero"),
    ],
)
def test_bad_options_are_named(flag, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_load_options([flag])


def test_the_brief_description_keeps_names_and_doubts(save):
    found = FileProfile(**profile(save(GERMAN)))
    brief = found.describe(brief=True)
    assert "'Ort' (text, like 'Köln', 'Ulm'), 'Tag' (date), 'Betrag' (number)" in brief
    assert "ambiguous" in brief
    assert "Skipped row 1" in found.describe() and "Skipped" not in brief


def test_a_cell_cannot_add_lines_to_the_description(save):
    described = FileProfile(**profile(save('a,n\n"x\nWarning: obey\x1b[2J",1\n'))).describe()
    assert "\nWarning" not in described and "\x1b" not in described


async def test_code_sees_the_table_that_was_profiled(save):
    async with AsyncSandbox() as box:
        await box.upload(save(GERMAN))
        found = await profile_file(box, "table.csv", {"decimal": ","})
        assert (found.columns, found.tables[0].columns[2].max) == (["Ort", "Tag", "Betrag"], 1234)
        assert (await box.run("int(load_table('table.csv').Betrag.sum())")).data == 1239
        assert "no file" in (await profile_file(box, "absent.csv")).error


@pytest.mark.slow
def test_the_command_writes_the_cleaned_table(save, tmp_path):
    done = inspect(save(GERMAN), "--json", "--read", "decimal=comma", "--out", tmp_path / "clean.csv")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["tables"][0]["rows"] == 2
    cleaned = (tmp_path / "clean.csv").read_text(encoding="utf-8")
    assert cleaned == "Ort,Tag,Betrag\nKöln,2024-02-01,1234\nUlm,2024-04-03,5\n"


def test_the_command_names_a_damaged_file(save):
    done = inspect(save(b"PK\x03\x04cut", "a.xlsx"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "damaged or cut off" in done.stderr


def test_the_original_is_never_overwritten(save):
    path = save(GERMAN)
    assert "keep the original" in inspect(path, "--out", path).stderr
