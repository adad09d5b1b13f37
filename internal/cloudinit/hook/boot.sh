#!/bin/sh
# The scripts use cloud-init's own library, so they need its interpreter.
python=$(sed -n '1s/^#!\(.*python.*\)/\1/p' "$(command -v cloud-init)")
[ -n "$python" ] || exit 0

# The login waits for the last stage, when homes are mounted and all documents are merged.
later=/var/lib/cloud/scripts/per-boot/00-proxmox-login
install -m 700 /dev/null "$later"
printf '#!/bin/sh\nrm "$0"\npython="%s"\n' "$python" >"$later"
cat >>"$later" <<'END_OF_SCRIPT'
exec $python - <<'END_OF_PYTHON'
@LOGIN@
END_OF_PYTHON
END_OF_SCRIPT

exec $python - <<'END_OF_PYTHON'
@NETWORK@
END_OF_PYTHON
