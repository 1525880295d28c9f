"""A Faust agent that teaches foretree each click, and publishes what it expects next.

Run it beside `foretree serve`: python faust_agent.py worker --without-web
"""

import os

import faust

from foretree_stream import AsyncClient

BROKERS = os.environ.get("BROKERS", "localhost:9092")
PREFIX = os.environ.get("PREFIX", "foretree")

app = faust.App(f"{PREFIX}.suggester", broker=f"kafka://{BROKERS}")
clicks = app.topic(f"{PREFIX}.clicks", value_serializer="json")
suggestions = app.topic(f"{PREFIX}.suggestions", key_serializer="raw", value_serializer="json")


@app.agent(clicks)
async def suggest(stream):
    async with AsyncClient(BROKERS, PREFIX) as client:
        async for event in stream.events():
            visitor, page = event.value["visitor"], event.value["page"]
            # Faust may deliver a click twice. Its place in the topic makes it count once.
            place = f"{event.message.partition}-{event.message.offset}"
            await client.learn([page], visitor=visitor, id=place)
            answer = await client.predict([page], visitor=visitor, k=3)
            await suggestions.send(key=visitor, value=[each.item for each in answer])


if __name__ == "__main__":
    app.main()
