"""What becomes of each setting of slurm.conf and cgroup.conf. One that is in no row is left out."""

from sind_monitoring.site_import.rules import (
    BOOLEAN,
    DECIMAL,
    MEGABYTES,
    NAME,
    NAMES,
    NUMBER,
    SHORT,
    TIME,
    UNKNOWN,
    Form,
    Items,
    LeftOut,
    Table,
)

HOST = LeftOut("it names a host or a port of the site")
PATH = LeftOut("it names a path of the site")
PROGRAM = LeftOut("it names a program of the site")
SECRET = LeftOut("it concerns the site's keys and passwords; the cluster has its own")
POWER = LeftOut("it is for power saving, and the workers are always on")
HARDWARE = LeftOut("it concerns the site's hardware, kernel or plugins")
OURS = LeftOut("sind chooses it, to suit containers and its monitoring")
_FOR_PROGRAMS = LeftOut("it concerns programs of the site, which do not run")
_WCKEYS = "a cluster file has no wckeys"

# Their items are checked once all lines are read: see `resources` and `access`.
_LATER = Form(".*", "")
_RLIMITS = Items("ALL NONE AS CORE CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK")
_PREEMPT_MODES = "OFF CANCEL REQUEUE SUSPEND PRIORITY WITHIN"
_OLD_PREEMPT_MODES = {"checkpoint": "REQUEUE", "on": "SUSPEND", "cluster": "OFF"}
_SCHEDULER_PARAMETERS = """
    allow_zero_lic assoc_limit_stop batch_sched_delay= bb_array_stage_cnt= bf_allow_magnetic_slot
    bf_busy_nodes bf_continue bf_hetjob_immediate bf_hetjob_prio=min bf_hetjob_prio=avg bf_hetjob_prio=max
    bf_interval= bf_job_part_count_reserve= bf_licenses bf_max_job_array_resv= bf_max_job_assoc=
    bf_max_job_part= bf_max_job_start= bf_max_job_test= bf_max_job_user= bf_max_job_user_part= bf_max_time=
    bf_min_age_reserve= bf_min_prio_reserve= bf_node_space_size= bf_one_resv_per_job bf_resolution=
    bf_running_job_reserve bf_topopt_enable bf_topopt_iterations= bf_window= bf_window_linear=
    bf_yield_interval= bf_yield_rpc_cnt= bf_yield_rpc_count= bf_yield_sleep= build_queue_timeout=
    correspond_after_task_cnt= default_queue_depth= defer defer_batch delay_boot= disable_hetero_steps
    disable_hetjob_steps disable_job_shrink enable_hetjob_steps enable_user_top extra_constraints
    ignore_constraint_validation ignore_numa ignore_prefer_validation jobs_per_user_per_hour=
    max_array_tasks= max_rpc_cnt= max_rpc_count= max_sched_time= max_script_size= max_submit_line_size=
    max_switch_wait= no_backup_scheduling nohold_on_prolog_fail pack_serial_at_end partition_job_depth=
    permit_job_expansion reduce_completing_frag requeue_delay= requeue_on_resume_failure salloc_wait_nodes
    sbatch_wait_nodes sched_interval= sched_max_job_start= sched_min_interval= spec_cores_first
    step_retry_count= step_retry_time= time_min_as_soft_limit whole_hetjob whole_pack
"""
# Items of SchedulerParameters that have another name now, or are another setting's.
MOVED = {
    "max_job_bf": ("SchedulerParameters", "bf_max_job_test"),
    "kill_invalid_depend": ("DependencyParameters", "kill_invalid_depend"),
    "max_depend_depth": ("DependencyParameters", "max_depend_depth"),
    "preempt_reorder_count": ("PreemptParameters", "reorder_count"),
    "preempt_strict_order": ("PreemptParameters", "strict_order"),
    "preempt_youngest_first": ("PreemptParameters", "youngest_first"),
}

