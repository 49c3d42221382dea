// Once one of its requests fails, Gradio ignores every control and reloads the page as soon as the server answers.
// So it is never shown a failure: requests wait for the connection, and runs that were cut end as ordinary errors.
(() => {
  const RETRY_MS = 1000;
  const ATTEMPTS = 3;
  const BROKEN_OFF = [{ msg: "unexpected_error", message: "The connection dropped." }, { msg: "close_stream" }];
  const plainFetch = window.fetch.bind(window);
  const waiting = [];
  let connection = new AbortController();

  function drop(which) {
    if (which.signal.aborted) return;
    which.abort();
    document.querySelector(".masthead")?.toggleAttribute("data-disconnected", true);
    document.dispatchEvent(new Event("disconnected"));
  }

  // The server keeps a visitor's files while this is open, and for a while after. Gradio would open it only once.
  async function keepHeartbeat(request) {
    const farewell = request.url.replace("gradio_api/heartbeat", "selfdebias/leave");
    addEventListener("pagehide", ({ persisted }) => persisted || navigator.sendBeacon(farewell));
    for (let next = connection; ; next = new AbortController()) {
      const response = await plainFetch(request, { signal: next.signal }).catch(() => null);
      if (response?.ok) {
        connection = next;
        document.querySelector(".masthead")?.toggleAttribute("data-disconnected", false);
        for (const resume of waiting.splice(0)) resume();
        await response.body.pipeTo(new WritableStream()).catch(() => {});
      }
      drop(connection);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  async function whenConnected(send) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      if (connection.signal.aborted) await new Promise((resume) => waiting.push(resume));
      const used = connection;
      try {
        const response = await send();
        return new Response(await response.blob(), response);
      } catch {
        drop(used);
      }
    }
    return Response.json({ detail: "The request did not reach the server." }, { status: 502 });
  }

  function messages(request) {
    const used = connection;
    async function pass(stream) {
      const put = (text) => stream.enqueue(new TextEncoder().encode(text));
      let unfinished = "";
      try {
        const response = await plainFetch(request, { signal: used.signal });
        const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
        for (let part; !(part = await reader.read()).done; ) {
          const whole = (unfinished + part.value).split("\n\n");
          unfinished = whole.pop();
          for (const message of whole) {
            const { msg } = JSON.parse(message.replace("data:", ""));
            if (msg === "unexpected_error") throw new Error(message);
            put(`${message}\n\n`);
            if (msg === "close_stream") return stream.close();
          }
        }
      } catch {
        // However the stream ended early, its runs are over.
      }
      drop(used);
      for (const message of BROKEN_OFF) put(`data: ${JSON.stringify(message)}\n\n`);
      stream.close();
    }
    return new Response(new ReadableStream({ start: (stream) => void pass(stream) }));
  }

  window.fetch = async (resource, options) => {
    const route = String(resource.url ?? resource).match(/\/gradio_api\/(heartbeat|queue\/data|queue\/join|run)\b/)?.[1];
    if (!route) return plainFetch(resource, options);
    if (route === "heartbeat") return keepHeartbeat(new Request(resource, options));
    if (route === "queue/data") return messages(new Request(resource, options));
    return whenConnected(() => plainFetch(resource, options));
  };
})();
