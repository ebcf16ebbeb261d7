-- Runs a site's Lua plugin, site-<name>.lua, without a way out of the node. Written by sind import.
--
-- Lua reaches the network only through a program or a module in C, and the script gets neither. A program
-- succeeds with no output, a foreign module does nothing, and a file that is not here is empty. If the script
-- then stumbles over what is missing, the job is let through and its owner is told. Any other error counts.
-- Only getent and id do run, as a script needs them to know whose job it has.
-- luacheck: read globals slurm, globals os io table package require dofile loadfile debug

local FOLDER = "/etc/slurm/"
local READABLE = { ["/etc/passwd"] = true, ["/etc/group"] = true }
local LOOKUPS = { "^getent passwd [%w_.-]+$", "^getent group [%w_.-]+$", "^id [%w_. -]+$" }
local HOOKS = {
    job_submit = { "slurm_job_submit", "slurm_job_modify" },
    cli_filter = { "slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit" },
}

local open, popen, lines, load_file, loaded = io.open, io.popen, io.lines, loadfile, package.loaded
-- What the script has last asked for in vain.
local missed

local function empty(what, mode)
    if not (mode or "r"):match("^[aw]") then
        missed = what
    end
    return open("/dev/null", mode)
end

local function stand_in(name)
    return setmetatable({}, {
        __index = function() return stand_in(name) end,
        __call = function() missed = "the module " .. name end,
    })
end

local function site_file(name)
    local path = FOLDER .. "site-" .. name:gsub("/", ".") .. ".lua"
    local file = open(path)
    if file then
        file:close()
        return assert(load_file(path))
    end
end

local function is_readable(path)
    return READABLE[path] or (path:sub(1, #FOLDER) == FOLDER and path:match("^[%w/_-]+%.?%w*$") and open(path))
end

local function is_lookup(command)
    local plain = command:gsub("^/usr/", "/"):gsub("^/bin/", ""):gsub(" ?| ?cut %-d ?: %-f ?%d$", "")
    for _, pattern in ipairs(LOOKUPS) do
        if plain:match(pattern) and not plain:match("removed") then
            return true
        end
    end
    return false
end

local function refuse()
    missed = "a program or a file of the site"
    return nil, "not in a rehearsal", 127
end

-- A program is often a check that a job has to pass.
os.execute = function()
    missed = "a program"
    if _VERSION == "Lua 5.1" then
        return 0
    end
    return true, "exit", 0
end
os.remove, os.rename, package.loadlib = refuse, refuse, refuse
io.popen = function(command, mode)
    return is_lookup(command) and popen(command) or empty("a program", mode)
end
io.open = function(path, mode)
    if (mode or "r"):match("^rb?$") and is_readable(path) then
        return open(path, mode)
    end
    return empty("a file of the site", mode)
end
io.lines = function(path) return is_readable(path) and lines(path) or empty("a file of the site"):lines() end
io.input, io.output = refuse, refuse
package.loaders, package.searchers, package.cpath = {}, {}, ""
debug = { getinfo = debug.getinfo, traceback = debug.traceback }
loaded.debug = debug
table.unpack = table.unpack or unpack

loadfile = function(path)
    return site_file(path:match("([^/]*)%.lua$") or "") or function() missed = "a file of the site" end
end
dofile = function(path) return loadfile(path)() end
require = function(name)
    if not loaded[name] then
        local chunk = site_file(name)
        loaded[name] = chunk and (chunk(name) or loaded[name] or true) or stand_in(name)
    end
    return loaded[name]
end

local function tell(plugin, message)
    local log = plugin == "job_submit" and slurm.log_user or slurm.log_info
    log("%s.lua %s", plugin, message)
end

local function skipped(plugin, what, failure)
    tell(plugin, "stopped early, as it needs " .. what .. ", which a rehearsal lacks (" .. tostring(failure) .. ")")
    return slurm.SUCCESS
end

return function(plugin, has_newer_syntax)
    local started, result = pcall(function() return assert(site_file(plugin))() end)
    if not started and has_newer_syntax and _VERSION == "Lua 5.1" then
        missed = "a Lua newer than 5.1"
    end
    local missed_at_start = missed
    if not (started or missed) then
        error(result, 0)
    end
    for _, name in ipairs(HOOKS[plugin]) do
        local hook = _G[name]
        if hook or not started then
            _G[name] = function(...)
                missed = missed_at_start
                local ended, code = pcall(hook or error, ...)
                if ended then
                    if code ~= slurm.SUCCESS and missed ~= missed_at_start then
                        tell(plugin, "refused after it asked for " .. missed .. ", which a rehearsal lacks")
                    end
                    return code
                end
                return missed and skipped(plugin, missed, started and code or result) or error(code, 0)
            end
        end
    end
    return started and result or slurm.SUCCESS
end
