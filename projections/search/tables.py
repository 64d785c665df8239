"""The search index's tables. They number their texts in the order in which they meet them."""

from sqlalchemy import LargeBinary

from retold.projections.db.tables import BIG, HASH, INT, TEXT, TEXTS, Wins, index, table

shelves = table("shelves", "corpus", corpus=TEXT, next_n=INT, erased=(), compared=False)
documents = table(
    "documents",
    "key corpus",
    corpus=TEXT,
    key=HASH,
    n=INT,
    mark=TEXT,
    terms=TEXTS,
    text_hash=BIG,
    erased=(),
    compared=False,
)
index(documents, "corpus n", "n IS NOT NULL")
index(documents, "text_hash")
postings = table(
    "postings", "corpus term block", corpus=TEXT, term=HASH, block=INT, packed=LargeBinary(), erased=(), compared=False
)
embedded = table(
    "embedded", "corpus model", Wins("next_n"), corpus=TEXT, model=TEXT, next_n=INT, erased=(), compared=False
)
