from .blm.generator import generate as generate
from .errors import InputError as InputError
from .gender.nouns import read_nouns as read_nouns
