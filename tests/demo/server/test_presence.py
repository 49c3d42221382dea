import asyncio

from selfdebias.demo.server.presence import Presence


def test_a_tab_that_stays_away_is_removed_and_one_that_returns_is_not():
    async def stream(scope, receive, send):
        await receive()

    async def visit():
        left = asyncio.Queue()
        loop = asyncio.get_running_loop()
        presence = Presence(stream, lambda session: loop.call_soon_threadsafe(left.put_nowait, session), 0.2)

        async def dropped():
            return {"type": "http.disconnect"}

        def heartbeat(session, receive):
            return presence({"type": "http", "path": f"/gradio_api/heartbeat/{session}"}, receive, None)

        await heartbeat("back", dropped)
        returned = asyncio.create_task(heartbeat("back", asyncio.Event().wait))
        await heartbeat("gone", dropped)
        assert await asyncio.wait_for(left.get(), 10) == "gone"
        returned.cancel()

    asyncio.run(visit())
