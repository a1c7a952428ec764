// The dialogue on k6. CASE names a JSON file that tools.py writes.
import { check, sleep } from "k6";
import { SharedArray } from "k6/data";
import exec from "k6/execution";
import http from "k6/http";
import { Rate } from "k6/metrics";
import ws from "k6/ws";

const spec = JSON.parse(open(__ENV.CASE));
const tasks = new SharedArray("tasks", () => JSON.parse(open(__ENV.TASKS)));
const success = new Rate("success");
const params = { headers: { "Content-Type": "application/json" } };

const load = spec.rate
  ? { executor: "constant-arrival-rate", rate: spec.rate, preAllocatedVUs: spec.users }
  : { executor: "constant-vus", vus: spec.users };
export const options = {
  scenarios: { dialogues: { ...load, duration: `${spec.seconds}s`, gracefulStop: "2s" } },
  summaryTrendStats: ["med", "p(99)"],
};

function start() {
  const number = exec.scenario.iterationInTest;
  const task = tasks[number % tasks.length];
  return { task, session: `k6-${number}`, text: spec.opening, stated: null, turns: 0 };
}

function request(talk) {
  return JSON.stringify({ session: talk.session, text: talk.text });
}

// Scores a reply and words the next message. False when the dialogue is over.
function follow(talk, reply) {
  const { task, stated } = talk;
  if (stated) check(reply, { slot: (r) => r.slots[stated] === task[stated] });
  if (reply.done || ++talk.turns >= 20) {
    success.add(Object.keys(task).every((slot) => reply.slots[slot] === task[slot]));
    return false;
  }
  const ask = spec.nested ? reply.messages.find((m) => m.type === "question").slot : reply.ask;
  const templates = spec.templates[ask];
  const template = templates[Math.floor(Math.random() * templates.length)];
  talk.text = template.replace(`{${ask}}`, task[ask]);
  talk.stated = ask;
  return true;
}

function overHttp(talk) {
  let response;
  do {
    if (spec.think_s) sleep(Math.random() * spec.think_s);
    response = http.post(spec.url, request(talk), params);
  } while (follow(talk, response.json()));
}

// k6/ws is a little faster here than k6/experimental/websockets.
function overSocket(talk) {
  ws.connect(spec.url, {}, (socket) => {
    socket.on("open", () => socket.send(request(talk)));
    socket.on("message", (frame) =>
      follow(talk, JSON.parse(frame)) ? socket.send(request(talk)) : socket.close());
  });
}

export default function () {
  (spec.url.startsWith("ws") ? overSocket : overHttp)(start());
}

export function handleSummary({ metrics }) {
  const totals = {
    turns: (metrics.ws_msgs_received || metrics.http_reqs).values.count,
    success_rate: Math.min(metrics.success.values.rate, metrics.checks.values.rate),
    p50_ms: metrics.http_req_duration?.values.med,
    p99_ms: metrics.http_req_duration?.values["p(99)"],
  };
  return { [__ENV.TOTALS]: JSON.stringify(totals) };
}
