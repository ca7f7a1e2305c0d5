"""On a real Slurm of one node, which these tests start on 127.0.0.1."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from conftest import CHECKOUT, TINY, TINY_BRAIN, as_options, cli, file_bytes, needs

import headforge
from headforge import InputError
from headforge.jobs.slurm import choose_workers

CONFIGURATION = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
        needs(all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))), "Slurm and munge")
        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        settings = CONFIGURATION.format(host=host, user=getpass.getuser(), ports=ports, home=home)
        Path(home, "slurm.conf").write_text(settings)
        Path(home, "key").write_bytes(os.urandom(128))
        Path(home, "key").chmod(0o600)
        patch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        munge = [f"--key-file={home}/key", f"--socket={home}/munge.socket", f"--pid-file={home}/munge.pid"]
        daemons = [
            subprocess.Popen(["munged", "--foreground", "--force", f"--seed-file={home}/seed", *munge])
        ]
        try:
            wait_for(Path(home, "munge.socket").exists)
            daemons += [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
            wait_for(lambda: ask("sinfo", "-h", "-o%t") == ["idle"])
            yield
            ask("scancel", "--partition=main")
        finally:
            for daemon in daemons[::-1]:
                daemon.terminate()
                daemon.wait()


def running():
    return ask("squeue", "-h", "-tR", "-o%i")


def test_a_cancelled_task_loses_nothing_and_a_rerun_sends_only_the_rest(slurm, dataset, tmp_path):
    folder, recipe = tmp_path / "my data", headforge.open_dataset(dataset).description.recipe
    options = as_options(TINY | {"train": recipe["train"]})
    command = [
        "synth",
        "pose",
        "-o",
        folder,
        *options,
        "--slurm",
        "--partition=main",
        "--time=0:30:00",
        "--mem=2G",
    ]
    with ThreadPoolExecutor() as pool:
        first = pool.submit(cli, *command, "--tasks=1")
        wait_for(lambda: list(folder.glob("sensor-*/*.h5")))
        ask("scancel", *running())
    assert first.result().returncode == 2 and "1 of 1 Slurm tasks did not end" in first.result().stderr
    kept = {path: path.stat().st_ino for path in folder.glob("sensor-*/*.h5")}
    assert 0 < len(kept) < 7
    again = cli(*command, "--tasks=2", "--json")
    assert json.loads(again.stdout)["shards_made"] == 7 - len(kept)
    assert kept == {path: path.stat().st_ino for path in kept}
    assert file_bytes(folder) == file_bytes(dataset)


def test_a_task_that_times_out_is_requeued_even_after_its_command_is_killed(slurm, tmp_path):
    (tmp_path / "cluster.yaml").write_text(f"time: 5\ntasks: 1\nsetup: ['echo >> {tmp_path}/starts']\n")
    arguments = ["synth", "pose", "-o", tmp_path / "d", *as_options(TINY), "--slurm"]
    arguments += ["--profile", tmp_path / "cluster.yaml"]
    command = subprocess.Popen([sys.executable, "-m", "headforge", *arguments])
    wait_for(lambda: list(tmp_path.glob("d/sensor-*/*.h5")))
    command.kill()
    command.wait()
    (job,) = running()
    ask("scancel", "--signal=USR2", job)  # what Slurm sends before the limit
    wait_for(lambda: ask("squeue", "-h", "-tPD", "-o%i"))
    ask(
        "scontrol", "update", f"JobId={job}", "StartTime=now+3"
    )  # or it waits two minutes; any sooner, its credential is refused
    assert json.loads(cli(*arguments, "--json").stdout)["shards_made"] == 0
    assert (tmp_path / "starts").read_text() == "\n\n"
    assert headforge.inspect(tmp_path / "d")["intact"]


def test_blender_renders_in_a_job_array(slurm, tmp_path, monkeypatch):
    needs(shutil.which("blender"), "Blender")
    monkeypatch.setenv("HEADFORGE_PYTHON", sys.executable)
    small = {"size_px": "[64,64]", "focal_px": "[54,54]", "centre_px": "[31.5,31.5]"}
    settings = {f"rig.cameras.cam{n}.{key}": value for n in "01" for key, value in small.items()}
    settings |= {"sequences": 2, "frames": 2, "cycles_samples": 1}
    command = ["blender", "-b", "-P", CHECKOUT / "synth/render.py", "--", "-o", tmp_path, "--slurm"]
    done = subprocess.run([*command, *as_options(settings)], capture_output=True, text=True, check=True)
    assert "Sent 2 tasks" in done.stderr
    assert headforge.open_dataset(tmp_path)[3]["clean_images"].std() > 10


def test_an_ablation_on_slurm_gives_this_machines_table(slurm, tmp_path):
    fixed = TINY_BRAIN | {"train.epochs": 2, "train.width": 8}
    grid = {"recipe": "brain", "set": fixed, "vary": {"train.oscillators": [4, 8]}, "seeds": [0]}
    (path := tmp_path / "grid.yaml").write_text(json.dumps(grid))
    there = headforge.ablate(path, tmp_path / "there", slurm={"tasks": 1})
    assert there == headforge.ablate(path, tmp_path / "here", workers=1)
    assert there["failed"] == 0 and not (tmp_path / "there/headforge-slurm").exists()


def test_a_refused_job_says_why(slurm, tmp_path):
    with pytest.raises(InputError, match="partition"):
        headforge.synth("pose", tmp_path, overrides=TINY, slurm={"partition": "absent"})


@pytest.mark.parametrize(
    ("given", "minutes"), [(90, 90), ("2:30", 3), ("1:30:00", 90), ("1-2", 1560), ("1-0:30", 1470)]
)
def test_time_limits_are_read_as_sbatch_reads_them(given, minutes, tmp_path):
    (tmp_path / "p.yaml").write_text(f"time: {given}\ncpus: 4\n")
    profile = choose_workers(tmp_path, None, {"profile": tmp_path / "p.yaml", "gpus": 1}).profile
    assert (profile.time, profile.cpus, profile.gpus) == (minutes, 4, 1)


@pytest.mark.parametrize("wrong", [{"mem": 8}, {"time": "1h"}, {"partion": "a"}])
def test_a_doubtful_setting_is_refused(wrong, tmp_path):
    with pytest.raises(InputError, match=next(iter(wrong))):
        choose_workers(tmp_path, None, wrong)


def test_a_call_runs_once_where_srun_inherits_the_cores_per_task(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("SRUN_CPUS_PER_TASK", "1")
    profile = {"cpus": 2, "setup": ["export SRUN_CPUS_PER_TASK=1"]}
    with choose_workers(tmp_path, None, profile) as workers:
        assert workers.run([partial(os.system, f"echo >> {tmp_path}/calls")], "Calling") is None
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_refused_job_leaves_its_folder_usable(slurm, tmp_path):
    with pytest.raises(InputError, match="Slurm refused"):
        headforge.synth("brain", tmp_path, overrides=TINY_BRAIN, slurm={"partition": "nowhere"})
    assert headforge.synth("brain", tmp_path, overrides=TINY_BRAIN, workers=1)["shards_made"] == 3
