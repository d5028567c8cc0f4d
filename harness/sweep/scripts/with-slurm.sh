#!/usr/bin/env bash
# with-slurm.sh COMMAND...: starts a one-node Slurm, runs the command, and stops it again.
#
# It needs root, and Debian's slurmctld, slurmd, slurm-client and munge (slurm-wlm has them all). The daemons get
# a network of their own that has only loopback, and a temporary folder for all their state, so they disturb no
# Slurm that the machine already has.
set -euo pipefail

fail() {
  echo "with-slurm.sh: $*" >&2
  exit 2
}

(($#)) || fail "give a command to run"
((EUID == 0)) || fail "slurmd needs root"
for program in munged slurmctld slurmd sbatch ip; do
  command -v "$program" >/dev/null || fail "there is no $program: apt-get install slurm-wlm munge iproute2"
done
[[ ${TIRPROOF_SLURM_NETWORK:-} ]] || TIRPROOF_SLURM_NETWORK=1 exec unshare --net "$0" "$@"
ip link set lo up
# With no other address the resolver calls IPv4 unconfigured, and Slurm cannot listen.
ip address add 127.0.0.2/8 dev lo

state=$(mktemp -d)
daemons=()
stop() {
  timeout 10 scancel --user root 2>/dev/null || true
  if ((${#daemons[@]})); then
    kill "${daemons[@]}" 2>/dev/null || true
    wait "${daemons[@]}" 2>/dev/null || true
  fi
  rm -rf "$state"
}
trap stop EXIT

# within SECONDS COMMAND...
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" 2>/dev/null; do
    if ((SECONDS > deadline)); then
      tail -n 20 "$state"/*.log >&2
      fail "Slurm did not start"
    fi
    sleep 0.5
  done
}

node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }

chmod 755 "$state"
mkdir "$state/controller" "$state/node"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=tirproof
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=all Nodes=ALL Default=YES State=UP
EOF

(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
munged --foreground --key-file="$state/munge.key" --socket="$state/munge.socket" \
  --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" &>"$state/munge.log" &
daemons+=($!)
within 30 test -S "$state/munge.socket"
slurmctld -D &>"$state/controller.log" &
daemons+=($!)
slurmd -D &>"$state/node.log" &
daemons+=($!)
within 90 node_is_idle

"$@"