MAIN = Table(
    ("ClusterName Licenses AccountingStorageTRES PriorityWeightTRES", _LATER),
    (
        """BatchStartTimeout CompleteWait EioTimeout FairShareDampeningFactor GroupUpdateForce
        GroupUpdateTime InactiveLimit JobFileAppend JobRequeue KillOnBadExit KillWait MaxTasksPerNode
        MessageTimeout OverTimeLimit ResvOverRun ReturnToService SchedulerTimeSlice SlurmctldTimeout
        SlurmdTimeout TCPTimeout UnkillableStepTimeout VSizeFactor WaitTime""",
        SHORT,
    ),
    (
        """DefCpuPerGPU EpilogMsgTime FirstJobId MaxArraySize MaxBatchRequeue MaxJobCount MaxJobId
        MaxStepCount MinJobAge PriorityWeightAge PriorityWeightAssoc PriorityWeightFairshare
        PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS""",
        NUMBER,
    ),
    ("DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode", MEGABYTES),
    ("AccountingStoreJobComment AllowSpecResourcesUsage DisableRootJobs PriorityFavorSmall", BOOLEAN),
    ("PreemptExemptTime PriorityCalcPeriod PriorityDecayHalfLife PriorityMaxAge", TIME),
    ("GresTypes", NAMES),
    ("RequeueExit RequeueExitHold", Form(r"[0-9,-]+", "exit codes such as 1-9,18")),
    ("EnforcePartLimits", Form("all|any|yes|no|up|down|true|false|0|1", "ALL, ANY or NO")),
    (
        "PriorityUsageResetPeriod",
        Form("none|now|daily|weekly|monthly|quarterly|yearly", "NONE, or a period such as MONTHLY"),
    ),
    ("MCSParameters", Form(rf"[a-z,]*(:{NAME}(\|{NAME})*)?", "options, and after a colon groups with |")),
    ("MCSPlugin", Items("none account group user label", kind="mcs")),
    (
        "AccountingStorageEnforce",
        Items(
            "associations limits nojobs nosteps qos safe 1 2",
            renamed={"all": "associations,limits,qos,safe", "association": "associations", "limit": "limits"},
            reasons={"wckeys": _WCKEYS},
        ),
    ),
    ("AccountingStoreFlags", Items("job_comment job_env job_extra job_script no_stdio")),
    ("CliFilterPlugins", Items("lua user_defaults", kind="cli_filter", bare=True)),
    ("DependencyParameters", Items("disable_remote_singleton kill_invalid_depend max_depend_depth=")),
    (
        "JobSubmitPlugins",
        Items(
            "all_partitions defaults logging lua partition require_timelimit throttle",
            kind="job_submit",
            bare=True,
        ),
    ),
    ("LaunchParameters", Items("srun_exclusive_allocation test_exec use_interactive_step")),
    ("PreemptMode", Items(f"{_PREEMPT_MODES} GANG", renamed=_OLD_PREEMPT_MODES)),
    (
        "PreemptParameters",
        Items(
            """min_exempt_priority= reclaim_licenses reorder_count= send_user_signal strict_order
            suspend_grace_time youngest_first"""
        ),
    ),
    ("PreemptType", Items("none partition_prio qos", kind="preempt")),
    (
        "PriorityFlags",
        Items(
            """ACCRUE_ALWAYS CALCULATE_RUNNING DEPTH_OBLIVIOUS INCR_ONLY MAX_TRES MAX_TRES_GRES NO_FAIR_TREE
            NO_NORMAL_ALL NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES
            SMALL_RELATIVE_TO_TIME""",
            reasons={"fair_tree": "it is the default now"},
        ),
    ),
    ("PriorityType", Items("basic multifactor", kind="priority", renamed={"multifactor2": "multifactor"})),
    (
        "PrivateData",
        Items(
            """account accounts all event events job jobs node nodes partition partitions reservation
            reservations usage user users""",
            reasons={"cloud": POWER.reason},
        ),
    ),
    ("PropagateResourceLimits PropagateResourceLimitsExcept", _RLIMITS),
    ("ReconfigFlags", Items("KeepPartInfo KeepPartState")),
    ("SchedulerParameters", Items(_SCHEDULER_PARAMETERS)),
    ("SchedulerType", Items("backfill builtin", kind="sched")),
    ("ScronParameters", Items("enable explicit_scancel")),
    (
        "SelectType",
        Items(
            "cons_tres linear",
            kind="select",
            renamed=dict.fromkeys(("cons_res", "cray", "cray_aries", "serial"), "cons_tres"),
        ),
    ),
    (
        "SelectTypeParameters",
        Items(
            """CR_CPU CR_CPU_Memory CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory CR_Memory
            CR_ONE_TASK_PER_CORE CR_CORE_DEFAULT_DIST_BLOCK CR_LLN CR_Pack_Nodes CR_NO_DIST_TOPO_BLOCK
            LL_SHARED_GRES MULTIPLE_SHARING_GRES_PJ ENFORCE_BINDING_GRES ONE_TASK_PER_SHARING_GRES"""
        ),
    ),
    (
        "SlurmctldParameters",
        Items(
            """allow_user_triggers rl_bucket_size= rl_enable rl_log_freq= rl_refill_period= rl_refill_rate=
            rl_table_size= user_resv_delete""",
            reasons={
                "enable_configless": "the nodes share /etc/slurm",
                **dict.fromkeys(
                    ("cloud_dns", "idle_on_node_suspend", "power_save_interval", "power_save_min_interval"),
                    POWER.reason,
                ),
            },
        ),
    ),
    ("TopologyParam", Items("BlockAsNodeRank Dragonfly SwitchAsNodeRank TopoMaxSizeUnroll= TopoOptional")),
    (
        "TopologyPlugin",
        Items("block flat ring tree", kind="topology", renamed={"none": "flat", "default": "flat"}),
    ),
    (
        """AccountingStorageBackupHost AccountingStorageExternalHost AccountingStorageHost
        AccountingStoragePort BackupAddr BackupController ControlAddr ControlMachine FederationParameters
        JobCompHost JobCompPort MailDomain MpiParams SlurmctldAddr SlurmctldHost SlurmctldPort SlurmdPort
        SrunPortRange""",
        HOST,
    ),
    (
        """BcastExclude BcastParameters CliFilterParameters JobCompLoc PluginDir PlugStackConfig
        SbcastParameters SlurmctldLogFile SlurmctldPidFile SlurmdLogFile SlurmdPidFile SlurmdSpoolDir
        SlurmSchedLogFile StateSaveLocation TmpFS""",
        PATH,
    ),
    (
        """Epilog EpilogSlurmctld HealthCheckProgram InteractiveStepOptions JobCompPassScript MailProg
        PowerAction Prolog PrologSlurmctld RebootProgram ResumeFailProgram ResumeProgram ResvEpilog ResvProlog
        SallocDefaultCommand SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg SrunEpilog SrunProlog
        SuspendProgram TaskEpilog TaskProlog UnkillableStepProgram""",
        PROGRAM,
    ),
    (
        """EpilogTimeout HealthCheckInterval HealthCheckNodeState HealthCheckTimeout PrEpParameters
        PrEpPlugins PrologEpilogTimeout PrologFlags PrologTimeout""",
        _FOR_PROGRAMS,
    ),
    (
        """AccountingStorageParameters AccountingStoragePass AccountingStorageUser AuthAltParameters
        AuthAltTypes AuthInfo AuthType CertgenParameters CertgenType CertmgrParameters CertmgrType CredType
        CryptoType JobCompParams JobCompPass JobCompUser JobCredentialPrivateKey
        JobCredentialPublicCertificate MetricsAuthUsers SlurmctldHttpAuthParameters SlurmdHttpAuthParameters
        TLSParameters TLSType""",
        SECRET,
    ),
    (
        """ResumeRate ResumeTimeout SuspendExcNodes SuspendExcParts SuspendExcStates SuspendRate SuspendTime
        SuspendTimeout""",
        POWER,
    ),
    (
        """AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInfinibandType AcctGatherInterconnectType
        AcctGatherNodeFreq AcctGatherProfileType BurstBufferParameters BurstBufferType CpuFreqDef
        CpuFreqGovernors GpuFreqDef JobContainerType NamespaceType NodeFeaturesPlugins PriorityParameters
        PrioritySiteFactorParameters PrioritySiteFactorPlugin PropagatePrioProcess SwitchParameters SwitchType
        UsePAM X11Parameters""",
        HARDWARE,
    ),
    (
        """AccountingStorageType CommunicationParameters DataParserParameters DebugFlags HashPlugin
        HttpParserType JobAcctGatherFrequency JobAcctGatherParams JobAcctGatherType JobCompType KeepAliveTime
        LaunchType LogTimeFormat MaxDBDMsgs MaxNodeCount MetricsParameters MetricsType MpiDefault
        ProctrackType RoutePlugin SlurmctldDebug SlurmctldSyslogDebug SlurmdDebug SlurmdParameters
        SlurmdSyslogDebug SlurmdUser SlurmSchedLogLevel SlurmUser TaskPlugin TaskPluginParam TreeWidth
        UrlParserType""",
        OURS,
    ),
    ("DownNodes", LeftOut("every worker starts in service")),
    ("LicenseParameters", LeftOut("it concerns licences in the site's database")),
    ("TrackWCKey", LeftOut(_WCKEYS)),
    (
        """AccountingStorageLoc CacheGroups CheckpointType CoreSpecPlugin FastSchedule GetEnvTimeout
        JobCheckpointDir MemLimitEnforce SchedulerPort""",
        LeftOut(UNKNOWN),
    ),
)

