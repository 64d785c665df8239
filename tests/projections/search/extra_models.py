"""The `models` extra, which needs torch. `make test-models` names this file; `make test` doesn't collect it."""

from tests.events import chat


def first(retold, query):
    return retold.json("recall", query)["messages"][0]


def test_a_multilingual_model_finds_russian_by_english(retold):
    retold.environment["RETOLD_EMBEDDINGS"] = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    retold.ingest(
        *chat("Аня: Завтра сдаю налоги", "Боря: Машина сломалась", "Аня: Мы завели щенка", "Боря: Идёт дождь")
    )
    assert first(retold, "new dog")["id"] == "3"


def test_a_reranker_lifts_the_text_that_answers(retold):
    retold.ingest(*chat("Ann: The capital of France is Paris", "Ben: France, capital gains, capital of risk"))
    assert first(retold, "What is the capital of France?")["id"] == "2"
    retold.environment["RETOLD_RERANKER"] = "cross-encoder/ms-marco-MiniLM-L6-v2"
    assert first(retold, "What is the capital of France?")["id"] == "1"
