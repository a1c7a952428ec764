// One unary gRPC call a turn on k6. CASE names a JSON file that kinds.py writes.
import { check } from "k6";
import grpc from "k6/net/grpc";

export { handleSummary } from "./kinds.js";

const spec = JSON.parse(open(__ENV.CASE));
const request = JSON.parse(spec.body);
const client = new grpc.Client();
client.load(["."], "chat.proto");
export const options = { vus: spec.users, duration: `${spec.seconds}s` };

export default function () {
  if (__ITER === 0) client.connect(spec.url.replace("grpc://", ""), { plaintext: true });
  const { message } = client.invoke(spec.method, request);
  check(message, { right: (message) => message?.text === spec.answer });
}
