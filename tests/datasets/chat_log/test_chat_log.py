"""A production log is read into the same sessions, however it is laid out."""

import json
from itertools import islice
from math import inf

import pytest

from loadeval.core.errors import InputError
from loadeval.datasets.chat_log import messages, sorting
from loadeval.datasets.chat_log.store import LogStore
from loadeval.scenario.root import from_plain

T = 1_741_964_966  # This is 2025-03-14 15:09:26 in UTC.
WANTED = [[(0, "a1"), (5, "a2")], [(2, "b1")]]


def read(folder, content, name="log.csv", **keys):
    if isinstance(content, list):
        content, name = "".join(json.dumps(row) + "\n" for row in content), "log.jsonl"
    if content:
        (folder / name).write_text(content)
    plain = {"target": {"kind": "demo"}, "replay": {"data": name} | keys, "folder": str(folder)}
    scenario = from_plain(plain)
    return sorting.sort_log(scenario, scenario.replay, folder / "sorted")


def sessions(log, part="text"):
    store, first_s = LogStore(log.sorted), log.sorted.first_s
    return [
        [(round(at_s - first_s, 3), getattr(turn, part)) for at_s, turn in store.turns(n, -inf)]
        for n in range(log.sorted.sessions)
    ]


@pytest.mark.parametrize(
    "times",
    [
        (T, T + 2, T + 5),
        (T * 1000, T * 1000 + 2000, T * 1000 + 5000),
        (T * 10**9, (T + 2) * 10**9, (T + 5) * 10**9),
        (T + 0.25, T + 2.25, T + 5.25),
        (0, 2, 5),
        ("2025-03-14T15:09:26.5Z", "2025-03-14T17:09:28.5+02:00", "2025-03-14T15:09:31.5Z"),
        ("14/03/2025 23:59:58", "15/03/2025 00:00:00", "15/03/2025 00:00:03"),
        (20250314235958, 20250315000000, 20250315000003),
    ],
)
def test_times_in_their_usual_spellings(tmp_path, times):
    rows = zip(("a", "b", "a"), times, ("a1", "b1", "a2"), strict=True)
    log = read(tmp_path, [{"sessionId": s, "ts": t, "body": text} for s, t, text in rows])
    assert sessions(log) == WANTED
    assert (log.most_at_once, log.sorted.pass_s) == (2, 7.5)


@pytest.mark.parametrize(
    "content",
    [
        "session,time,text\nb,2,b1\na,5,a2\na,0,a1\n",
        "chat_id;date;time;text\na;2025-03-14;23:59:58;a1\nb;2025-03-15;0:00:00;b1\n"
        "a;2025-03-15;0:00:03;a2\n",
        "session,time,role,text\na,-9,bot,hi\na,0,User,a1\na,1,system,x\nb,2,user,b1\na,5,user,a2\n",
        "session,time,direction,text\na,0,in,a1\na,1,out,x\nb,2,in,b1\na,5,in,a2\n",
        "session,time,is_bot,text\na,0,0,a1\na,1,1,x\nb,2,0,b1\na,5,false,a2\n",
        "session,time,event,text\na,0,user,a1\na,1,action,\na,1,bot,x\nb,2,user,b1\na,5,user,a2\n",
        [
            {"id": 1, "messages": [{"role": "user", "content": "b1", "ts": 2}]},
            {
                "id": 2,
                "messages": [
                    {"role": "system", "content": "x"},
                    {"role": "user", "content": [{"type": "text", "text": "a1"}], "ts": 0},
                    {"role": "assistant", "content": "x", "ts": 1},
                    {"role": "user", "content": "a2", "ts": 5},
                ],
            },
        ],
    ],
)
def test_layouts(tmp_path, content):
    assert sessions(read(tmp_path, content)) == WANTED


