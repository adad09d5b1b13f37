"""Makes the network follow the seed where cloud-init alone would not."""

import json
import os
import subprocess

from cloudinit import stages, util
from cloudinit.event import EventScope, EventType

RENDERED = "/etc/netplan/50-cloud-init.yaml"
# It is made at each boot, so it never outlives the seed.
ADDITION = "/run/netplan/51-cloud-init-dns.yaml"


def catch_up():
    """cloud-init asks the previous boot's vendor data whether to apply the network."""
    init = stages.Init(ds_deps=[])
    init.fetch(existing="trust")
    init.datasource.default_update_events = {EventScope.NETWORK: {EventType.BOOT}}
    init.apply_network_config(bring_up=True)  # It does so at most once in a boot.


def dns_beside_dhcp(rendered, servers, search):
    """Returns the netplan settings that cloud-init leaves out on a NIC with DHCP."""
    nics = {}
    for name, nic in rendered.get("network", {}).get("ethernets", {}).items():
        if not (nic.get("dhcp4") or nic.get("dhcp6")):
            continue
        if "nameservers" not in nic:
            nics[name] = {"nameservers": {"addresses": servers, "search": search}}
        if servers:
            off = {"use-dns": False}
            nics.setdefault(name, {}).update({"dhcp4-overrides": off, "dhcp6-overrides": off})
    return nics and {"network": {"version": 2, "ethernets": nics}}


def main(settings):
    if not os.path.exists("/run/cloud-init/sem/apply_network_config.once"):
        catch_up()
    servers, search = settings.get("dns_servers", []), settings.get("dns_domains", [])
    addition = (servers or search) and dns_beside_dhcp(util.read_conf(RENDERED), servers, search)
    if addition:
        util.write_file(ADDITION, json.dumps(addition), mode=0o600)
        subprocess.check_call(["netplan", "apply"])
        # What follows in this boot expects the new lease.
        subprocess.call(["systemctl", "try-restart", "systemd-networkd-wait-online"])
