"""SavedModels for TensorFlow Serving, and predictions from them."""

from tfblm.serving.exporting import Exported, export
from tfblm.serving.predicting import Predicted, predict

__all__ = ["Exported", "Predicted", "export", "predict"]
