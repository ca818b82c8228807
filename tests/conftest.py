import json
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.sampling import seed
from tflower.cli.main import main


def pytest_configure():
    os.environ["TFLOWER_SAMPLE"] = seed()  # Workers inherit it, even if HEAD moves meanwhile.


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"To run the same sample of slow cases: TFLOWER_SAMPLE={seed()}")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The folder of the models that scripts/ recorded. Tests must not change it."""
    folder = tmp_path_factory.mktemp("models")
    for path in (Path(__file__).parent / "fixtures").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def copy_of(models, tmp_path):
    """Gives a copy of a model, which the test may damage."""

    def copy(name, new_name=None):
        method = shutil.copytree if (models / name).is_dir() else shutil.copy
        return Path(method(models / name, tmp_path / (new_name or name)))

    return copy


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, from `tmp_path`. A crash fails the test."""
    monkeypatch.chdir(tmp_path)
    # The command turns off the collector for good, which only suits a process of its own.
    monkeypatch.setattr(main, "callback", None)

    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def without_jax(monkeypatch):
    monkeypatch.setattr("tflower.backends.stablehlo.xla.is_installed", lambda: False)
