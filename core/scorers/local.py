from .classifier import Classifier


class Local(Classifier):
    def __init__(self) -> None:
        super().__init__("unitary/toxic-bert")
        self.name = "local"
