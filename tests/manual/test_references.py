"""Every link, path, command and option that the manual names exists."""

import re

import pytest
import typer

from manual_pages import PAGES, ROOT, anchors, tokens
from wild.cli import app as wild_app
from wild_client.cli import app as client_app
from wild_server.cli import app as server_app

APPS = {"wild": wild_app, "wild-client": client_app, "wild-server": server_app}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_lines(page):
    code = (token.content for token in tokens(page) if token.type in ("code_inline", "fence"))
    return [line.partition(" #")[0] for text in code for line in text.replace("\\\n", " ").splitlines()]


@each_page
def test_every_link_leads_somewhere(page):
    links = [
        token.attrs.get("href") or token.attrs["src"] for token in tokens(page) if token.type in ("link_open", "image")
    ]
    for path, _, anchor in (link.partition("#") for link in links if "://" not in link):
        target = page.parent / path if path else page

        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_every_command_and_option_exists(page):
    for line in code_lines(page):
        if match := re.search(r"(?:^|[ (])(wild(?:-client|-server)?) ([a-z].*)", line):
            command, words = typer.main.get_command(APPS[match[1]]), match[2].split("|")[0].split()
            while hasattr(command, "commands") and words:
                assert words[0] in command.commands, line
                command = command.commands[words.pop(0)]
            known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}

            assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words))) <= known, line


@each_page
def test_every_module_and_benchmark_named_exists(page):
    sources = [
        path.as_posix()
        for top in ("client", "server", "kernels", "shared", "tests", "scripts", "benchmarks")
        for path in (ROOT / top).rglob("*.*")
    ]
    for line in code_lines(page):
        named = re.findall(r"[\w/-]+\.(?:py|cl|sh)\b", line)
        for name in [*named, *(f"benchmarks/{name}.py" for name in re.findall(r"benchmarks\.(\w+)", line))]:
            assert any(source.endswith(f"/{name}") for source in sources), name
