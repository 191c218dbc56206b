"""Where a Hugging Face model's files are, and downloading those that aren't there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfblm.errors import InputError, first_line
from tfblm.io.progress import ProgressBar
from tfblm.io.writing import writing_to


class ModelFiles:
    """A folder, or a model on the hub as `name` or `name@revision`.

    A model that is already downloaded stays at its revision, and needs no network.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._repository, _, revision = name.partition("@")
        folder = Path(name).expanduser()
        self.is_local = folder.is_dir()
        self.folder = (folder if self.is_local else self._snapshot(revision or None)).absolute()

    def matching(self, patterns: list[str]) -> list[Path]:
        return sorted({file for pattern in patterns for file in self.folder.glob(pattern)})

    def fetched(self, patterns: list[str], essential: list[str]) -> list[Path]:
        """The essential files, after downloading whatever matches `patterns`."""
        if not self.is_local:
            from huggingface_hub import snapshot_download

            if not self.folder.is_dir():  # A worker may have a Hugging Face cache of its own.
                self.folder = self._snapshot(self.folder.name)
            # Given a commit, this asks the hub only for what its own cache lacks.
            with _asking_hub(f"{self.name} is not all downloaded"):
                snapshot_download(
                    self._repository,
                    revision=self.folder.name,
                    allow_patterns=patterns,
                    tqdm_class=ProgressBar,
                )
        return self.matching(essential)

    def lacks(self, what: str) -> InputError:
        offline = "" if self.is_local else ", or the hub can't be reached to get that"
        return InputError(f"the model {self.name} has no {what}{offline}")

    def _snapshot(self, revision: str | None) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        with _asking_hub(f"unknown model {self.name!r}: no such folder"):
            config = try_to_load_from_cache(self._repository, "config.json", revision=revision)
            if not isinstance(config, str):
                config = hf_hub_download(self._repository, "config.json", revision=revision)
        return Path(config).parent


@contextmanager
def _asking_hub(problem: str) -> Iterator[None]:
    from huggingface_hub.constants import HF_HUB_CACHE
    from huggingface_hub.utils import httpx

    try:
        with writing_to(Path(HF_HUB_CACHE)):
            yield
    except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:
        if getattr(error, "filename", None):
            error.add_note("The model was being downloaded. HF_HOME names another place for it.")
            raise
        reason = first_line(error.__cause__ or error)
        raise InputError(f"{problem}, and the hub didn't give it ({reason})") from None
