-- A slot-filling bot inside nginx. It keeps each session's state and reads each value out of the
-- text, so a dialogue succeeds only if the client really follows it. Each step is worked out once
-- and remembered, which keeps the server far cheaper than any client.
local json = require("cjson")

local SLOTS = { "food", "area", "price" }
local bot, roots, sessions = {}, {}, {}
local turns, first_turn_at = 0, nil

local cards = {}
for n = 1, 104 do
    cards[n] = { id = n, title = "Restaurant " .. n, about = ("A quiet place. "):rep(7), stars = 4 }
end

local shapes = {
    plain = function(reply) return reply end,
    large = function(reply)
        reply.cards = cards
        return reply
    end,
    nested = function(reply)
        local messages = { { type = "typing" }, { type = "text", text = reply.text } }
        messages[3] = reply.ask and { type = "question", slot = reply.ask }
        return { messages = messages, slots = reply.slots, done = reply.done }
    end,
}

local function step(state, text)
    local slots, ask = {}, nil
    for _, slot in ipairs(SLOTS) do
        slots[slot] = state.slots[slot]
        for _, value in ipairs(state.language.values[slot]) do
            if text:find(value, 1, true) then slots[slot] = value end
        end
        ask = ask or (not slots[slot] and slot) or nil
    end
    local said = ask and state.language.questions[ask] or state.language.closing
    local reply = state.shape({ text = said, ask = ask, slots = slots, done = not ask })
    state.next[text] = {
        language = state.language, shape = state.shape, slots = slots, done = not ask, next = {},
        reply = json.encode(reply),
    }
    return state.next[text]
end

local function count_turn()
    turns = turns + 1
    if not first_turn_at then
        ngx.update_time()
        first_turn_at = ngx.now()
    end
end

local function turn(root, session, text)
    count_turn()
    local state = sessions[session] or roots[root]
    state = state.next[text] or step(state, text)
    sessions[session] = not state.done and state or nil
    return state
end

local function read()
    ngx.req.read_body()
    return json.decode(ngx.req.get_body_data())
end

local function send(body)
    ngx.header.content_length = #body
    ngx.print(body)
end

function bot.chat(root)
    local request = read()
    send(turn(root, request.session, request.text).reply)
end

function bot.socket()
    local socket = assert(require("nginx.websocket.server"):new({ timeout = 60000 }))
    while true do
        local frame, kind = socket:recv_frame()
        if kind ~= "text" then return socket:send_close() end
        local request = json.decode(frame)
        socket:send_text(turn("en", request.session, request.text).reply)
    end
end

-- The intent is the slot whose value the text names.
local intents = {}
function bot.intent()
    count_turn()
    local text = read().text
    if not intents[text] then
        local slot, value = next((roots.en.next[text] or step(roots.en, text)).slots)
        intents[text] = json.encode({ intent = slot, entities = { { entity = slot, value = value } } })
    end
    send(intents[text])
end

function bot.count()
    send(json.encode({ turns = turns, first_turn_at = first_turn_at }))
    if ngx.var.arg_reset then turns, first_turn_at, sessions = 0, nil, {} end
end

function bot.load(path)
    local languages = json.decode(io.open(path):read("*a"))
    local function root(language, shape)
        return { language = languages[language], shape = shapes[shape], slots = {}, next = {} }
    end
    roots.en, roots.zh = root("en", "plain"), root("zh", "plain")
    roots.large, roots.nested = root("en", "large"), root("en", "nested")
    return bot
end

return bot
