-- A slot-filling bot inside nginx. It keeps each session's state and reads each value out of the
-- text, so a dialogue succeeds only if the client really follows it. Each step is worked out once
-- and remembered, which keeps the server far cheaper than any client.
local everyday = require("everyday")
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
        reply = json.encode(reply), before = state, heard = text, said = said, ask = ask,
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

function bot.everyday(name, is_chunked)
    count_turn()
    local body = everyday[name](read())
    if is_chunked then ngx.print(body) else send(body) end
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
function bot.intent(kind)
    count_turn()
    local text = read().text
    for _, intent in ipairs(intents) do
        if text:find(intent.value, 1, true) then return send(intent[kind]) end
    end
end

-- An LLM agent that answers in JSON, streamed four characters to an event.
local function streamed(answer)
    local events = {}
    local function add(delta, finish_reason)
        local choice = { index = 0, delta = delta, finish_reason = finish_reason or json.null }
        local chunk = { id = "c1", object = "chat.completion.chunk", choices = { choice } }
        events[#events + 1] = "data: " .. json.encode(chunk) .. "\n\n"
    end
    add({ role = "assistant" })
    for piece in answer:gmatch("..?.?.?") do add({ content = piece }) end
    add({}, "stop")
    return table.concat(events) .. "data: [DONE]\n\n"
end

function bot.completion()
    count_turn()
    local state = roots.en
    for _, message in ipairs(read().messages) do
        if message.role == "user" then
            state = state.next[message.content] or step(state, message.content)
        end
    end
    state.stream = state.stream or streamed(state.reply)
    ngx.header.content_type = "text/event-stream"
    ngx.print(state.stream)
end

-- Rasa with a form. A finished conversation is kept until its tracker has been read.
local finished = {}
function bot.webhook()
    local request = read()
    local state = turn("en", request.sender, request.message)
    finished[request.sender] = state.done and state or nil
    send(json.encode({ { recipient_id = request.sender, text = state.said } }))
end

function bot.domain()
    local slots, responses = {}, {}
    for _, slot in ipairs(SLOTS) do
        local question = roots.en.language.questions[slot]
        slots[slot], responses["utter_ask_" .. slot] = { type = "text" }, { { text = question } }
    end
    send(json.encode({ slots = slots, forms = { booking = {} }, responses = responses }))
end

local function events_to(state)
    if not state.before then return {} end
    local events, parse = events_to(state.before), { intent = { name = "inform", confidence = 1 } }
    table.insert(events, { event = "user", text = state.heard, parse_data = parse })
    local filled = state.before.ask
    if filled then table.insert(events, { event = "slot", name = filled, value = state.slots[filled] }) end
    table.insert(events, { event = "slot", name = "requested_slot", value = state.ask or json.null })
    table.insert(events, { event = "active_loop", name = state.ask and "booking" or json.null })
    table.insert(events, { event = "bot", text = state.said })
    return events
end

function bot.tracker()
    local sender = ngx.var.uri:match("^/conversations/([^/]+)")
    local state = finished[sender] or sessions[sender]
    finished[sender] = nil
    state.tracker = state.tracker or json.encode({ slots = state.slots, events = events_to(state) })
    send(state.tracker)
end

function bot.count()
    send(json.encode({ turns = turns, first_turn_at = first_turn_at }))
    if ngx.var.arg_reset then
        turns, first_turn_at, sessions = 0, nil, {}
        everyday.reset()
    end
end

function bot.load(path, token)
    local languages = json.decode(io.open(path):read("*a"))
    everyday.load(languages.en, token)
    local function root(language, shape)
        return { language = languages[language], shape = shapes[shape], slots = {}, next = {} }
    end
    roots.en, roots.zh = root("en", "plain"), root("zh", "plain")
    roots.large, roots.nested = root("en", "large"), root("en", "nested")
    for slot, values in pairs(languages.en.values) do
        for _, value in ipairs(values) do
            local entities = { { entity = slot, value = value } }
            table.insert(intents, {
                value = value,
                intent = json.encode({ intent = slot }),
                entities = json.encode({ intent = slot, entities = entities }),
            })
        end
    end
    return bot
end

return bot
