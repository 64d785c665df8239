"""A program for the OpenAI Agents SDK, whose package would be hidden by the repository's `agents`."""

import asyncio

import openai

import agents
from agents import Agent, RunConfig, RunContextWrapper, Runner, RunState, function_tool
from retold import AsyncRetold
from retold.integrations.openai_agents import RetoldMemory

agents.set_tracing_disabled(True)
model = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI())


async def talk(client, user_id, *, approved=False, saved=False, context=None, **options):
    weather = function_tool(lambda city: "sunny", name_override="weather", needs_approval=approved, strict_mode=False)
    agent = Agent(
        name="desk", model=model, handoffs=[Agent("expert", instructions="Expert", tools=[weather], model=model)]
    )
    memory, history = RetoldMemory(client, user_id=user_id), []
    config = RunConfig(call_model_input_filter=memory.with_context, **options)
    for text in (f"I am {user_id}", "And tomorrow?"):
        given = [*history, {"role": "user", "content": text}]
        result = await Runner.run(agent, given, run_config=config, context=context)
        if approved:
            state = result.to_state()
            if saved:
                await memory.log(result)
                state = await RunState.from_string(agent, state.to_string())
            state.approve(state.get_interruptions()[0])
            result = await Runner.run(agent, state, run_config=config)
        await memory.log(result)
        history = result.to_input_list() if "nest_handoff_history" in options else []


async def main():
    def rewrite(data):
        return data.clone(input_history="A customer from Paris asks about the weather")

    async with AsyncRetold() as client:
        await asyncio.gather(
            talk(client, "nested", nest_handoff_history=True),
            talk(client, "filtered", handoff_input_filter=rewrite),
            talk(client, "resumed", approved=True, handoff_input_filter=rewrite),
            talk(client, "saved", approved=True, saved=True, handoff_input_filter=rewrite),
            talk(client, "saved nested", approved=True, saved=True, nest_handoff_history=True),
            talk(client, "one wrapper", context=(shared := RunContextWrapper(None)), handoff_input_filter=rewrite),
            talk(client, "the same wrapper", context=shared, handoff_input_filter=rewrite),
        )


asyncio.run(main())
