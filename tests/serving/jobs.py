"""Requests handed to a loader in another process."""

from tensorflow.core.framework.tensor_pb2 import TensorProto

from tfblm.backend import tensorflow as tf


class Job:
    """A folder with a link `model`, and a folder for each signature to call.

    That holds each input as NAME.in. A loader calls it twice, and adds each output as NAME.first
    and NAME.second, or else `error`. Tensors are serialised `TensorProto`s.
    """

    def __init__(self, folder, model, requests):
        self.folder = folder
        folder.mkdir()
        (folder / "model").symlink_to(model)
        for signature, inputs in requests.items():
            (folder / signature).mkdir()
            for name, value in inputs.items():
                proto = tf.make_tensor_proto(value).SerializeToString()
                (folder / signature / f"{name}.in").write_bytes(proto)

    def outputs(self, signature="serving_default", turn="first"):
        assert not (self.folder / signature / "error").exists(), self.error(signature)
        return {
            file.stem: tf.make_ndarray(TensorProto.FromString(file.read_bytes()))
            for file in (self.folder / signature).glob(f"*.{turn}")
        }

    def error(self, signature="serving_default"):
        return (self.folder / signature / "error").read_text()
