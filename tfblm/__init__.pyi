from .blm.generator import generate as generate
from .errors import InputError as InputError
from .fetch.fetch import fetch_source as fetch_source
from .gender.ablation import gender_ablation as gender_ablation
from .gender.layers import gender_layers as gender_layers
from .gender.nouns import read_nouns as read_nouns
from .gender.settings import ProbeSettings as ProbeSettings
from .gender.transfer import gender_transfer as gender_transfer
