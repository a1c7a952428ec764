// The AI SDK's usual route for useChat at /api/chat, and its plain text stream at /api/text.
import http from "node:http";
import { json } from "node:stream/consumers";
import { convertToModelMessages, simulateReadableStream, streamText } from "ai";
import { MockLanguageModelV3 } from "ai/test";

// This is brain.py again, for Node.
const SLOTS = [
  [/\bA\d{3}\b/, "What is your order number?"],
  [/\b(kettle|lamp|shoes|phone)\b/, "Which item is it?"],
  [/\b(broken|late|unwanted)\b/, "Why are you returning it?"],
];

function answer(said) {
  const missing = SLOTS.find(([value]) => !value.test(said));
  if (missing) return missing[1];
  const [order, item, reason] = SLOTS.map(([value]) => said.match(value)[0]);
  return `Return opened: order ${order}, item ${item}, reason ${reason}.`;
}

async function doStream({ prompt }) {
  const texts = prompt.filter(({ role }) => role === "user").map(({ content }) => content[0].text);
  const pieces = answer(texts.join(" ")).match(/\S+\s*/g);
  const usage = { inputTokens: { total: 100 }, outputTokens: { total: 10 } };
  const chunks = [
    { type: "text-start", id: "1" },
    ...pieces.map((delta) => ({ type: "text-delta", id: "1", delta })),
    { type: "text-end", id: "1" },
    { type: "finish", finishReason: { unified: "stop" }, usage },
  ];
  if (texts.at(-1).includes("fail")) chunks.splice(3, 0, { type: "error", error: "overloaded" });
  return { stream: simulateReadableStream({ chunks, chunkDelayInMs: 1 }) };
}

async function route(request, response) {
  const messages = await convertToModelMessages((await json(request)).messages);
  const result = streamText({ model: new MockLanguageModelV3({ doStream }), messages });
  if (request.url === "/api/text") result.pipeTextStreamToResponse(response);
  else result.pipeUIMessageStreamToResponse(response);
}

http
  .createServer((request, response) =>
    route(request, response).catch((error) => response.writeHead(400).end(String(error))))
  .listen(Number(process.env.PORT), "127.0.0.1");
