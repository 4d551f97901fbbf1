"""Machines made of network and mount namespaces. They reach only each other, and see only their own folders."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


def can_make_hosts():
    tools = all(map(shutil.which, ("ip", "unshare", "nsenter")))
    return tools and subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode == 0


class Host:
    def __init__(self, folder, address, hidden):
        self.folder, self.address = folder, address
        hide = "".join(f"mount -t tmpfs none {other} && " for other in hidden)
        script = f"{hide}ip link set lo up && echo ready && exec cat"
        command = ["unshare", "--net", "--mount", "sh", "-c", script]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout
        assert self.holder.stdout.readline() == b"ready\n"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "MLFLOW_"))
        }
        self.environment |= {"HOME": str(folder), "RAY_TMPDIR": str(folder), "PATH": f"{BIN}:{os.environ['PATH']}"}

    def start(self, *command, **variables):
        enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--mount", f"--wd={self.folder}"]
        words, environment = [*enter, *map(str, command)], self.environment | variables
        return subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def run(self, *command, **variables):
        with self.start(*command, **variables) as process:
            try:
                output, errors = process.communicate(timeout=400)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def check(self, *command, **variables):
        result = self.run(*command, **variables)
        assert result.returncode == 0, result.stdout[-1000:] + result.stderr[-3000:]
        return result.stdout

    def hardmode(self, *arguments):
        return json.loads(self.check("hardmode", *arguments, "--json"))

    def python(self, script):
        return json.loads(self.check("python", "-c", script).splitlines()[-1])

    def processes(self):
        own, found = Path(f"/proc/{self.holder.pid}/ns/net").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError):
                found += [process] * (Path(f"/proc/{process.pid}/ns/net").readlink() == own)
        return [process for process in found if process.pid != self.holder.pid]

    def kill_all(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def close(self):
        self.kill_all()
        self.holder.communicate()


@contextmanager
def network(count):
    """The first host holds the switch."""
    with (
        tempfile.TemporaryDirectory(prefix="hm-", dir="/tmp") as root,
        ExitStack() as stack,
    ):  # sockets need short paths
        folders, hosts = [Path(root, str(index)) for index in range(count)], []
        for folder in folders:
            folder.mkdir()
        for index, folder in enumerate(folders):
            hosts.append(host := Host(folder, f"10.77.0.{index + 1}", set(folders) - {folder}))
            stack.callback(host.close)
            link = f"ip link add to{index} type veth peer name eth0 netns {host.holder.pid}"
            plug = f"{link} && ip link set to{index} master eth0 up" if index else "ip link add eth0 type bridge"
            hosts[0].check("sh", "-c", plug)
            host.check("sh", "-c", f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up")
        yield hosts


@contextmanager
def cluster():
    """A client, a head without CPUs to offer, and two workers with one each."""
    with network(4) as hosts:
        client, head, *workers = hosts
        exports = Path(head.hardmode("cluster", "up", "--host", head.address, "--cpus", "0")["env_file"]).read_text()
        settings = dict(line.removeprefix("export ").split("=", 1) for line in exports.splitlines())
        for host in (client, *workers):
            host.environment |= settings
        joins = [worker.start("hardmode", "cluster", "join", "--cpus", "1") for worker in workers]
        for join in joins:
            assert not join.communicate()[1]
        yield hosts
