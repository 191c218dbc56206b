"""Loading a SavedModel that someone else may have made, so that it can only compute.

A graph's ops can write files, call Python and open connections, and some run as it loads.
"""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tfblm.errors import InputError, first_line
from tfblm.io.files import read_bytes
from tfblm.io.writing import writing_to

GRAPH = "saved_model.pb"

Loaded = TypeVar("Loaded")

# TensorFlow keeps each family of ops in a module, gen_FAMILY_ops.
_FAMILIES = re.compile(
    r".*\.gen_(array|bitwise|control_flow|functional|linalg|list|lookup|manip|math|nn|parsing"
    r"|ragged_\w+|random|resource_variable|rnn|set|sparse|special_math|spectral|state"
    r"|stateless_random|string|training)_ops(_v2)?"
)
_NOT_WITH_FAMILY = ("Abort", "ImmutableConst", "RemoteCall")
_ALSO = re.compile(
    r"Assert|RestoreV2|ShardedFilename|TensorArray\w*|Stack\w*|\w*Dynamic(Partition|Stitch)"
    # tensorflow-text's tokenizers, which multilingual models hold.
    r"|TFText>\w+|Sentencepiece\w+|\w+(Tokenize|Split)WithOffsets|(CaseFold|Normalize)UTF8\w*"
)
_SAVING = ("SaveV2", "MergeV2Checkpoints")


def load_checked(folder: Path, load: Callable[[str], Loaded]) -> Loaded:
    """Call `load` on a twin of `folder`, whose graph has only allowed ops and can't save."""
    graph = _checked(folder / GRAPH)
    twin = Path(tempfile.mkdtemp(prefix="tfblm-"))
    try:
        with writing_to(twin):
            (twin / GRAPH).write_bytes(graph)
        for entry in folder.iterdir():
            if entry.name in ("variables", "assets", "tfhub_module.pb"):
                (twin / entry.name).symlink_to(entry.resolve())
        model = load_trusted(twin, load, folder)
    except BaseException:
        shutil.rmtree(twin)
        raise
    # The model knows its assets by their paths in the twin.
    weakref.finalize(model, shutil.rmtree, twin, ignore_errors=True)
    return model


def load_trusted(folder: Path, load: Callable[[str], Loaded], shown: Path | None = None) -> Loaded:
    """Call `load` on `folder` as it is. A failure is an `InputError` about `shown` or `folder`."""
    from tfblm.backend import tensorflow as tf

    try:
        return load(str(folder))
    except (OSError, ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
        reason = first_line(error).replace(str(folder), str(shown or folder))
        if "Op type not registered" in str(error):
            reason = f"it lacks an op; try pip install tensorflow-text. {reason}"
        raise InputError(f"can't be loaded: {reason}", shown or folder) from None


def _checked(path: Path) -> bytes:
    """Every SavedModel has ops to save itself. A signature could call them, so they are blanked."""
    from tfblm.backend import tensorflow as tf  # isort: skip
    from google.protobuf.message import DecodeError
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    try:
        saved = SavedModel.FromString(read_bytes(path))
    except DecodeError:
        raise InputError("damaged: not a TensorFlow graph", path) from None
    ops = set()
    for graph in (meta.graph_def for meta in saved.meta_graphs):
        for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
            for node in nodes:
                if node.op in _SAVING:
                    node.CopyFrom(type(node)(name=node.name, op="NoOp"))
                ops.add(node.op)
    empty = tf.Graph()
    for op in sorted(ops):
        try:
            empty.op_def_for_type(op)
        except tf.errors.NotFoundError:
            # A name that is no op's is one of the graph's own functions, or else can't be loaded.
            continue
        module = getattr(tf.raw_ops, op).__module__ if hasattr(tf.raw_ops, op) else ""
        if op in _NOT_WITH_FAMILY or not (_FAMILIES.fullmatch(module) or _ALSO.fullmatch(op)):
            raise InputError(f"not run, since the op {op} may do more than compute", path)
    return saved.SerializeToString()
