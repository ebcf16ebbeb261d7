"""Our types to the Engine API's JSON and tar, and back."""

import io
import tarfile
import time
from collections.abc import Iterable, Mapping
from typing import Any

from sind_monitoring.engine.types import (
    UNMASKED_PATHS,
    Container,
    ContainerSpec,
    File,
    Files,
    Mount,
    Network,
    Volume,
)

Json = dict[str, Any]


def container_body(spec: ContainerSpec) -> Json:
    """Builds the create request by hand, because the SDK's builder adds the client's proxy settings."""
    body: Json = {
        "Image": spec.image,
        "Labels": dict(spec.labels),
        "Entrypoint": spec.entrypoint,
        "Cmd": spec.command,
        "Env": [f"{name}={value}" for name, value in spec.environment.items()],
        "User": spec.user,
        "Hostname": spec.hostname,
        "StopSignal": spec.stop_signal,
        "HostConfig": {
            "NetworkMode": spec.network or "none",
            "DnsSearch": spec.dns_search,
            "DnsOptions": spec.dns_options,
            "Mounts": [_mount(mount) for mount in spec.mounts],
            "Tmpfs": dict(spec.tmpfs),
            "NanoCpus": spec.cpus * 10**9,
            "Memory": spec.memory,
            "MemorySwap": 0 if spec.swap else spec.memory,  # it counts the memory too
            "ShmSize": spec.shm_size,
            "CapAdd": spec.cap_add,
            "CapDrop": spec.cap_drop,
            "Devices": [_device(device) for device in spec.devices],
            "SecurityOpt": tuple(option for option in spec.security_opt if option != UNMASKED_PATHS),
            "CgroupnsMode": spec.cgroupns,
            "PidMode": "host" if spec.host_pids else "",
            "ReadonlyRootfs": spec.read_only,
        },
    }
    if UNMASKED_PATHS in spec.security_opt:  # only Docker's command line knows it as an option
        body["HostConfig"] |= {"MaskedPaths": [], "ReadonlyPaths": []}
    if spec.capped_log:
        body["HostConfig"]["LogConfig"] = {
            "Type": "json-file",
            "Config": {"max-size": "10m", "max-file": "2"},
        }
    if spec.network:
        # From Docker 28, the priority keeps the default route here when other networks are joined.
        endpoint: Json = {"Aliases": spec.aliases, "GwPriority": 1}
        if spec.address:
            endpoint["IPAMConfig"] = {"IPv4Address": spec.address}
        body["NetworkingConfig"] = {"EndpointsConfig": {spec.network: endpoint}}
    return body


def _mount(mount: Mount) -> Json:
    body: Json = {"Type": mount.type, "Source": mount.source, "Target": mount.target}
    body["ReadOnly"] = mount.read_only
    if mount.type == "volume":
        body["VolumeOptions"] = {"NoCopy": not mount.fill_from_image, "Labels": dict(mount.labels)}
        if mount.subpath:
            body["VolumeOptions"]["Subpath"] = mount.subpath
        if mount.driver:
            body["VolumeOptions"]["DriverConfig"] = {"Name": mount.driver}
    elif mount.follows_host:
        body["BindOptions"] = {"Propagation": "rslave"}
    return body


def _device(device: str) -> Json:
    """Reads `HOST[:CONTAINER][:PERMISSIONS]`."""
    host, *rest = device.split(":")
    permissions = rest.pop() if rest and not rest[-1].startswith("/") else "rwm"
    return {
        "PathOnHost": host,
        "PathInContainer": rest[0] if rest else host,
        "CgroupPermissions": permissions,
    }


def container(row: Json) -> Container:
    networks = (row.get("NetworkSettings") or {}).get("Networks") or {}
    return Container(
        id=row["Id"],
        name=min(row.get("Names") or [""], key=len).lstrip("/"),
        image=row["Image"],
        image_id=row["ImageID"],
        state=row["State"],
        labels=row.get("Labels") or {},
        addresses={name: _address(endpoint) for name, endpoint in networks.items()},
        mounts=tuple(
            Mount(mount.get("Name") or mount["Source"], mount["Destination"], mount["Type"], not mount["RW"])
            for mount in row.get("Mounts") or ()
            if mount["Type"] in ("volume", "bind")
        ),
        network_mode=(row.get("HostConfig") or {}).get("NetworkMode", ""),
    )


def _address(endpoint: Json) -> str:
    return endpoint.get("IPAddress") or (endpoint.get("IPAMConfig") or {}).get("IPv4Address") or ""


def network(row: Json) -> Network:
    pools = (row.get("IPAM") or {}).get("Config") or []
    pool: Json = next((pool for pool in pools if ":" not in pool.get("Subnet", "")), {})
    return Network(
        id=row["Id"],
        name=row["Name"],
        driver=row["Driver"],
        subnet=pool.get("Subnet", ""),
        gateway=pool.get("Gateway", ""),
        labels=row.get("Labels") or {},
        dynamic_range=pool.get("IPRange", ""),
    )


def volume(row: Json) -> Volume:
    return Volume(row["Name"], row["Driver"], row.get("Mountpoint") or "", row.get("Labels") or {})


def pack(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, given in files.items():
            file = File(given) if isinstance(given, str) else given
            content = file.content.encode() if isinstance(file.content, str) else file.content
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.mode, entry.uid, entry.gid, entry.mtime = file.mode, file.uid, file.gid, int(time.time())
            if file.link:
                entry.type, entry.linkname = tarfile.SYMTYPE, file.link
            elif content is None:
                entry.type = tarfile.DIRTYPE
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content or b""))
    return buffer.getvalue()


def unpack_tree(chunks: Iterable[bytes]) -> dict[str, File]:
    """The regular files and the folders of a tar stream, by path."""
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        return {
            entry.name: File(content.read() if (content := archive.extractfile(entry)) else None, entry.mode)
            for entry in archive
            if entry.isfile() or entry.isdir()
        }


def unpack(chunks: Iterable[bytes]) -> dict[str, bytes]:
    return contents(unpack_tree(chunks))


def contents(tree: Mapping[str, File]) -> dict[str, bytes]:
    return {path: file.content for path, file in tree.items() if isinstance(file.content, bytes)}
