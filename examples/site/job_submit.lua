-- The site's policy: a job that asks for a GPU must say for how long, and partition quick implies its QOS.
-- luacheck: globals slurm_job_submit slurm_job_modify
-- luacheck: read globals slurm

local function wants_gpu(job)
    for _, key in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
        if (job[key] or ""):find("gpu", 1, true) then
            return true
        end
    end
    return false
end

function slurm_job_submit(job)
    if wants_gpu(job) and job.time_limit == slurm.NO_VAL then
        slurm.log_user("A job with a GPU needs --time.")
        return slurm.ESLURM_INVALID_TIME_LIMIT
    end
    if job.partition == "quick" and job.qos == nil then
        job.qos = "short"
    end
    return slurm.SUCCESS
end

function slurm_job_modify()
    return slurm.SUCCESS
end
