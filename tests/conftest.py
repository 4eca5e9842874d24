import contextlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

from npcurr.machine import collect_garbage_rarely

collect_garbage_rarely()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
# The runs are tiny, so compiling them well takes longer than running them badly.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
# Commands that the tests start find the plug-ins too.
os.environ["PYTHONPATH"] = os.pathsep.join(
    str(Path(__file__).parents[1] / name) for name in ("examples", "tests")
)


@pytest.fixture(scope="session", autouse=True)
def compile_each_program_once(tmp_path_factory, worker_id):
    """Workers and the commands they start share a cache that lasts for one run of the tests."""
    import jax

    base = tmp_path_factory.getbasetemp()
    folder = str((base if worker_id == "master" else base.parent) / "compiled")
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(scope="session")
def shared_file():
    def find(name):
        path = Path(__file__).parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"needs ../shared/{name}, which is not part of the project")
        return path

    return find


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """Read it, or copy it before changing it."""
    from small_runs import train

    return train(tmp_path_factory.mktemp("finished"), strategy="active_bias", checkpoint_every=0)


@pytest.fixture
def saved(tmp_path):
    """Text or bytes as a file whose name a glob would mistake."""

    def save(content, name="table [1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def compilations():
    """A context that lists the programs that are compiled in it, or fetched from the disk."""
    import jax

    @contextlib.contextmanager
    def listening():
        names = []

        def listen(event, _, **details):
            if event.endswith("backend_compile_duration"):
                names.append(details.get("fun_name"))

        jax.monitoring.register_event_duration_secs_listener(listen)
        yield names
        jax.monitoring.unregister_event_duration_listener(listen)

    return listening
