import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scunwarp import OutputError
from scunwarp.batch.inputs import collect_inputs
from scunwarp.batch.jobs import UpscaleJob
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.output_paths import assign_output_paths, get_part_path
from scunwarp.batch.planning import OutputOptions, plan_destination
from tests.helpers.workspace import create_files


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_targets(paths, output, *, overwrite=False, recursive=False):
    inputs = collect_inputs(map(Path, paths), recursive=recursive)
    jobs = dict.fromkeys(inputs.images, UpscaleJob(scale=2))
    destination = plan_destination(inputs, jobs, OutputOptions(output, overwrite=overwrite), ModelOptions())
    return [task.target.as_posix() for task in destination.tasks]


def test_plan_destination_names_outputs_after_inputs():
    create_files("in/a.png", "in/a.JPG", "in/b.jpg", "in/day/c.jpg", "other/b.jpg")
    assert plan_targets(["in"], "out") == ["out/a.JPG.png", "out/a.png.png", "out/b.png"]
    assert plan_targets(["in"], "out", recursive=True)[-1] == "out/day/c.png"
    assert plan_targets(["in/b.jpg", "other/b.jpg"], "out") == ["out/in/b.png", "out/other/b.png"]
    assert plan_targets(["in/b.jpg"], "out") == ["out/b.png"]
    assert plan_targets(["in/b.jpg"], "v1.png/") == ["v1.png/b.png"]
    assert plan_targets(["in/b.jpg"], "out.JPG") == ["out.JPG"]


@given(st.sets(st.lists(st.sampled_from([".png", ".jpg", ".JPG", ".part2", ".PART2"]), max_size=3).map("".join)))
def test_assign_output_paths_never_collides(endings):
    relative_paths = {Path("in", f"a{ending}"): Path(f"a{ending}") for ending in endings}
    targets = assign_output_paths(relative_paths, Path("out"), ".png").values()
    assert len({str(get_part_path(target, index)).lower() for target in targets for index in (0, 1)}) == 2 * len(
        endings
    )


@pytest.mark.parametrize(
    ("paths", "output"),
    [
        (["in/a.png"], "in/a.png"),
        (["in/a.png"], "in/../in/a.png"),
        (["in/a.png"], "in"),
        (["in"], "in"),
        (["link.png"], "in/a.png"),
        (["in/a.png"], "link.png"),
        (["in/a.png"], "hard_link.png"),
        (["in/a.png"], "c.png"),
        (["b.jpg", "in/b.part2.png"], "in"),
    ],
)
def test_plan_destination_never_overwrites_an_input(paths, output):
    create_files("in/a.png", "b.jpg", "in/b.part2.png")
    Path("link.png").symlink_to("in/a.png")
    Path("c.part3.png").symlink_to("in/a.png")
    os.link("in/a.png", "hard_link.png")
    with pytest.raises(OutputError, match="input"):
        plan_targets(paths, output, overwrite=True)


def test_plan_destination_gives_pdfs_with_long_names_their_own_page_directories():
    create_files("a.jpg")
    first, second = (Path(*plan_targets(["a.jpg"], f"{'𠮷' * 60} day {day}.pdf")).parent for day in (1, 2))
    first.mkdir()
    second.mkdir()
    assert first != second
