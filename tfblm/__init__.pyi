from .blm.generator import generate as generate
from .errors import InputError as InputError
from .fetch.fetch import fetch_source as fetch_source
from .gender.nouns import read_nouns as read_nouns
