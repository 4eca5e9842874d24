"""What earlier versions stored, brought to the present format. Nothing on disk is rewritten.

Format 1 trained on one size of context, predicted Gaussians and never widened them, and had only
names for its parts.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from npcurr import descriptions

_FORMAT_1_SETTINGS = frozenset(
    """decimal encoding tasks model preset steps batch_size id x y group log_y augment pool_size
    stream resplit scale width depth init max_std posterior kl_weight latent_samples optimiser
    learning_rate schedule weight_decay clip_value clip_norm burn_in epsilon max_ratio temperature
    staleness screener screener_burn_in screener_margin round_every round_share evolved_share
    population generations elite mutation_rate selection block_steps draw_ahead eval_tasks
    checkpoint_every""".split()  # noqa: SIM905
)
_FORMAT_1_CLASSES = {
    "np": "npcurr.models.latent:NeuralProcess",
    "anp": "npcurr.models.attentive:AttentiveProcess",
    "cnp": "npcurr.models.conditional:ConditionalProcess",
    "tnp": "npcurr.models.transformer:TransformerProcess",
}


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """config.toml has no format number. One of format 1 names every setting that there was then."""
    if "vary_context" in stored or not stored.keys() >= _FORMAT_1_SETTINGS:
        return dict(stored)
    found = {name: value for name, value in stored.items() if value is not None}
    found |= {"vary_context": False, "widen": False, "distribution": "gaussian", "neighbours": 0}
    found |= {"archive": False, "fitness": "rmse", "keep": "last"}
    if found["tasks"] == "table":
        del found["tasks"]
    else:
        del found["augment"]
    if found.get("data") == "<DataFrame>":
        found["data"] = {"class": "pandas:DataFrame", "identified_by": ""}
    return found


def checkpoint(tree: Mapping[str, Any]) -> dict[str, Any]:
    """From format 1. The tree has `settings` and `step`, and perhaps other parts."""
    old = tree["settings"]
    found = {**tree, "settings": settings(old), "finished": tree["step"] == old["steps"]}
    if "model" in tree:
        found["model"] = _model(tree["model"], old)
    if "trainer" in tree:
        found["trainer"] = {"source": {}} | tree["trainer"]
        if old["tasks"] == "table":
            found["trainer"] = _table_trainer(found["trainer"])
    return found


def _model(model: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    axes = {
        name: {"class": "npcurr.tasks.transforms:Standardise", **axis}
        for name, axis in model["scaling"].items()
    }
    found = {name: model[name] for name in ("weights", "latent_noise", "ranges")} | {
        "network": _network(old),
        "scaling": {"class": "npcurr.tasks.transforms:Scaling", **axes},
        "constants": {},
        "x_range": None,
        "metadata": {},
    }
    return _table_model(found, model["table"], old["log_y"]) if model["table"] else found


def _as_one_member(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {"members": {"0": weights}}


def _table_trainer(trainer: Mapping[str, Any]) -> dict[str, Any]:
    """The validation tasks are now others, so the next check's score cannot be set against it."""
    if not (best := trainer.get("selection")):
        return dict(trainer)
    return {
        **trainer,
        "selection": best | {"weights": _as_one_member(best["weights"]), "crps": np.inf},
    }


def _table_model(model: Mapping[str, Any], table: Mapping[str, Any], log_y: bool) -> dict[str, Any]:
    """One network over a Gaussian process without seasons or covariates."""
    from npcurr.tables import format1
    from npcurr.tables.warp import Warp, logarithm

    prior, scaling, ranges = table["prior"], dict(model["scaling"]), dict(model["ranges"])
    outputs, width, _ = prior["knots"].shape
    if log_y:
        curves = np.array(logarithm(scaling["y"]["centre"], scaling["y"]["scale"]))
        warp = Warp(curves, np.repeat([[0.0], [np.inf]], outputs, 1))
        scaling["y"] = descriptions.describe(warp, keep_arrays=True)
        ranges["y"] = np.exp(ranges["y"])
    # It knew no zones, so its windows begin at midnight UTC.
    schema = {**table["schema"], "covariates": []}
    schema["kinds"] = [{"name": "time" if date else "quantity"} for date in schema.pop("dates")]
    network = {
        "class": "npcurr.tables.model:TableModel",
        "inner": model["network"],
        "layout": {"class": "npcurr.tables.features:Layout", "width": width},
    }
    return {
        **model,
        "network": network | format1.model_options(table["points"]),
        "weights": _as_one_member(model["weights"]),
        "scaling": scaling,
        "ranges": ranges,
        "constants": _table_constants(prior),
        "metadata": {"schema": schema, "fingerprint": table["fingerprint"]},
    }


def _table_constants(prior: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Its kernel was Matérn 3/2 plus constant, linear and noise terms; all else is switched off."""
    from npcurr.tables.features import STRETCHES
    from npcurr.tables.kernel import Kernel
    from npcurr.tables.model import Constants
    from npcurr.tables.population import Population

    heights, (matern, constant, linear, noise) = prior["heights"], prior["log_spreads"].T
    outputs, width, _ = heights.shape

    def zeros(*shape: int) -> np.ndarray:
        return np.zeros((1, outputs, *shape))

    level, rises = heights[:, :, :1].sum(1), np.diff(heights).reshape(outputs, -1)
    weights = np.concatenate([level, zeros(width)[0], rises], 1)[None]
    amplitudes, loadings = zeros(4, 2 + 2 * width), zeros(2 + 4 * width, 2 + 4 * width)
    amplitudes[0, :, 0, 0], amplitudes[0, :, 1, 0], amplitudes[0, :, 3, 0] = -40, matern, noise
    for shape, log_std in enumerate([constant, *[linear] * width]):
        loadings[0, :, shape, shape] = np.exp(log_std)
    speeds = zeros(width, STRETCHES) - prior["log_lengths"][..., None]
    kernel = Kernel(amplitudes, loadings, speeds, zeros(2), zeros(0))
    nothing = (0 * weights[..., None], 0 * weights)
    populations = Population(weights, *nothing, kernel, zeros(2, 0), *[zeros()] * 4)
    swing = np.sqrt(heights.var(-1).sum(-1) + 0.01)
    bounds = np.repeat([[-np.inf], [np.inf]], outputs, 1)
    return Constants(
        prior["knots"][0], populations, swing, np.zeros((3, outputs, 1)), bounds
    ).to_dict()


def _network(old: Mapping[str, Any]) -> dict[str, Any]:
    name = old["model"]
    if name not in _FORMAT_1_CLASSES:
        return {"class": name}
    found = {"class": _FORMAT_1_CLASSES[name]} | {k: old[k] for k in ("width", "depth", "max_std")}
    if name == "tnp":
        gaussian = {"class": "npcurr.models.heads:GaussianHead"}
        return found | {"largest_count": float("inf"), "neighbours": 0, "distribution": gaussian}
    latent = {} if name == "cnp" else {key: old[key] for key in ("kl_weight", "posterior")}
    return found | latent | {"initialisation": old["init"], "counts_context": False}


def study(plan: Mapping[str, Any]) -> dict[str, Any]:
    """From format 1, whose runs differ only in their strategy."""
    found = dict(plan)
    shared, strategies = settings(found.pop("settings")), found.pop("strategies")
    fingerprint = found.pop("table", "")
    return found | {
        "variants": {name: shared | {"strategy": name} for name in strategies},
        "fingerprints": dict.fromkeys(strategies, fingerprint),
        # The command that began the study must still mean what it did, whatever the recipe now.
        "defaults": {name: value for name, value in shared.items() if name != "data"},
    }
