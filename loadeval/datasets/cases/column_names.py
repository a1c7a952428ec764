"""The names under which files keep each field, in lower case.

A field's names come in ranks. One of an earlier rank wins, and two of one rank are ambiguous.
"""

ALIASES = {
    "text": (
        "query utterance utt sentence question input prompt message text1 text_a sentence1 "
        "question1 query1 文本 句子 问题 语料",
        "测试文本 测试语料 测试语句 输入文本 用户输入 用户问题 用户说法 文本内容 文本1 句子1 问题1",
        "instruction user_input 输入 说法 问句",
    ),
    "text2": ("text_b sentence2 question2 query2", "文本2 句子2 问题2 对比文本"),
    "id": ("qid query_id query-id _id 编号", "case_id 用例编号 用例id 用例号", "序号"),
    "intent": (
        "intents intent_name expected_intent correct_intent true_intent gold_intent 意图",
        "预期意图 期望意图 正确意图 真实意图 标准意图 标注意图 参考意图 意图名称 意图标签",
    ),
    "entities": ("expected_entities 实体", "预期实体 期望实体 命名实体 实体标注"),
    "keywords": ("关键词 预期关键词 期望关键词",),
    "triples": ("三元组 关系三元组",),
    "reject": ("rejected should_reject oos out_of_scope 拒识", "是否拒识 应拒识"),
    "sensitive": ("is_sensitive 敏感", "是否敏感"),
    "relevant": ("相关结果 相关文档",),
    "similar": ("is_duplicate is_similar", "相似 是否相似"),
    "score": ("similarity similarity_score", "相似度"),
    "answer": (
        "answers expected expected_answer expected_output correct_answer gold_answer "
        "reference reference_answer 答案",
        "正确答案 预期回复 期望回复 参考回复 预期答案 参考答案 标准答案",
    ),
    "contains": ("应包含 必须包含",),
    "forbids": ("不应包含 禁止包含",),
    "slots": ("expected_slots 槽位 预期槽位 期望槽位",),
    "class": ("文本类别 文本类型 文本分类 数据类别 数据类型",),
    "business": ("业务 业务名称 业务类型 业务场景 所属业务",),
    "source": ("来源 数据来源 文本来源",),
    "split": ("partition subset 划分 数据划分",),
    "dialogue": (
        "dialogue_id dialog_id conversation_id conv_id 对话编号 对话id 会话编号 会话id",
        "session_id session",
    ),
    "turn": ("turn_id turn_no turn_number turn_index turn_idx 轮次 对话轮次 轮数",),
    "speaker": ("role from 角色 说话人",),
}
# These are tried in turn, and only until a column has been found that holds what is sent.
TEXT_FALLBACKS = (
    ("turns", "messages conversations conversation dialogue dialog"),
    ("examples", "examples usersays trainingphrases training_phrases"),
    ("text", "content data parts annot_utt sentence_annotation tokens"),
)
# Inside a list of turns, these hold what the user says.
TEXT_OF_A_TURN = "content value user human parts"
# A row with several examples is an intent, so its own name is theirs.
INTENT_OF_EXAMPLES = "displayname display_name name"

# A name that starts so can only be the label. A bare `intent` beside it may be a bot's answer.
EXPECTED = (
    *("expected", "correct_", "true_", "gold", "ground", "reference"),
    *("预期", "期望", "正确", "真实", "标准", "参考"),
)
# These hold the label of a function that has just one, such as the intent or the answer.
TRUE_LABEL = (
    "ground_truth groundtruth ground_truths gold gold_label true_label correct_label expected_label"
)

# What a column that only says "label" holds depends on the function.
LABEL = "label labels 标签"
FIELD_OF_LABEL = {
    "intent": "intent",
    "entities": "entities",
    "rejection": "intent",
    "sensitive": "sensitive",
    "retrieval": "relevant",
    "similarity": "score",
    "reasoning": "answer",
}
# A test sheet often describes the result in words here, so this is a label only if nothing else is.
EXPECTED_RESULT = "参考结果 预期结果 期望结果"
# These further names hold only for the functions `intent` and `entities`.
OF_EXTRACTION = ("annot_utt sentence_annotation", "slots " + ALIASES["slots"][0], "ner_tags spans")
CATEGORY = ("label_text label_name", "category 类别", "cats")
