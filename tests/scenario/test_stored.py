"""The scenario as the record holds it."""

import json

import pytest

from loadeval.core.redaction import Redactor
from loadeval.run.plan import make_plan
from loadeval.scenario.root import from_plain

KEY = "hush0123456789abcdef"
DIALOGUES = "dialogues: {tasks: tasks.csv}\n"
TARGET = "target: {url: 'http://127.0.0.1:1'}\n"


@pytest.fixture
def plan_of(saved, monkeypatch, tmp_path):
    """The variables are set only while the plan is made, as on a host that later reads the run."""
    (tmp_path / "cases.csv").write_text("text,intent\nq,a\n")

    def plan_of(text, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return make_plan(saved(text), "run", 60, {})

    return plan_of


FREE_TEXT = {
    "http": """
        target:
          url: http://me:${V}@127.0.0.1:1/${V}?q=${V}
          proxy: http://me:${V}@127.0.0.1:2
          headers: {A: "${V}", Authorization: "Bearer ${V}"}
          request: {a: ["${V}"], password: "literal-hush-${V}"}
          reply: {text: "${V}"}
          stream: {text: "${V}", end: "${V}", error: "${V}"}
        dialogues:
          tasks: tasks.csv
          opening: ["hi ${V}"]
          templates: {food: ["${V} {food}"]}
          dont_care: ["${V}"]
          patterns: {ask: {food: "${V}"}, slots: {food: "(${V})"}, done: "[${V}-z]"}
          rules: [{when: "${V}", confirm: "${V}", deny: "${V}"}, {when: x, pick: "${V}"}]
        suites:
          - {name: s, function: intent, data: cases.csv, url: "/${V}", request: "${V}",
             reply: {intent: "${V}"}}
        synonyms: {north: ["${V}"]}
        accounts:
          oauth2: {url: "/${V}", client_id: "${V}", client_secret: "${V}", scope: "${V}"}
        session:
          setup: [{url: "/${V}", headers: {A: "${V}"}, request: "${V}", capture: {a: "${V}"}}]
          verify: {url: /is, slots: "${V}", ok: "${V}"}
        invariants: [{name: a, forbid: "${V}"}, {name: b, require: "${V}"}]
        watch:
          - {name: a, match: "${V}"}
          - {name: b, command: "ssh ${V}"}
          - {name: c, url: "http://127.0.0.1:3/${V}", headers: {A: "${V}"}}
        events: {webhook: "http://127.0.0.1:4/${V}"}
        system: {note: "${V}"}
        secrets: ["${V}"]
    """,
    "invariant alone": TARGET + DIALOGUES + "invariants: [{name: a, forbid: '${V}'}]",
    "after a host from the environment": DIALOGUES + "target: {url: '${BASE}/${V}'}",
    "rasa": DIALOGUES + "target: {kind: rasa, url: '${BASE}', token: '${V}', domain: '${V}'}",
    "openai": DIALOGUES
    + """target: {kind: openai, url: '${BASE}', model: m, api_key: '${V}', system: '${V}',
        tools: [{name: '${V}', description: '${V}'}, {name: b}], final_tools: ['${V}'],
        tool_results: {b: {name: '${V}'}}}""",
    "websocket": DIALOGUES
    + """target: {kind: websocket, url: 'ws://127.0.0.1:1', hello: {a: '${V}'}, end: '${V}',
        ignore: '${V}', turn: '${V}', greeting_end: '${V}', protocols: ['${V}']}""",
    "process": DIALOGUES
    + """target: {kind: process, command: [cat, '${V}'], env: {A: '${V}'},
        ready: '${V}', log: '${V}'}""",
    "python": DIALOGUES + "target: {kind: python, function: 'a:b', python: '${V}'}",
    "token command": TARGET + DIALOGUES + "accounts: {token_command: [cat, '${V}']}",
}


@pytest.mark.parametrize("name", FREE_TEXT)
def test_a_value_from_the_environment_stays_out_of_free_text(plan_of, name):
    plan = plan_of(FREE_TEXT[name], V=KEY, BASE="http://127.0.0.1:1")
    assert KEY in json.dumps(plan.job.scenario)
    assert "hush" not in json.dumps(plan.manifest.scenario)
    assert from_plain(plan.manifest.scenario).weights == plan.scenario.weights
    assert Redactor(plan.job.secrets).text(f"the bot says {KEY}") == "the bot says ***"


def test_even_a_value_too_short_to_mask_stays_out(plan_of):
    text = DIALOGUES + "target: {url: 'http://127.0.0.1:1/v${N}', request: {a: 'pin${N}$${N}'}}"
    target = plan_of(text, N="7").manifest.scenario["target"]
    assert (target["url"], target["request"]) == ("http://127.0.0.1:1/v${N}", {"a": "pin${N}$${N}"})


def test_what_the_analysis_needs_keeps_its_value(plan_of):
    text = """
        name: ${NAME}
        mode: ${MODE}
        target: {kind: openai, url: "${URL}", model: "${NAME}", timeout: "${N}s"}
        load: {users: "${N}", think: "${N}ms"}
        dialogues:
          {tasks: tasks.csv, user_types: {guided: "${N}"}, rules: [{when: x, end: "${NAME}"}]}
        suites: [{name: "${NAME}", function: intent, data: cases.csv, reject_intents: ["${NAME}"]}]
        invariants: [{name: "${NAME}", forbid: x}]
        watch: [{name: "${NAME}", url: "${URL}", gauges: {queue: "${NAME}"}}]
        gates: ["latency.p99_ms < ${N}"]
        events: {maintenance: ["1h..${N}h"], allow: {crash: "${N}"}}
        system: {version: "${NAME}", access: "${API_KEY}"}
    """
    url = "http://me:hush@127.0.0.1:81/v1?k=hush2"
    plan = plan_of(text, NAME="beta", MODE="offline", URL=url, N="7", API_KEY=KEY)
    stored = from_plain(plan.manifest.scenario)
    assert (stored.mode, stored.target.url) == ("offline", "http://***@127.0.0.1:81/v1?k=***")
    assert stored.target.timeout == stored.load.users == stored.gates[0].limit == 7
    assert (stored.load.think.low, stored.dialogues.user_types) == (0.007, {"guided": 7})
    assert (stored.events.maintenance, stored.events.allow) == (["1h..7h"], {"crash": 7})
    assert stored.system == {"version": "beta", "access": "${API_KEY}"}
    (suite,), (watch,) = stored.suites, stored.watch
    names = [stored.name, stored.target.model, stored.dialogues.rules[0].end, suite.name]
    names += [*suite.reject_intents, stored.invariants[0].name, watch.name, watch.gauges["queue"]]
    assert set(names) == {"beta"}


def test_messages_are_stored_as_release_0_1_stored_them_so_that_runs_compare(plan_of):
    text = TARGET + "dialogues: {tasks: tasks.csv, opening: ['I am ${V}, with ${N} guests']}"
    stored = plan_of(text, V=KEY, N="2").manifest.scenario
    assert stored["dialogues"]["opening"] == ["I am ***, with 2 guests"]


def test_a_secret_that_equals_a_choice_does_not_spoil_the_stored_scenario(plan_of):
    text = DIALOGUES + "target: {url: 'http://127.0.0.1:1?as=${AS}&how=${HOW}'}"
    target = from_plain(plan_of(text, AS="json", HOW="post").manifest.scenario).target
    assert (target.body, target.method) == ("json", "POST")


def test_secrets_written_in_the_file_are_masked(plan_of):
    text = """
      dialogues: {tasks: tasks.csv, rules: [{when: PIN, say: "it is hush-body"}]}
      target:
        url: http://me:hush-pw@127.0.0.1:${PORT}/chat?api_key=hush+q/=&appKey=hush-app&lang=en
        headers: {Authorization: Bearer hush-literal, Cookie: a=hush-cookie}
        request: {password: hush-body, max_tokens: 500}
      accounts: {oauth2: {url: /token, client_id: me, client_secret: hush-client}}
      invariants: [{name: keeps it, forbid: hush-literal}]
      watch: [{name: bot, command: [ssh, -i, hush-argument]}]
      events: {webhook: "http://127.0.0.1:9/hush-hook"}
    """
    plain = plan_of(text, PORT="8123").manifest.scenario
    assert "hush" not in json.dumps(plain)
    url = from_plain(plain).target.url
    assert url == "http://***@127.0.0.1:8123/chat?api_key=***&appKey=***&lang=en"
    assert plain["target"]["request"]["max_tokens"] == 500
