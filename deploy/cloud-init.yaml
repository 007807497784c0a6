#cloud-config
# Installs the agent from its tarball, on any distribution, and enrols the host.
# Replace what is in capitals.
#
# Any process that can reach the metadata service can read user data. Where
# tenants can, have runcmd fetch the join token from your secret store instead.
write_files:
  - path: /etc/rdmascope/ca.crt
    content: |
      CA_CERTIFICATE
  - path: /etc/rdmascope/join.token
    permissions: '0600'
    content: JOIN_TOKEN

runcmd:
  - |
    (
      set -e
      tarball=$(mktemp)
      curl -fsS --retry 5 -o "$tarball" TARBALL_URL
      echo "TARBALL_SHA256  $tarball" | sha256sum -c
      tar -xzf "$tarball" -C /usr/local --no-overwrite-dir
      rm "$tarball"
      systemd-sysusers rdmascope-agent.conf
      cp /usr/local/share/rdmascope/etc/agent.* /etc/rdmascope
      echo --aggregator=AGGREGATOR:7410 >>/etc/rdmascope/agent.flags
      chgrp rdmascope-agent /etc/rdmascope/join.token
      chmod 640 /etc/rdmascope/join.token
      systemctl enable --now rdmascope-agent
      rdmascope-agent --flagfile=/etc/rdmascope/agent.flags --check ||
        echo "rdmascope-agent runs, but see FAIL above"
    )
