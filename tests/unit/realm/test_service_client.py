"""Requests go straight to a service only while the realm's bridge is on this machine."""

import socket

from sind_monitoring.realm import service_client
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import Names


def test_no_request_takes_the_default_route_once_the_bridge_is_gone(monkeypatch):
    interfaces = [(1, "lo"), (7, "br-0123456789ab")]
    monkeypatch.delenv("SIND_RELAY", raising=False)
    monkeypatch.setattr(socket, "if_nameindex", lambda: interfaces)
    monkeypatch.setattr(service_client, "mesh_interface", lambda *_: 7)
    client = service_client.ServiceClient(None, Inventory(Names("lab"), (), {}))
    assert client.direct
    interfaces.pop()
    assert not client.direct
