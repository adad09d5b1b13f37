"""Makes the default user's login follow the seed. cloud-init sets it up once, and never takes anything away.

A login is a user, keys and a mark of the password. Only what an earlier login
gave is taken away, so keys that came by another way stay.
"""

import json
import os

from cloudinit import ssh_util, stages, util
from cloudinit.config import cc_ssh
from cloudinit.distros import ug_util


def blobs(keys):
    return {ssh_util.AuthKeyLineParser().parse(str(key)).base64 for key in keys} - {None}


def revoke(user, unwanted):
    path, lines = ssh_util.extract_authorized_keys(user)
    kept = [line for line in lines if line.base64 not in unwanted]
    if kept != lines:
        util.write_file(path, "".join(line.source + "\n" for line in kept), preserve_mode=True)


def users_with_other_password(cfg, users, default, ours):
    """Returns those to whom the user's own documents give a password."""
    chpasswd = cfg.get("chpasswd") or {}
    lines = chpasswd.get("list") or []
    names = {line.split(":")[0] for line in (lines.split() if isinstance(lines, str) else lines)}
    names.update(user["name"] for user in chpasswd.get("users") or [])
    for name, config in users.items():
        given = {config.get(key) for key in ("passwd", "hashed_passwd", "plain_text_passwd")}
        if name == default:
            given.add(cfg.get("password"))
        if given - {None, ours}:
            names.add(name)
    return names


def update(cfg, distro, keys, settings, earlier):
    """Leads from the earlier logins, the latest first, to that of the seed, and returns it."""
    users, _ = ug_util.normalize_users_groups(cfg, distro)
    name, config = ug_util.extract_default(users)
    keys = sorted(set(keys + (cfg.get("ssh_authorized_keys") or [])))
    last, secret = (earlier or [{}])[0], settings.get("password_hash")
    exempt = users_with_other_password(cfg, users, name, secret)
    password = settings.get("password", "") if name and name not in exempt else ""
    login = {"user": name or last.get("user"), "keys": keys, "password": password}
    if earlier == [login]:
        return login

    if name and not util.is_user(name):
        distro.create_user(name, **config)
    elif name and last and last["user"] != name and config.get("sudo"):
        distro.write_sudo_rules(name, config["sudo"])
    if password and (last.get("user"), last.get("password")) != (name, password):
        distro.set_passwd(name, secret, hashed=True)
    options = util.get_cfg_option_str(cfg, "disable_root_opts", ssh_util.DISABLE_USER_OPTS)
    cc_ssh.apply_credentials(keys, name, util.get_cfg_option_bool(cfg, "disable_root", True), options)

    for old in earlier:
        for user in filter(util.is_user, {old["user"], login["user"], "root"} - {None}):
            kept = util.get_cfg_option_list(users.get(user, {}), "ssh_authorized_keys", [])
            revoke(user, blobs(old["keys"]) - blobs(kept + (keys if user in (login["user"], "root") else [])))
            if user == old["user"] and old["password"] and user not in exempt and not (user == login["user"] and secret):
                distro.lock_passwd(user)
    return login


def main(settings):
    init = stages.Init(ds_deps=[])
    source = init.fetch(existing="trust")
    path = os.path.join(init.paths.get_cpath("data"), "proxmox-login.json")
    saved = util.read_conf(path)
    earlier = [saved["login"]] if saved else []
    # A guest has kept no record of what it got without this script.
    former = settings.get("former")
    if former and saved.get("instance") != source.get_instance_id():
        user = former["user"] or init.distro.get_default_user()["name"]
        earlier.append(dict(former, user=user, keys=former["keys"] or []))
    keys = source.get_public_ssh_keys() if util.get_cfg_option_bool(init.cfg, "allow_public_ssh_keys", True) else []
    login = update(init.cfg, init.distro, keys, settings, earlier)
    util.write_file(path, json.dumps({"instance": source.get_instance_id(), "login": login}), mode=0o600)
