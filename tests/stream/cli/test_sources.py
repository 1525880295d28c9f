import json
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from foretree_stream.cli import options
from foretree_stream.cli.commands.serve import serve
from foretree_stream.cli.sources import add_sources


@click.group()
def group():
    pass


@group.command()
@options.kafka_options
@options.model_options()
def show(connection, model_options):
    click.echo(json.dumps({**vars(connection), **model_options}))


@group.command()
@click.option("--colour")
@click.option("--prefix")
def other(**_):
    pass


@pytest.fixture
def run(tmp_path):
    def run(*flags, file="", **env):
        path = tmp_path / "foretree.toml"
        path.write_text(file, encoding="utf-8-sig", newline="\r\n")
        add_sources(show)
        result = CliRunner().invoke(
            group, ["show", *flags], env={"FORETREE_CONFIG": str(path), **env}
        )
        return result.stderr if result.exit_code else json.loads(result.stdout)

    return run


def test_a_flag_outranks_a_variable_which_outranks_the_file(run):
    file = 'prefix = "file"'
    assert run()["prefix"] == "foretree"
    assert run(file=file)["prefix"] == "file"
    assert run(file=file, FORETREE_PREFIX="env")["prefix"] == "env"
    assert run("--prefix", "flag", file=file, FORETREE_PREFIX="env")["prefix"] == "flag"


def test_a_commands_table_outranks_the_top_and_other_commands_settings_pass(run):
    file = """
        colour = "red"
        max_age = "2d"
        brokers = ["a:1", "b:2"]
        prefix = "top"
        show = {prefix = "own", frozen = true}
        other = {prefix = "theirs"}
    """
    expected = {"prefix": "own", "frozen": True, "max_age": 172_800, "brokers": "a:1,b:2"}
    assert run(file=file).items() >= expected.items()


def test_kafka_settings_add_up_key_by_key(run):
    file = '[kafka]\nsasl.password = "a b"\n"linger.ms" = 5\nacks = 0\nssl.verify = false'
    shown = run("-X", "acks=all", file=file, FORETREE_KAFKA="linger.ms=9\nx=c d=e")
    rest = {"ssl.verify": "false", "acks": "all", "x": "c d=e"}
    assert shown["settings"] == {"sasl.password": "a b", "linger.ms": "9", **rest}


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        ('broker = "a"', "did you mean 'brokers'"),
        ('[show]\ncolour = "red"', "unknown setting 'colour'"),
        ("prefix = ?", "line 1"),
        ("min-visitors = 2.5", "--min-visitors"),
        ('max-age = "soon"', "--max-age"),
    ],
)
def test_a_mistake_in_the_file_is_named(run, file, complaint):
    assert complaint in run(file=file)


def test_the_settings_page_lists_every_flag_of_serve():
    page = (Path(__file__).parents[3] / "docs" / "settings.md").read_text()
    assert [option.opts[0] for option in serve.params if f"`{option.opts[0]}`" not in page] == []
