// One streamed answer a turn on k6. CASE names a JSON file that kinds.py writes.
import { check } from "k6";
import http from "k6/http";

const spec = JSON.parse(open(__ENV.CASE));
const params = { headers: { "Content-Type": "application/json" } };
export const options = { vus: spec.users, duration: `${spec.seconds}s` };

// Each takes the text so far and an event, and gives the text after it.
const append = (piece) => (text, event) => text + (piece(event) || "");
const read = {
  anthropic: append((e) => e.delta?.text),
  responses: append((e) => e.type === "response.output_text.delta" && e.delta),
  ollama: append((e) => e.message.content),
  a2a: append((e) => e.result.artifactUpdate?.artifact.parts[0].text),
  "ag-ui": append((e) => e.type === "TEXT_MESSAGE_CONTENT" && e.delta),
  vercel: append((e) => e.type === "text-delta" && e.delta),
  langgraph: (text, e) => e.messages?.[e.messages.length - 1].content || text,
  dify: append((e) => e.answer),
}[spec.kind];
const prefix = spec.kind === "ollama" ? "" : "data: ";

export default function () {
  let text = "";
  for (const line of http.post(spec.url, spec.body, params).body.split("\n")) {
    if (line && line.startsWith(prefix) && line !== "data: [DONE]") {
      text = read(text, JSON.parse(line.slice(prefix.length)));
    }
  }
  check(text, { right: (text) => text === spec.answer });
}

export function handleSummary({ metrics }) {
  return { [__ENV.TOTALS]: JSON.stringify({ success_rate: metrics.checks.values.rate }) };
}
