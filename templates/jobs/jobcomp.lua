-- Appends a line to the job history whenever a run of a job ends.
-- It runs inside slurmctld, which holds its job lock meanwhile, so it starts no program.
-- luacheck: read globals slurm, globals slurm_jobcomp_log_record

local PATH = "/var/lib/sind/jobs/runs.jsonl"
local LONGEST_TEXT = 4096
local NUMBERS = {
    "job_id", "restart_cnt", "job_state", "exit_code", "user_id", "submit_time", "start_time", "end_time",
    "time_limit", "array_job_id", "array_task_id", "array_task_cnt", "het_job_id", "het_job_offset",
    "priority",
}
local TEXTS = {
    "name", "account", "partition", "comment", "nodes", "tres_fmt_req_str", "tres_fmt_alloc_str",
    "work_dir", "std_in", "std_out", "std_err", "original_sluid", "qos", "licenses", "orig_dependency",
    "tres_per_node", "tres_per_job", "tres_per_socket", "tres_per_task",
}
local failing = false
local users = {}

local function escaped(character)
    return string.format("\\u%04x", character:byte())
end

local function text(key, value)
    return '"' .. key .. '":"' .. value:sub(1, LONGEST_TEXT):gsub('[%c"\\]', escaped) .. '"'
end

-- slurmctld leaves a job's user_name empty.
local function user_name(uid)
    if not users[uid] then
        for entry in io.lines("/etc/passwd") do
            local name, number = entry:match("^([^:]+):[^:]*:(%d+):")
            if name and not users[tonumber(number)] then
                users[tonumber(number)] = name
            end
        end
    end
    return users[uid] or ""
end

local function append(job)
    local fields = { '"format":1', text("user_name", user_name(job.user_id)) }
    for _, key in ipairs(NUMBERS) do
        local value = job[key]
        if value then
            fields[#fields + 1] = string.format('"%s":%.0f', key, value)
        end
    end
    for _, key in ipairs(TEXTS) do
        local value = job[key]
        if value then
            fields[#fields + 1] = text(key, value)
        end
    end
    local file = assert(io.open(PATH, "a"))
    -- The first newline ends a line that a full disk has cut short.
    file:write("\n{" .. table.concat(fields, ",") .. "}\n")
    assert(file:close())
end

function slurm_jobcomp_log_record(job)
    local done, problem = pcall(append, job)
    if not done and not failing then
        slurm.log_error("sind cannot record jobs: %s", tostring(problem))
    end
    failing = not done
    return slurm.SUCCESS
end

return slurm.SUCCESS
