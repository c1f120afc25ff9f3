"""Whole training runs."""

import pytest
from PIL import Image

from scunwarp import Unwarper
from scunwarp.nn.config import STENConfig
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.tone import ToneEstimator
from scunwarp.training.runs import train_sten
from scunwarp.training.trainer import Schedule
from scunwarp.weights import load_network
from tests.helpers.cli import run_cli
from tests.helpers.example_images import SLIDE, TEXT, compute_psnr, resize_image

TINY = STENConfig(channels=8, blocks=1, structure_channels=8, splines=4, decoder_channels=16)


def test_train_sten_resumes_after_an_interrupt(corpus, tmp_path):
    schedule, reports = Schedule(steps=90, rate=1e-2, save_seconds=0), []

    def interrupt(report):
        reports.append(report)
        if report.step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_sten(tmp_path, schedule, corpus=corpus, config=TINY, device="cpu", report=interrupt)
    assert Unwarper(tmp_path).upscale(TEXT, 2).shape == (384, 576, 3)
    train_sten(tmp_path, Schedule(steps=90, rate=1e-2), corpus=corpus, config=TINY, device="cpu", report=reports.append)
    assert [report.step for report in reports] == list(range(1, 91))
    assert reports[-1].figures["x2"] > reports[0].figures["x2"] + 1
    with pytest.raises(ValueError, match="another network"):
        train_sten(tmp_path, schedule, corpus=corpus, config=STENConfig(), device="cpu")


def test_train_sten_is_deterministic_for_a_seed(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train_sten(tmp_path / name, Schedule(steps=2, seed=seed), images=[TEXT], config=TINY, device="cpu")
    a, b, c = ((tmp_path / name / "sten.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_train_command_fine_tunes_the_bundled_weights(tmp_path):
    (tmp_path / "shots").mkdir()
    Image.fromarray(SLIDE).save(tmp_path / "shots" / "a.png")
    result = run_cli("train", "sten", "-o", tmp_path / "run", "--images", tmp_path / "shots", "--steps", 3)
    assert result.status == 0, result
    assert "own x2" in result.out
    small = resize_image(TEXT, (144, 96))
    assert 35 < compute_psnr(Unwarper(tmp_path / "run").upscale(small, 2), Unwarper().upscale(small, 2)) < 100


def test_train_command_refuses_to_replace_foreign_weights(corpus, tmp_path):
    Unwarper().save_pretrained(tmp_path)
    before = (tmp_path / "sten.safetensors").read_bytes()
    result = run_cli("train", "sten", "-o", tmp_path, "--corpus", corpus, "--steps", 1)
    assert result.status == 1
    assert "another directory" in result.err
    assert (tmp_path / "sten.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--minutes", 0], "above zero"),
        (["--config", "huge"], "paper-rdn"),
        (["--corpus", "none.zip"], "no corpus"),
        (["--corpus", __file__], "not a corpus"),
    ],
)
def test_train_command_reports_a_bad_option_in_one_line(options, cause, tmp_path):
    result = run_cli("train", "sten", "-o", tmp_path, *options)
    assert result.status == 1
    assert result.err.count("\n") == 1
    assert cause in result.err


@pytest.mark.parametrize("network_class", [Restorer, ToneEstimator])
def test_train_command_resumes_the_restorer_and_the_tone_estimator(network_class, corpus, tmp_path):
    weights = []
    for steps in (1, 2):
        result = run_cli("train", network_class.role, "-o", tmp_path, "--corpus", corpus, "--steps", steps)
        assert result.status == 0, result
        assert f"step {steps}," in result.out
        weights.append(load_network(network_class, tmp_path).head.weight)
    assert 0 < (weights[1] - weights[0]).abs().max() < 1e-3


def test_train_sten_saves_the_last_step_of_a_time_budget(tmp_path):
    for name, schedule in (("timed", Schedule(minutes=1e-9)), ("counted", Schedule(steps=1))):
        train_sten(tmp_path / name, schedule, images=[TEXT], config=TINY, device="cpu")
    assert (tmp_path / "timed/sten.safetensors").read_bytes() == (tmp_path / "counted/sten.safetensors").read_bytes()
