"""An assistant's turn: remember what the user said, and answer with their memory in the prompt.

ANTHROPIC_API_KEY=… python examples/assistant.py MODEL "Ivan" "Suggest a snack"
"""

import asyncio
import sys

from anthropic import AsyncAnthropic

from retold import AsyncRetold


async def answer(memory: AsyncRetold, claude: AsyncAnthropic, model: str, user: str, text: str) -> str:
    # A person's context comes only from the chats in which they have written, so give each user their own.
    chat = f"assistant:{user}"
    message = await memory.add_message(text, sender=user, chat=chat)
    known = await memory.context(user, query=text, max_tokens=600)
    reply = await claude.messages.create(
        model=model,
        max_tokens=1000,
        system=f"You are a personal assistant.\n\n{known.text}",
        messages=[{"role": "user", "content": text}],
    )
    said = "".join(block.text for block in reply.content if block.type == "text")
    # The role keeps the assistant's words from becoming facts about the user.
    await memory.add_message(said, sender="Assistant", role="assistant", chat=chat, reply_to=message.id, wait=False)
    return said


async def main(model: str, user: str, text: str) -> None:
    async with AsyncRetold() as memory, AsyncAnthropic() as claude:
        print(await answer(memory, claude, model, user, text))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
