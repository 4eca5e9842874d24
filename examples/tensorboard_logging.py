"""Log a run to TensorBoard, with a callback. Needs `pip install tensorboard`.

python examples/tensorboard_logging.py && tensorboard --logdir runs/tensorboard
"""

from pathlib import Path

from tensorboard.summary import Writer

import npcurr


class TensorBoard(npcurr.Callback):
    def __init__(self, folder: str | Path) -> None:
        self.writer = Writer(str(folder))

    def on_block(self, state: npcurr.TrainingState) -> None:
        self.writer.add_scalar("loss", state.loss, state.step)

    def on_end(self, state: npcurr.TrainingState) -> None:
        self.writer.close()


if __name__ == "__main__":
    npcurr.fit(steps=500, callbacks=[TensorBoard("runs/tensorboard")])
