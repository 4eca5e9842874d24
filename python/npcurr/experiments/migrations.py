"""What earlier versions stored, brought to the present format. Nothing on disk is rewritten.

Format 1 trained on one size of context, predicted Gaussians and never widened them, and had only
names for its parts.
"""

from collections.abc import Mapping
from typing import Any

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
    found |= {"vary_context": False, "widen": False}
    if found["tasks"] == "table":
        del found["tasks"]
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
    if table := model["table"]:
        found["network"] = {
            "class": "npcurr.tables.residual:Residual",
            "inner": found["network"],
            "trained_context": table["points"] - 1,
        }
        found["constants"] = {"prior": table["prior"]}
        # It knew no zones, so its windows begin at midnight UTC.
        schema = dict(table["schema"])
        schema["kinds"] = [{"name": "time" if date else "quantity"} for date in schema.pop("dates")]
        found["metadata"] = {"schema": schema, "fingerprint": table["fingerprint"]}
    return found


def _network(old: Mapping[str, Any]) -> dict[str, Any]:
    name = old["model"]
    if name not in _FORMAT_1_CLASSES:
        return {"class": name}
    found = {"class": _FORMAT_1_CLASSES[name]} | {k: old[k] for k in ("width", "depth", "max_std")}
    if name == "tnp":
        return found | {"largest_count": float("inf")}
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
