import os
import re
import subprocess
import sys

import pytest

from coatcheck.cli.dev_and_demo import _show_tier_change
from coatcheck.errors import CoatcheckError
from coatcheck.local.demo.tickets import own_sample
from coatcheck.local.demo.transcript import Transcript
from tests.support.pipeline import run_cli
from tests.support.provider import rejecting

pytestmark = pytest.mark.broker


def test_demo_shows_the_masked_trip_and_a_refusal_and_leaves_no_data(tmp_path):
    file = tmp_path / "ticket.txt"
    file.write_text("Write to Ilka Brandvold. [bold]Now[/bold] \x1b[2J")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "coatcheck", "demo", file]
    result = subprocess.run(command, env={**os.environ, "TMPDIR": str(scratch)}, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    _, written, saw, came_back, _, saw_of_refused, refusal = result.stdout.split("  What ")
    assert "Ilka Brandvold. [bold]Now[/bold]" in written
    assert "⟦Person#" in saw
    assert "Brandvold" not in saw
    assert "Ilka Brandvold" in came_back
    assert "echo" in came_back
    assert "Nothing." in saw_of_refused
    assert "422 unreadable_content" in refusal
    assert "\x1b" not in result.stdout
    assert list(scratch.glob("coatcheck-*")) == []


def test_demo_shows_a_tier_change_and_its_rebuild():
    result = run_cli({}, "demo")
    assert result.returncode == 0, result.stderr
    indexed, rest = result.stdout.split("A tier change rebuilds")[1].split("The tier changes to identities_and_values")
    progress, rest = rest.split("Embedded again")
    embedded, kept = rest.split("Kept")
    assert "The provider saw: connection from 10.24.8.117" in indexed
    assert f"{'█' * 24}  5 of 5 documents" in progress
    assert re.findall(r"INC\d+", embedded) == ["INC001", "INC002", "INC003"]
    assert "10.24" not in embedded
    assert "INC004, INC005" in kept
    assert re.search(r"The provider saw: connection from ⟦IP#\w+⟧\n +[\d.]+  INC00\d  The VPN", kept)


async def test_demo_does_without_a_provider_s_embeddings(stack, workers, provider, capsys):
    model = provider.model(rejecting(404))
    await _show_tier_change(stack, Transcript(str, echo=False), model.name)
    assert "The provider gave no embeddings (404 provider_error)" in capsys.readouterr().out
    assert len(model.calls) == 1


@pytest.mark.parametrize("cause", ["empty", "larger than"])
def test_text_that_cannot_be_sent_is_refused_at_once(cause):
    with pytest.raises(CoatcheckError, match=cause):
        own_sample("ticket.txt", " \n" if cause == "empty" else "x" * 5_000_000)
