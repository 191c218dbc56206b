"""What a user would write with other libraries."""

ENCODER = "bert-base-multilingual-cased"
