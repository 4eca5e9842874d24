"""From a checkpoint to a model that predicts."""

from npcurr.evaluation.predictor import Predictor
from npcurr.models import build_model
from npcurr.runs.folder import SavedModel


def predictor(saved: SavedModel) -> Predictor:
    return Predictor.from_state(build_model(saved.settings), saved.state)
