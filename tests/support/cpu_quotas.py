"""The files by which a machine shows a CPU quota."""

V2 = "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
V1 = (
    "30 20 0:26 /box /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "31 20 0:27 /box /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
)
HALF_A_CORE = {
    "v2, on a parent": {
        "proc/self/cgroup": "0::/jobs/one\n",
        "proc/self/mountinfo": V2,
        "sys/fs/cgroup/jobs/cpu.max": "50000 100000\n",
        "sys/fs/cgroup/jobs/cpu.stat": "usage_usec 9000000\nthrottled_usec 3000000\n",
        "sys/fs/cgroup/jobs/one/cpu.max": "max 100000\n",
    },
    "v1, in a container": {
        "proc/self/cgroup": "5:cpuset:/box\n4:cpu,cpuacct:/box\n0::/\n",
        "proc/self/mountinfo": V1,
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "25000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "50000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.stat": "nr_throttled 7\nthrottled_time 3000000000\n",
    },
}


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
