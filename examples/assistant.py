"""An assistant's turn: answer with the user's memory in the prompt, and remember what was said.

ANTHROPIC_API_KEY=… python examples/assistant.py MODEL "Ivan" "Suggest a snack"
"""

import asyncio
import sys

from anthropic import AsyncAnthropic

from retold import AsyncRetold


async def answer(memory: AsyncRetold, claude: AsyncAnthropic, model: str, user: str, text: str) -> str:
    known = await memory.context(user_id=user, query=text, max_tokens=600)
    reply = await claude.messages.create(
        model=model,
        max_tokens=1000,
        system=f"You are a personal assistant.\n\n{known.text}",
        messages=[{"role": "user", "content": text}],
    )
    said = "".join(block.text for block in reply.content if block.type == "text")
    await memory.add([{"role": "user", "content": text}, {"role": "assistant", "content": said}], user_id=user)
    return said


async def main(model: str, user: str, text: str) -> None:
    async with AsyncRetold() as memory, AsyncAnthropic() as claude:
        print(await answer(memory, claude, model, user, text))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
