"""Knows an erased message in an export that has another text for it, and so another id."""

from collections import defaultdict

from retold.importers.reading import Reading
from retold.importers.records import Person, Post, stamp_of


class ErasedTexts:
    def __init__(self, reading: Reading, chat: str, new: list[Post]) -> None:
        """`known` are those of the new posts that have the id of an erased message, or the text of its edit."""
        self._reading, self._chat, earlier = reading, chat, reading.earlier
        self._possible = bool(new) and earlier.has_erasures()
        self.known, self._by_id = set[Post](), set[Post]()
        if self._possible:
            ids = earlier.erased_messages([(chat, post.id) for post in new])
            texts = earlier.erased_texts(chat, [(stamp_of(post.id), post.text) for post in new])
            self._by_id = {post for post in new if (chat, post.id) in ids}
            self.known = self._by_id | {post for post in new if (stamp_of(post.id), post.text) in texts}

    def among(self, new: list[Post], *, needs_mark: bool) -> set[Post]:
        """Also a post that stands where the export lacks an erased message. Intake judges those with an erased id."""
        if not self._possible:
            return set()
        said = defaultdict[tuple[str, Person], list[Post]](list)
        for post in new:
            said[stamp_of(post.id), post.sender].append(post)
        alone = dict[tuple[str, str, bool], Post]()
        for (stamp, sender), posts in said.items():
            if self.known.isdisjoint(posts) and len(meant := [post for post in posts if post.marked] or posts) == 1:
                marks = (True, False) if meant[0].marked or not needs_mark else (True,)
                alone |= {(stamp, own, mark): meant[0] for own in self._reading.ids_of(sender) for mark in marks}
        found = self._reading.earlier.erased_moments(self._chat, list(alone))
        return (self.known - self._by_id) | {alone[key] for key in found}
