"""A small in-car voice engine: commands in one turn, and navigation over several."""

import json
import re
import sys
from collections import OrderedDict

VALUES = {
    "目的地": "首都机场|北京南站|北京西站|国家大剧院|颐和园|中关村|三里屯|公司|加油站|充电站",
    "路线": "不走高速|高速优先|躲避拥堵|少收费|距离最短",
    "温度": r"\d{2}(?=度)",
    "位置": "主驾|副驾|后排",
    "歌手": "周杰伦|王菲|邓丽君|陈奕迅",
    "联系人": "妈妈|爸爸|张经理|李老师",
}
INTENTS = {  # the first that matches
    "调节温度": r"\d{2}度",
    "关闭空调": "关.*空调|空调.*关",
    "打开空调": "开.*空调|空调.*开",
    "关闭车窗": "关.*窗|窗.*[关升]",
    "打开车窗": "开.*窗|窗.*[开降]",
    "拨打电话": "电话|呼叫|打给",
    "播放音乐": "播放|想听|[来放]一?首",
    "导航": f"导航|带我去|{VALUES['目的地']}|{VALUES['路线']}",
}
QUESTIONS = {"目的地": "您要去哪里？", "路线": "走哪种路线？"}
MOST_TRIPS = 256  # drivers walk away in mid-dialogue, and memory must not grow with them
trips = OrderedDict()


def navigate(session, entities):
    trip = trips.pop(session, {})
    trip.update((e["entity"], e["value"]) for e in entities if e["entity"] in QUESTIONS)
    ask = next((slot for slot in QUESTIONS if slot not in trip), None)
    if ask is None:
        return {
            "text": f"开始导航去{trip['目的地']}，{trip['路线']}。",
            "slots": trip,
            "done": True,
        }
    trips[session] = trip
    if len(trips) > MOST_TRIPS:
        trips.popitem(last=False)
    return {"text": QUESTIONS[ask], "slots": trip, "ask": ask}


def answer(session, text):
    intent = next((name for name, pattern in INTENTS.items() if re.search(pattern, text)), None)
    if intent is None:
        return {"text": "抱歉，这个我还不会。", "rejected": True}
    entities = [
        {"entity": name, "value": found[0], "start": found.start(), "end": found.end()}
        for name, pattern in VALUES.items()
        for found in re.finditer(pattern, text)
    ]
    reply = navigate(session, entities) if intent == "导航" else {"text": f"好的，{intent}。"}
    return {**reply, "intent": intent, "entities": entities}


if __name__ == "__main__":
    print("引擎就绪", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(
            json.dumps(answer(request["session"], request["text"]), ensure_ascii=False), flush=True
        )
