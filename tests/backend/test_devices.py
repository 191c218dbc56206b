import subprocess
import sys
from types import SimpleNamespace

import pytest

from tfblm import backend
from tfblm.backend import devices


@pytest.fixture
def driver(monkeypatch):
    """Gives NVIDIA's driver a status to start with, on a machine where no framework sees a GPU."""

    def install(status):
        def load(name):
            if status is None:
                raise OSError(name)
            return SimpleNamespace(cuInit=lambda flags: status)

        monkeypatch.setattr(devices, "ctypes", SimpleNamespace(CDLL=load))

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "_started", set())
    monkeypatch.setattr(devices, "_gpu_of", lambda framework: None)
    return install


@pytest.mark.parametrize(
    ("status", "visible", "warnings"),
    [(0, None, 1), (0, "1", 1), (803, None, 1), (100, None, 0), (None, None, 0), (803, "-1", 0)],
)
def test_a_gpu_that_fails_to_load_is_reported_once(
    driver, monkeypatch, caplog, status, visible, warnings
):
    driver(status)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    for _ in range(2):
        backend.keras  # noqa: B018
    assert caplog.text.count("tensorflow can't load it and will use the CPU") == warnings
    assert devices.devices_in_use() == {"tensorflow": "CPU", "numpy": "CPU"}


def test_a_gpu_that_loads_is_named(driver, monkeypatch, caplog):
    driver(0)
    monkeypatch.setattr(devices, "_gpu_of", lambda framework: "NVIDIA A100")
    backend.keras  # noqa: B018
    assert devices.devices_in_use()["tensorflow"] == "NVIDIA A100" and not caplog.text


def test_tensorflow_loses_tf32_though_it_was_imported_first():
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(True)
    backend.keras  # noqa: B018
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_jax_loses_tf32():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_default_matmul_precision", "tensorfloat32")
    square = jax.ShapeDtypeStruct((2, 2), "float32")
    assert "HIGHEST" in backend.jax.jit(jax.numpy.matmul).lower(square, square).as_text()


@pytest.mark.parametrize("way", ["old", "new"])
def test_torch_loses_tf32_however_it_was_asked_for(monkeypatch, way):
    torch = pytest.importorskip("torch")
    if way == "old":
        torch.set_float32_matmul_precision("high")
        torch.backends.cudnn.allow_tf32 = True
    else:
        monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    settings = backend.torch.backends
    assert not settings.cuda.matmul.allow_tf32 and not settings.cudnn.allow_tf32
    assert settings.cuda.matmul.fp32_precision == settings.cudnn.conv.fp32_precision == "ieee"


def test_describing_the_devices_imports_no_framework():
    code = (
        "import sys; from tfblm.backend.devices import *;"
        "print(devices_in_use(), set(FRAMEWORKS) & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "{'numpy': 'CPU'} set()\n"