PARTITION = Table(
    ("Nodes TRESBillingWeights AllowAccounts AllowGroups AllowQos DenyAccounts DenyQos", _LATER),
    ("Alternate QOS Topology", Form(f"({NAME})?", "a name")),
    ("Default DisableRootJobs ExclusiveTopo ExclusiveUser Hidden LLN ReqResv RootOnly", BOOLEAN),
    ("DefCpuPerGPU GraceTime MaxCPUsPerNode MaxCPUsPerSocket MaxNodes MinNodes", NUMBER),
    ("DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode", MEGABYTES),
    ("OverTimeLimit Priority PriorityJobFactor PriorityTier", SHORT),
    ("DefaultTime MaxTime", TIME),
    ("Exclusive", Form("no|none|node|user|topo", "NO, NODE, USER or TOPO")),
    ("OverSubscribe Shared", Form(r"no|exclusive|(yes|force)(:\d{1,5})?", "NO, YES, FORCE or EXCLUSIVE")),
    (
        "PreemptMode",
        Items(
            _PREEMPT_MODES, renamed=_OLD_PREEMPT_MODES, reasons={"gang": "Slurm ignores it on a partition"}
        ),
    ),
    ("SelectTypeParameters", Items("CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory")),
    ("State", Form("up|down|drain|drained|inactive", "UP, DOWN, DRAIN or INACTIVE")),
    ("AllocNodes", HOST),
    ("CpuBind", HARDWARE),
    ("PowerDownOnIdle ResumeTimeout SuspendTime SuspendTimeout", POWER),
)

