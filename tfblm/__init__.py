"""Find out what grammar an embedding really holds."""

import lazy_loader

# Names load on first use, so that `tfblm --help` doesn't wait for TensorFlow.
# __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
