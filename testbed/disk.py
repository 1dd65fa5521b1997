"""A host's private files, and the mounts that lay them over the machine's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from testbed.spec import HOME, PATH, UID, USER, HostSpec

BARE_ROOT = "/run/bare"

# Whatever is needed from the machine is bound under the disk first, because the later mounts
# may hide it. The new /sys shows this host's interfaces, and still the machine's cgroups.
MOUNTS = """
cd {disk}
mount -t tmpfs -o mode=755 tmpfs opt
{shares}
{home}
mount --rbind /sys/fs/cgroup cgroup
mount -t sysfs sysfs /sys
mount --no-canonicalize --move cgroup /sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/etc /run/etc/work
cp -a etc /run/etc/upper
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
mount -t tmpfs tmpfs /dev/shm
mount --rbind opt /opt
mount --rbind home /home
mount --bind bin /usr/local/bin
mount --bind log /var/log
mount --bind tmp /tmp
mount --bind var-tmp /var/tmp
cd /
echo {name} >/proc/sys/kernel/hostname
"""

BARE_MOUNTS = f"""
mkdir {BARE_ROOT} {BARE_ROOT}/bin {BARE_ROOT}/etc {BARE_ROOT}/usr
cp /bin/busybox {BARE_ROOT}/bin
ln -s ../bin {BARE_ROOT}/usr/bin
chroot {BARE_ROOT} /bin/busybox --install -s /bin
cp /etc/passwd /etc/group /etc/hosts {BARE_ROOT}/etc
for folder in dev home proc sys tmp; do
    mkdir {BARE_ROOT}/$folder
    mount --rbind /$folder {BARE_ROOT}/$folder
done
"""


def create(disk: Path, spec: HostSpec, peers: Mapping[str, str]) -> None:
    """Fills the folder `disk`. `peers` gives the other hosts' addresses by name."""
    for folder in ("", "bin", "cgroup", "etc", "home", "log", "opt", "tmp", "var-tmp"):
        (disk / folder).mkdir()
        (disk / folder).chmod(0o1777 if folder.endswith("tmp") else 0o755)
    for home in (disk / "home" / USER, _shared_home(disk)):
        home.mkdir(exist_ok=True)
        os.chown(home, UID, UID)

    hosts = {
        "localhost": "127.0.0.1",
        spec.name: "127.0.1.1",
        **(peers if spec.knows_peers else {}),
    }
    files = {
        "passwd": "root:x:0:0::/root:/bin/sh\n"
        "sshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n"
        "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
        f"{USER}:x:{UID}:{UID}::{HOME}:{'/bin/sh' if spec.bare else spec.shell}\n",
        "group": f"root:x:0:\ntty:x:5:\nnogroup:x:65534:\n{USER}:x:{UID}:\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
        "hostname": f"{spec.name}\n",
        "hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
        "resolv.conf": "",
        "profile": f"export PATH={PATH}\n",
        "bash.bashrc": "PS1='\\u@\\h:\\w\\$ '\n",
    }
    for name, text in files.items():
        (disk / "etc" / name).write_text(text)
        (disk / "etc" / name).chmod(0o644)


def boot_script(disk: Path, spec: HostSpec, shares: Mapping[str, Path]) -> str:
    """Shell text for a new mount namespace. Each share appears read-only as /opt/NAME."""
    script = MOUNTS.format(
        disk=quote(str(disk)),
        name=quote(spec.name),
        home="\n".join(_home_mounts(disk, spec)),
        shares="\n".join(
            f"mkdir opt/{quote(name)}; mount --bind -o ro {quote(str(source))} opt/{quote(name)}"
            for name, source in shares.items()
        ),
    )
    return "umask 022" + script + (BARE_MOUNTS if spec.bare else "")


def _shared_home(disk: Path) -> Path:
    return disk.parent / ".shared-home"


def _home_mounts(disk: Path, spec: HostSpec) -> list[str]:
    home = f"home/{USER}"
    if spec.home_size:
        options = f"size={quote(spec.home_size)},mode=755,uid={UID},gid={UID}"
        mounts = [f"mount -t tmpfs -o {options} tmpfs {home}"]
    else:
        source = quote(str(_shared_home(disk))) if spec.shared_home else home
        mounts = [f"mount --bind {source} {home}"]
    if spec.noexec_home:
        mounts.append(f"mount -o remount,bind,noexec {home}")
    return mounts