NODE = Table(
    ("Feature Features Gres State", _LATER),
    ("Boards CoreSpecCount CoresPerSocket CPUs Procs Sockets SocketsPerBoard ThreadsPerCore", SHORT),
    ("TmpDisk Weight", NUMBER),
    ("MemSpecLimit RealMemory", MEGABYTES),
    ("CpuSpecList", Form(r"\d{1,5}([,-]\d{1,5})*", "CPUs such as 0-3,8")),
    ("BcastAddr NodeAddr NodeHostname Port", HOST),
    ("CpuBind GresConf Parameters RestrictedCoresPerGPU TRESWeights", HARDWARE),
    ("Reason", LeftOut("every worker starts in service")),
    ("SuspendTime", POWER),
    ("Topology", LeftOut("only the topology files are followed")),
)

CGROUP = Table(
    ("CgroupAutomount ConstrainKmemSpace TaskAffinity", LeftOut(UNKNOWN)),
    ("ConstrainRAMSpace ConstrainSwapSpace", BOOLEAN),
    ("AllowedRAMSpace AllowedSwapSpace MaxRAMPercent MaxSwapPercent", DECIMAL),
    ("MinRAMSpace", MEGABYTES),
    ("ConstrainCores ConstrainDevices", LeftOut("a worker's CPUs and devices are not real")),
    ("AllowedDevicesFile CgroupMountpoint CgroupReleaseAgentDir CgroupSlice", PATH),
    (
        """CgroupJobIdPaths CgroupPlugin EnableControllers EnableExtraControllers IgnoreSystemd
        IgnoreSystemdOnFailure MemoryLimitEnforcement MemoryLimitThreshold MemorySwappiness
        SignalChildrenProcesses SystemdTimeout""",
        OURS,
    ),
)
