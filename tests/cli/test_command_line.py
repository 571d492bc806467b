import json
import sys
from typing import Literal, get_args, get_origin

import pytest
from markdown_it import MarkdownIt
from support import CASES

from evalpin.cli.app import build_app
from evalpin.cli.main import COMMANDS, load
from evalpin.cli.parameters import REQUIRED, Argument, parameters, read_plain
from evalpin.report.document import Bullets, Code, Heading, Paragraph, Span, Table
from evalpin.report.markdown import to_markdown
from evalpin.report.terminal import to_terminal


def plain_words(parameter):
    kind = parameter.type if type(None) not in get_args(parameter.type) else get_args(parameter.type)[0]
    value = get_args(kind)[-1] if get_origin(kind) is Literal else "3"
    return (
        [value] if isinstance(parameter.marker, Argument) else [parameter.flag] + [value] * (kind is not bool)
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_the_plain_reader_and_typer_agree(name):
    command, seen = load(name), []

    def spy(**values):
        seen.append(values)

    spy.__annotations__, spy.__kwdefaults__ = command.__annotations__, command.__kwdefaults__
    declared = parameters(command)
    needed = [word for each in declared if each.default is REQUIRED for word in plain_words(each)]
    compared = 0
    for extra in [[], *(plain_words(each) for each in declared if each.default is not REQUIRED)]:
        if (values := read_plain(command, needed + extra)) is not None:
            with pytest.raises(SystemExit):
                build_app({name: spy})([name, *needed, *extra])
            assert seen.pop() == (command.__kwdefaults__ or {}) | values
            compared += 1
    assert compared


@pytest.mark.parametrize(
    "words", [["run", "--trials", "0"], ["run", "--trails", "2"], ["regrade"], ["lock", "x"], ["nope"]]
)
def test_bad_usage_exits_2(project, words):
    assert "Usage:" in project.evalpin(*words, status=2).stderr


def test_an_error_is_one_json_object_too(project):
    assert "no run `nope`" in project.json("show", "nope", status=2)["error"]


@pytest.mark.parametrize("command", ["verify", "status", "lock"])
def test_warm_commands_stay_light(project, command):
    project.evalpin(command)
    script = "import atexit, json, sys; atexit.register(lambda: json.dump(list(sys.modules), sys.stderr))"
    script += "; import evalpin.__main__"
    loaded = set(json.loads(project.call(sys.executable, "-c", script, command).stderr))
    assert "evalpin.pins.suite" in loaded
    assert not loaded & {"typer", "rich", "deepdiff", "dulwich", "pydantic", "pydantic_core", "yaml"}


HOSTILE = [
    "<script>alert(1)</script>",
    "a | b",
    "`code` **bold** _x_ ~~y~~",
    "[link](http://example.com) ![i](x) http://example.com",
    "- item",
    "1. item",
    "# title &amp; \\",
    "```",
]


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text_in_markdown(text):
    document = [
        Heading(Span(text)),
        Paragraph(Span(text)),
        Bullets([Span(text)]),
        Table(("h",), [[Span(text)]], "l"),
        Code([Span(text)]),
    ]
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(to_markdown(document))
    inline = [
        [child for child in token.children if child.content != "<!---->"]
        for token in tokens
        if token.type == "inline"
    ]
    assert {child.type for children in inline for child in children} == {"text"}
    assert ["".join(child.content for child in children) for children in inline] == [
        text,
        text,
        text,
        "h",
        text,
    ]
    assert tokens[-1].content == text + "\n"


def test_users_text_cannot_drive_a_terminal_or_a_ci_runner():
    shown = to_terminal([Bullets([Span("::error::x\x1b[2J\n::stop"), Span("##[error]y")])], 80, colour=False)
    assert shown == "  : :error::x\\x1b[2J ::stop\n  # #[error]y\n"


def test_a_name_that_crowds_a_table_gets_its_own_line():
    table = [
        Table(("rule", "fires"), [["golden: pass_rate < 95%", "1.0%"], ["vetoes", "10.0%"]], "lr", False)
    ]
    assert (
        to_terminal(table, 32, colour=False) == f"  golden: pass_rate < 95%   1.0%\n  vetoes{'10.0%':>24}\n"
    )
    assert to_terminal(table, 31, colour=False).splitlines() == [
        "  golden: pass_rate < 95%",
        "       1.0%",
        "  vetoes",
        "      10.0%",
    ]


def test_reports_fit_80_columns_and_survive_an_ascii_locale(project):
    project.evalpin("run")
    project.replace(CASES, '"q1"', json.dumps("théière 茶 " * 9))
    project.evalpin("run")
    for words in (["show"], ["attribute"], ["diff"]):
        shown = project.evalpin(*words, env={"COLUMNS": "80", "PYTHONIOENCODING": "ascii"}).stdout
        assert "théière" in shown.lower()
        assert max(len(line) + line.count("茶") for line in shown.splitlines()) <= 80
