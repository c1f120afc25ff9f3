"""The examples in the manual, the docstrings and the notebooks. `mkdocs build --strict` checks the manual's links."""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from markdown.extensions.toc import slugify
from nbclient import NotebookClient

from tests.helpers.example_images import EXAMPLES_DIRECTORY

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
CODE_BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{index}")
    for page in [README, *sorted((ROOT / "docs").glob("*.md"))]
    for index, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
]
DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """A working directory with the example images, both directly and under `examples/`."""
    shutil.copytree(EXAMPLES_DIRECTORY, tmp_path / "examples")
    for name in ("photo.jpg", "slide.png"):
        shutil.copy(EXAMPLES_DIRECTORY / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("example_directory")
@pytest.mark.parametrize("code", CODE_BLOCKS)
def test_manual_example_runs_and_writes_its_files(code):
    exec(code, {})
    assert [name for name in re.findall(r'\.save\("(.*?)"', code) if not Path(name).exists()] == []


@pytest.mark.usefixtures("example_directory")
@pytest.mark.parametrize("module_name", DOCTEST_MODULES)
def test_docstring_examples_pass(module_name):
    results = doctest.testmod(importlib.import_module(module_name), optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("link", sorted(set(re.findall(r"\]\((?!https?:)([^)]+)", README.read_text("utf-8")))))
def test_readme_link_resolves_to_file_and_heading(link):
    path, _, anchor = link.partition("#")
    target = ROOT / path if path else README
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
        assert anchor in [slugify(heading, "-") for heading in headings]


@pytest.mark.notebook
@pytest.mark.parametrize("path", sorted(EXAMPLES_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_displays_an_image(path):
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": EXAMPLES_DIRECTORY}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
