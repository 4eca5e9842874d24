"""The theses' claims, on made-up runs whose effects are known."""

import json
import re

import numpy as np
import pytest

import npcurr
from npcurr.experiments.studies import theses
from npcurr.experiments.studies.folder import StudyFolder
from npcurr.experiments.studies.options import Design
from npcurr.reports.reproduction import Reproduction
from npcurr.tasks.catalogue import SUITES


@pytest.fixture
def made_up(finished_run, tmp_path):
    """Writes a thesis's runs, with every score given by `score(part, strategy, suite, noise)`."""

    def write(thesis, recipe, score, parts=()):
        theses.claim_folder(tmp_path, thesis, recipe)
        rng, summary = np.random.default_rng(0), finished_run.summary
        for part, plan in theses.thesis_plans(thesis, recipe, parts, Design(), {}).items():
            for arm, seed in plan.runs():

                def scores(suite, part=part, strategy=arm.variant):
                    value = score(part, strategy, suite, rng.normal(0, 0.01))
                    return dict.fromkeys(summary["test"], value)

                suites = {name: {row: scores(name) for row in SUITES[name]} for name in SUITES}
                contents = {
                    "summary.json": summary | {"test": scores("test")},
                    "metrics.jsonl": finished_run.metrics[0] | scores("curve"),
                    "suites.json": {"tasks": plan.suite_tasks, "scores": suites},
                }
                run = tmp_path / part / arm.run_name(seed)
                run.mkdir(parents=True)
                for name, content in contents.items():
                    (run / name).write_text(json.dumps(content))
            StudyFolder(tmp_path / part, plan).save()
        return [claim["here"] for claim in Reproduction(tmp_path).claims()]

    return write


def mihai(part, strategy, suite, noise):
    effects = {
        ("families", "screenernet", "in-distribution"): -1,
        ("families", "screenernet", "curve"): 1,
        ("families", "active_bias", "far"): 1,
        ("noisy", "active_bias", "test"): 1,
    }
    spread = 10 if strategy == "active_bias" else 1
    return effects.get((part, strategy, suite), 0) + (part == "stall-published") + spread * noise


def test_each_of_mihais_claims_reads_its_own_runs(made_up):
    yes, no, unclear = "supported", "contradicted", "no detectable difference"
    assert made_up("mihai2024", "published", mihai) == [
        yes,
        no,
        unclear,
        yes,
        no,
        yes,
        unclear,
        yes,
    ]


def test_mihais_figures_and_a_part_that_was_not_run(made_up, tmp_path):
    assert made_up("mihai2024", "default", mihai, ["families"])[-1] == "not run"
    page = npcurr.report(tmp_path).read_text()
    assert re.findall(r"<figcaption>Figure (\d+)", page) == ["8", "10", "11", "12"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (-0.1, ["supported", "contradicted: it is better"]),
        (-0.04, ["lower, but by less", "contradicted: it is better"]),
        (0, ["contradicted", "no detectable difference"]),
    ],
)
def test_yoners_claim_is_about_the_size_of_the_gain(made_up, change, expected):
    def score(part, strategy, suite, noise):
        return 1 + change * (strategy == "genetic") + noise

    assert made_up("yoner2024", "published", score) == expected
