"""Opens a memory, adds a message, reads a profile and searches."""

from retold import Retold

memory = Retold()
memory.add_message("I work at Norvik, and I'm allergic to peanuts", sender="Ivan")
print([(fact.predicate, fact.value) for fact in memory.profile("Ivan").facts])
print(memory.recall("who is allergic to anything?").messages[0].text)
