"""SavedModels for TensorFlow Serving, and predictions from them."""

from tfblm.serving.exporting import Exported, export

__all__ = ["Exported", "export"]
