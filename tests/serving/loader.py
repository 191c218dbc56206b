"""What loader.cc does, with `tf.saved_model.load` in a Python that can't import tfblm."""

import sys
from pathlib import Path

import tensorflow as tf

sys.modules["tfblm"] = None

for job in map(Path, sys.argv[1:]):
    model = tf.saved_model.load(str(job / "model"))
    for name in filter(lambda name: (job / name).exists(), model.signatures):
        signature = model.signatures[name]
        inputs = {
            key: tf.io.parse_tensor((job / name / f"{key}.in").read_bytes(), spec.dtype)
            for key, spec in signature.structured_input_signature[1].items()
        }
        try:
            for turn in ("first", "second"):
                for key, output in signature(**inputs).items():
                    (job / name / f"{key}.{turn}").write_bytes(
                        tf.io.serialize_tensor(output).numpy()
                    )
        except tf.errors.InvalidArgumentError as error:
            (job / name / "error").write_text(error.message)
