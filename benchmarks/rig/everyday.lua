-- The bot behind what most real services have. It refuses a turn whose token, turn id or cookie is
-- wrong, and no two of its heads or bodies are alike.
local SLOTS = { "food", "area", "phone" }
local PATTERNS = { phone = "%d%d%d%d+" }
local everyday, sessions = {}, {}
local language, authorization

local function value_in(text, slot)
    if PATTERNS[slot] then return text:match(PATTERNS[slot]) end
    for _, value in ipairs(language.values[slot]) do
        if text:find(value, 1, true) then return value end
    end
end

-- Gives the session after this turn, or the status that refuses the turn.
local function turn(request, cookie)
    if ngx.var.http_authorization ~= authorization then return nil, 401 end
    local talk = sessions[request.session] or { turns = 0, slots = "", filled = 0 }
    if cookie ~= talk.cookie then return nil, 403 end
    talk.turns = talk.turns + 1
    local value = talk.ask and value_in(request.text, talk.ask)
    if value then
        talk.slots, talk.filled = talk.slots .. ',"' .. talk.ask .. '":"' .. value .. '"', talk.filled + 1
    end
    talk.ask = SLOTS[talk.filled + 1]
    talk.said = talk.ask and language.questions[talk.ask] or language.closing
    sessions[request.session] = talk.ask and talk or nil
    return talk
end

-- The replies are joined from texts, since encoding tables would make nginx the limit.
local function asked(talk)
    return talk.ask and '"' .. talk.ask .. '"' or "null"
end

function everyday.reply(request)
    local talk, status = turn(request, ngx.var.cookie_sid)
    if not talk then return ngx.exit(status) end
    if ngx.var.http_x_turn_id ~= request.session .. "-" .. talk.turns then return ngx.exit(400) end
    local id = ngx.var.request_id
    ngx.header["X-Request-Id"] = id
    if not talk.cookie then
        talk.cookie = ngx.md5(id)
        ngx.header["Set-Cookie"] = "sid=" .. talk.cookie .. "; Path=/; HttpOnly"
    end
    return '{"id":"' .. id .. '","output":{"messages":[{"type":"text","text":"' .. talk.said
        .. " (ref " .. math.random(1e6) .. ')"}]},"dialog":{"ask":' .. asked(talk)
        .. ',"slots":{"channel":"web"' .. talk.slots .. '},"done":' .. tostring(not talk.ask) .. "}}"
end

-- This one is for checking, and never for tuning: it shows whether a gain holds on another server.
function everyday.other_reply(request)
    local talk, status = turn(request, ngx.var.cookie_state)
    if not talk then return ngx.exit(status) end
    local id, sent_id = ngx.var.request_id, ngx.var.http_idempotency_key
    if not sent_id or #sent_id ~= 36 or sent_id == talk.sent_id then return ngx.exit(400) end
    talk.cookie, talk.sent_id = ngx.md5(id), sent_id
    local header = ngx.header
    header["set-cookie"] = "state=" .. talk.cookie .. "; Max-Age=1800; Path=/; SameSite=Lax"
    header["cache-control"], header["vary"] = "no-store", "Origin"
    header["x-correlation-id"], header["server-timing"] = id, "app;dur=" .. math.random(200)
    header["strict-transport-security"] = "max-age=31536000"
    header["content-type"] = "application/json; charset=utf-8"
    local hint = '{"title":"A place you may like","score":0.' .. math.random(1e6) .. "},"
    return '{"data":{"suggestions":[' .. hint:rep(math.random(10, 30)) .. 'null],"form":{"complete":'
        .. tostring(not talk.ask) .. ',"values":{"visits":' .. talk.turns .. ',"note":null' .. talk.slots
        .. '},"next":{"slot":' .. asked(talk) .. '}},"answer":"'
        .. ("Thank you for that. "):rep(math.random(10, 30)) .. talk.said .. '"},"trace":"' .. id .. '"}'
end

function everyday.reset() sessions = {} end

function everyday.load(its_language, token)
    language, authorization = its_language, "Bearer " .. token
end

return everyday
