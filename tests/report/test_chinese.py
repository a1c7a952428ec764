"""A run whose data is all Chinese has no English in any output that people read."""

import csv
import json
import re
import shutil
from html import unescape

import pytest

from loadeval.core.errors import TurnError
from loadeval.core.resources import MB
from loadeval.core.window import ProcessEvent
from loadeval.messages.phrase import catalogue, phrase, render
from loadeval.report.outputs import write_outputs
from loadeval.standard.rating_sheets import SHEET, export_sheet
from loadeval.studies.capacity.run import CapacityResult, Limit
from loadeval.studies.capacity.search import step_of
from loadeval.studies.capacity.show import capacity_page
from loadeval.studies.compare.figures import Tolerances
from loadeval.studies.compare.judge import compare
from loadeval.studies.compare.load import read_side
from loadeval.studies.compare.show import comparison_page
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, FakeSampler, during

# Two words in a row are prose. One alone is a key, a command or a name.
ENGLISH = re.compile(r"(?<![\w./=-])(?!loadeval )[A-Za-z][a-z]+ [a-z]+(?![\w./=-])", re.ASCII)
CASES = [
    {"text": "明天下雨吗", "intent": "天气", "id": "007"},
    {"text": "=1+1", "intent": "算术"},
    {"text": "去北京", "intent": "导航", "entities": [{"entity": "城市", "value": "北京"}]},
]


def english_in(text):
    hidden = r"<(style|code)\b.*?</\1>|<[^>]+>"
    return set(ENGLISH.findall(unescape(re.sub(hidden, "\n", text, flags=re.DOTALL))))


def in_chinese(reply, at_s):
    if 20 < at_s < 30:
        raise TurnError("closed", phrase("error.closed_mid_reply"))
    reply.text = "好的。"
    reply.intent = reply.intent and reply.intent.replace("something else", "其他")
    if reply.slots:
        reply.slots = {k: v.replace("something else", "别的") for k, v in reply.slots.items()}


def simulation(folder, wrong_share, sampler=None, **sections):
    (folder / "tasks.csv").write_text("菜系,区域\n川菜,城北\n菜系,区域\n粤菜,城南\n")
    (folder / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in CASES))
    sections |= {
        "name": "订餐",
        "report": {"lang": "zh", "zone": "Asia/Shanghai"},
        "dialogues": {
            "opening": ["你好"],
            "templates": {"菜系": ["要{菜系}"], "区域": ["在{区域}"]},
        },
        "suites": [{"name": "意图", "function": "intent", "data": "cases.jsonl"}],
    }
    bot = Bot(wrong_share=wrong_share, change_reply=in_chinese)
    return Simulation(folder, bot, sampler, reports=True, **sections)


@pytest.fixture(scope="module")
def soaked(tmp_path_factory):
    """It has a leak, a crash, a hang, maintenance, a gap and wrong answers."""
    soak = simulation(
        tmp_path_factory.mktemp("soak"),
        0.2,
        FakeSampler(rss=lambda at_s: (100 + at_s) * MB),
        gates=["latency.p99_ms < 40", "dialogues.success_rate >= 0.9"],
        events={"maintenance": ["100s..105s"]},
        target={"timeout": "5s"},
    )
    soak.sampler.watched["bot"] = phrase("watched.adopted")
    soak.bot.latency_s, soak.judges_live = during(60, 75, 30, 0.05), False
    crash = ProcessEvent(20, "exit", "bot", phrase("process.pid_exited", pid=1))
    soak.at(20, lambda: soak.sampler.events.append(crash))
    soak.at(90, soak.interrupt)
    soak.soak(130)
    return soak.resume(after_s=10).folder


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    return simulation(tmp_path_factory.mktemp("eval"), 1).eval().folder


@pytest.mark.parametrize("run", ["soaked", "evaluated"])
def test_no_file_of_a_chinese_run_has_english(run, request):
    folder = request.getfixturevalue(run)
    export_sheet(folder, ["自然度"], 5, 5)
    for name in ("report.html", "summary.md", "failed-cases.csv", SHEET):
        assert english_in((folder / name).read_text()) == set(), name


