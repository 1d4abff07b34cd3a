// A model that a test answers itself, one request at a time, over the Responses API.
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

let serial = 0;

class Reply {
  index = 0;

  constructor(request, body, response) {
    Object.assign(this, { headers: request.headers, body, response });
    response.setHeader("content-type", "text/event-stream");
  }

  event(type, fields) {
    this.response.write(
      `event: response.${type}\ndata: ${JSON.stringify({ type: `response.${type}`, ...fields })}\n\n`,
    );
  }

  item(item) {
    this.event("output_item.done", { output_index: this.index++, item });
    return this;
  }

  think(text) {
    return this.item({ type: "reasoning", id: `rs_${++serial}`, summary: [{ type: "summary_text", text }] });
  }

  stream(delta) {
    this.streamed = (this.streamed ?? "") + delta;
    this.event("output_text.delta", { output_index: this.index, content_index: 0, delta });
    return this;
  }

  /** Ends the message that is streaming. */
  say(rest = "") {
    const content = [{ type: "output_text", text: this.stream(rest).streamed }];
    this.streamed = "";
    return this.item({ type: "message", id: `msg_${++serial}`, role: "assistant", content });
  }

  call(name, args) {
    return this.item({
      type: "function_call",
      call_id: `call_${++serial}`,
      name,
      arguments: JSON.stringify(args),
    });
  }

  end() {
    this.event("completed", { response: { usage: { input_tokens: 1200, output_tokens: 90 } } });
    this.response.end();
  }
}

export async function startModel() {
  const waiting = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const strays = [];
  const server = createServer(async (request, response) => {
    if (request.url.startsWith("/v1/models"))
      return response.end('{"data": [{"id": "scripted"}, {"id": "scripted-mini"}]}');
    if (request.url !== "/v1/responses") {
      strays.push(request.url);
      return response.writeHead(404).end();
    }
    const body = await text(request).catch(() => undefined);
    if (body) waiting.push(new Reply(request, body, response));
    arrivals.emit("request");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Requests for anything but the API. */
    strays,
    /** The agent's next request that it still waits on. */
    async next(agent) {
      const signal = AbortSignal.timeout(45_000);
      for (;;) {
        const index = waiting.findIndex(
          (reply) => reply.headers["x-warpweft-agent"] === agent && !reply.response.closed,
        );
        if (index >= 0) return waiting.splice(index, 1)[0];
        await once(arrivals, "request", { signal }).catch(() =>
          Promise.reject(new Error(`${agent} asked nothing`)),
        );
      }
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