def test_paths_and_roles_of_the_logs_own(tmp_path):
    rows = [
        ("a", 0, "ann", "a1"),
        ("a", 1, "Eva", "x"),
        ("b", 2, "bo", "b1"),
        ("a", 5, "ann", "a2"),
    ]
    content = [{"c": {"id": s}, "at": t, "from": who, "m": {"b": x}} for s, t, who, x in rows]
    columns = {"session": "c.id", "text": "m.b"}
    with pytest.raises(InputError, match="line 1: column 'from' holds 'ann'"):
        read(tmp_path, content, columns=columns)
    (tmp_path / "sorted").unlink()
    assert sessions(read(tmp_path, content, columns=columns, roles={"bot": ["eva"]})) == WANTED


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("session,text\na,1\nb,2\na,3\n", [[(0, "1"), (0, "3")], [(0, "2")]]),
        ("session,turn,text\na,2,y\na,10,z\na,1,x\n", [[(0, "x"), (0, "y"), (0, "z")]]),
        ("session,text\nNULL,x\nNULL,y\n", [[(0, "x")], [(0, "y")]]),
        ("time,text\n7,x\n7,y\n", [[(0, "x")], [(0, "y")]]),
        ('turns\n"[""x"", ""y""]"\n', [[(0, "x"), (0, "y")]]),
    ],
)
def test_a_log_with_no_timing_keeps_its_order(tmp_path, content, wanted):
    log = read(tmp_path, content)
    assert (sessions(log), log.time_column) == (wanted, None)


def test_equal_times_follow_the_direction_of_the_file(tmp_path):
    log = read(tmp_path, "session,time,text\na,9,z\na,1,y\na,1,x\n")
    assert sessions(log) == [[(0, "x"), (0, "y"), (8, "z")]]


def test_answers_are_all_that_the_bot_said_next(tmp_path):
    rows = "a,0,bot,hello\na,1,user,q\na,,bot,one\na,2,tool,x\na,3,bot,two\na,4,user,r\n"
    log = read(tmp_path, f"session,time,role,text\n{rows}", answers=True)
    assert sessions(log, "answer") == [[(0, "one\ntwo"), (3, None)]]


def test_what_is_left_out_is_counted_and_not_quoted(tmp_path):
    rows = "a,0,user,private\na,1,bot,private\nb,,user,private\nb,2,user,\nc,3,user,private\n"
    reading = read(tmp_path, f"session,time,role,text\n{rows}").reading
    left_out = {rows.why.code: rows.first for rows in reading.left_out}
    assert left_out == {"replay.not_a_users": [3], "replay.no_time": [4], "replay.no_text": [5]}
    assert reading.rows == 2
    assert "private" not in repr(reading)


def test_late_rows_correct_how_early_ones_were_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "_BATCH", 2)
    monkeypatch.setattr(messages, "_SAMPLE_ROWS", 2)
    days = ("03/04", "03/04", "03/04", "03/04", "03/05", "03/05")
    rows = [{"time": f"{day}/2025 10:00:0{n}", "text": "x"} for n, day in enumerate(days)]
    for row in rows[2:]:
        row["session"] = "late"
    read_as = sessions(read(tmp_path, rows))
    assert [[at_s for at_s, _ in turns] for turns in read_as] == [[0], [1], [2, 3, 86404, 86405]]


def test_a_long_session_is_read_in_pages(tmp_path):
    log = read(tmp_path, [{"session": 0, "time": n, "text": f"m{n}"} for n in range(100)])
    turns = LogStore(log.sorted).turns(0, 50)
    assert [turn.text for _, turn in islice(turns, 60)] == [f"m{n}" for n in range(50, 100)]


def test_a_log_may_pass_the_limit_of_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr("loadeval.datasets.files.MAX_BYTES", 10)
    assert read(tmp_path, [{"text": "x"}, {"text": "y"}]).reading.rows == 2


def test_parquet_keeps_fractions_of_a_second(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    times = arrow.array([T * 1000, T * 1000 + 250], arrow.timestamp("ms", "UTC"))
    parquet.write_table(arrow.table({"ts": times, "text": ["x", "y"]}), tmp_path / "log.parquet")
    assert sessions(read(tmp_path, None, "log.parquet")) == [[(0, "x")], [(0.25, "y")]]


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        ("time,words\n1,x\n", {}, "no column holds the users' text"),
        ("time,text\n1,x\n", {"columns": {"session": "conv"}}, "no column 'conv'"),
        ("time,text\n1,x\nsoon,y\n2,z\n", {}, "line 3: 'soon' in column 'time'"),
        (f"time,text\n{T},x\n0,y\n{T},z\n", {}, "line 3: '0' .* years away"),
        ("role,text\nA,x\nB,y\n", {}, "column 'role' holds 'A'"),
        ([{"ts": T, "turns": [{"text": "x", "offset": 0}]}] * 2, {}, "on another clock"),
        ("role,text\nbot,x\n", {}, "no user's message"),
        ("role,text\nuser,x\n", {"answers": True}, "no answers"),
    ],
)
def test_refusals(tmp_path, content, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, **keys)