def test_the_pages_of_studies_have_no_english(soaked, evaluated):
    soak, evaluation = read_side(soaked), read_side(evaluated)
    for sides in (soak, soak), (soak, evaluation):
        page = comparison_page(compare(*sides, Tolerances()), *sides, "zh")
        assert "候选版本" in page and english_in(page) == set()
    step = step_of(soak.summary, "step")
    result = CapacityResult(
        max_users=2,
        failed_users=4,
        format=2,
        verdict="pass",
        limit=Limit.TARGET,
        reason=step.reasons[0],
        notes=[],
        name="订餐",
        demo=True,
        folder="out",
        gates=["latency.p99_ms < 40"],
        steps=[step],
    )
    page = capacity_page(result, soak.run.scenario, "zh")
    assert "2 个并发用户" in page and english_in(page) == set()


def test_a_run_remembers_its_language_and_zone_and_json_does_not_follow_them(soaked):
    def written(**options):
        write_outputs(soaked, strict=True, **options)
        summary = json.loads((soaked / "summary.json").read_text())
        return (soaked / "summary.md").read_text(), summary["reasons"]

    english, reasons = written(lang="en", zone="-03:30")
    chinese, same_reasons = written()
    assert english.startswith("## FAIL") and "2030-01-06 20:30:20 UTC-03:30" in english
    assert chinese.startswith("## 结果判定：不通过") and "2030-01-07 08:00:20 UTC+08:00" in chinese
    assert reasons == same_reasons and any("2030-01-07 00:00:20 UTC)" in one for one in reasons)


def failed_cases(folder):
    assert (folder / "failed-cases.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (folder / "failed-cases.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_sheet_has_every_failure_of_an_eval_as_text(evaluated):
    rows = failed_cases(evaluated)
    assert len(rows) == len((evaluated / "results.jsonl").read_text().splitlines())
    assert {row["来源"] for row in rows} == {"全部结果"}
    cases = {row["输入"]: row for row in rows}
    assert cases["明天下雨吗"]["用例编号或会话编号"] == "'007"
    assert cases["'=1+1"]["错误原因"] == "意图应为算术，实为其他"
    assert cases["去北京"]["期望结果"] == "意图：导航\n实体：城市 = 北京"
    assert cases["去北京"]["实际结果"] == "好的。\n对话结束：是\n意图：其他"
    assert any(row["错误原因"] == "菜系：应为 川菜，实为 别的" for row in rows)


def test_the_sheet_of_a_soak_says_that_it_is_a_sample(soaked):
    rows = failed_cases(soaked)
    assert {row["来源"] for row in rows} == {"测试记录保留的样例"}
    assert "连接被关闭：服务端在回复中途关闭了连接" in {row["错误原因"] for row in rows}


@pytest.mark.parametrize(
    ("kind", "detail", "chinese"),
    [
        ("closed", phrase("engine.exited", status=3), "连接被关闭：引擎已退出，退出码为 3"),
        ("timeout", "", "超时"),
        ("refused", "[Errno 111] Connection refused", "连接被拒绝：[Errno 111] Connection refused"),
        ("http_503", "the reply has no body", "http_503：the reply has no body"),
        ("bad_reply", phrase("error.not_json", reply="{kind}"), "回复无法解析：不是 JSON：{kind}"),
    ],
)
def test_an_error_is_translated_and_the_words_of_others_are_kept(kind, detail, chinese):
    assert render(TurnError(kind, detail).as_phrase(), "zh") == chinese


def test_results_without_phrases_are_shown_as_they_were_written(evaluated, tmp_path):
    folder = shutil.copytree(evaluated, tmp_path / "out")
    lines = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    for line in lines:
        line.pop("reason_phrase", None)
    (folder / "results.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    write_outputs(folder, strict=True)
    assert "intent is 其他, not 算术" in {row["错误原因"] for row in failed_cases(folder)}


def test_the_chinese_keeps_to_the_sources_terms():
    chinese = "".join(pair[1] for table in catalogue().values() for pair in table.values())
    used = "结果判定 语义理解效果 语义理解效率 语义理解吞吐率 系统稳定性 主观体验测试"
    used += " 归一化折损累计增益 平均排序倒数 关键词准确率 对话系统准确率 系统引导类型 核对查询类型"
    used += " 随机查询类型 上下文相关的多轮会话 负载时长 未判定"
    assert [term for term in used.split() if term not in chinese] == []
    assert re.findall("加载时长|槽位准确率|主观评分|文本吞吐率", chinese) == []
