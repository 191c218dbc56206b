from pathlib import Path

from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model

from tfblm.encoders.word_vectors import listed_words


def test_each_format_lists_its_words_normalised_and_in_order():
    text = [["hus"] * 3 + ["ide\u0301"] * 2 + ["Träd"]]
    model = FastText(text, vector_size=4, min_count=1, bucket=9, workers=1)
    save_facebook_model(model, "subwords.bin")
    model.wv.save_word2vec_format("binary.bin", binary=True)
    model.wv.save_word2vec_format("text.vec.gz")
    for name in ("subwords.bin", "binary.bin", "text.vec.gz"):
        assert list(listed_words(Path(name))) == ["hus", "idé", "Träd"]
