import pytest
import tomli_w

from npcurr import InputError
from npcurr.experiments.resolve import resolve


def test_flags_override_the_file_the_file_the_preset_and_the_preset_the_defaults(tmp_path):
    file = tmp_path / "run.toml"
    file.write_text('preset = "mihai2024"\nsteps = 7\nseed = 1\n')
    settings = resolve({"seed": 2}, file)
    assert (settings.seed, settings.steps, settings.batch_size, settings.pool_size) == (
        2,
        7,
        128,
        12_800,
    )


@pytest.mark.parametrize(
    "options", [{}, {"preset": "yoner2024"}, {"model": "tnp", "tasks": "gp-rbf"}]
)
def test_a_written_configuration_is_complete(tmp_path, options):
    (tmp_path / "run.toml").write_text(tomli_w.dumps(resolve(options).stored()))
    assert resolve({}, tmp_path / "run.toml").model_dump() == resolve(options).model_dump()


def test_gp_tasks_are_fresh_unless_the_strategy_needs_a_pool():
    streams = [
        resolve({"tasks": "gp-rbf", "strategy": name}).stream
        for name in ("uniform", "screenernet", "active_bias", "genetic")
    ]
    assert streams == [True, True, False, False]


def test_a_file_from_notepad_reads_as_a_clean_one(tmp_path):
    (tmp_path / "run.toml").write_bytes(b"\xef\xbb\xbfbatch-size = 7\r\n\r\n")
    assert resolve({}, tmp_path / "run.toml").batch_size == 7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("steps = 5".encode("utf-16"), "not UTF-8"),
        (b"steps = ", "is not TOML"),
        (b"stepz = 5", "did you mean steps"),
        (b"batch-size = 1\nbatch_size = 2", "twice"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "run.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"run.toml.*{message}|{message}.*run.toml"):
        resolve({}, tmp_path / "run.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "activebias"}, "choose from uniform, active_bias"),
        ({"strategy": "replay+active_bias"}, "both samplers"),
        ({"strategy": "fresh+genetic"}, "both pools"),
        ({"strategy": "nowhere:Part"}, "No module named 'nowhere'"),
        ({"strategy": "./mine.py:Part"}, "module:Name"),
        ({"strategy": "math:pi"}, "not a part of a curriculum"),
        ({"strategy": "genetic+active_bias", "preset": "yoner2024"}, "after 0.4"),
        ({"strategy": "replay", "stream": True}, "needs a pool"),
        ({"tasks": "sines"}, "choose from families, noisy"),
        ({"tasks": "math:pi"}, "none of ArrayTasks"),
        ({"model": "gpt"}, "choose from np"),
        ({"preset": "mihai"}, "'mihai2024' or 'yoner2024'"),
        ({"steps": 0}, "steps should be greater"),
        ({"steps": True}, "steps cannot be true"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"max_ratio": float("nan")}, "max_ratio"),
        ({"pool_size": 10**9}, "pool_size.*10000000"),
        ({"context": 10**6}, "context.*16384"),
        ({"batch_size": 10**6}, "batch_size.*65536"),
        ({"population": 10**6}, "population.*100000"),
    ],
)
def test_bad_settings_get_one_line(options, message):
    with pytest.raises(InputError, match=message) as caught:
        resolve(options)
    assert "\n" not in str(caught.value)
