#!/usr/bin/env bash
# Runs submit.sh on a one-node Slurm of its own, and holds the merged run to a whole one.
#
#     tools/slurm/test.sh ISOLAB
#
# Needs root, and Debian's slurmctld slurmd slurm-client munge iproute2. The daemons live in network and process
# namespaces of their own, so they listen on a private loopback and end with this script.
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 ISOLAB" >&2; exit 2; }
[[ $$ -eq 1 ]] || exec unshare --net --uts --pid --mount-proc --fork --kill-child "$0" "$@"

ISOLAB=$(realpath "$1") root=$(realpath "$(dirname "$0")/../..") work=$(mktemp -d)
export ISOLAB SLURM_CONF=$work/slurm.conf
trap '[[ $? -eq 0 ]] || tail "$work"/*.log "$work"/*/logs/*; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"

ip link set lo up
# Slurm resolves names only for a kind of address that some interface has, and 127.0.0.1 does not count.
ip address add 127.0.0.2/8 dev lo
hostname localhost
cat > slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
mungekey --create --keyfile munge.key
munged --key-file "$work/munge.key" --socket "$work/munge.socket" --pid-file "$work/munged.pid" \
    --log-file "$work/munged.log" --seed-file "$work/munged.seed"
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D > slurmd.log 2>&1 &

await() {
    for _ in {1..300}; do "$@" && return; sleep 1; done
    echo "gave up waiting for: $*" >&2
    return 1
}
is_up() { [[ $(sinfo --noheader --format=%t) == idle ]]; }
is_empty() { [[ -z $(squeue --noheader) ]]; }
# Prints how the merge job ended. The folder's name is one that a careless script would split or expand.
dir='a 100% study'
submit() {
    merge=$("$root/tools/slurm/submit.sh" study.yaml 3 "$dir" --set 'sweep.questions=[1, 2]' -- "$@" | sed -n 's/^merge //p')
    await is_empty
    squeue --noheader --states=all --jobs="$merge" --format=%T
}
cat > study.yaml <<END
model: $root/fixtures/tiny/llama
dataset: $root/fixtures/tables/requests.jsonl
device: cpu
timed_states: 3
sweep: {topology: [independent, tree, sheet]}
END
await is_up

echo '== A shard that fails is named by the merge job'
mkdir "$dir" && touch "$dir/shard-2"
[[ $(submit --cpus-per-task=1) == FAILED ]]
grep shard-2 "$dir/logs/merge.log"

echo '== The same command resumes, and the merged run equals a whole one'
rm "$dir/shard-2"
[[ $(submit --cpus-per-task=1) == COMPLETED ]]
grep resuming "$dir/logs/shard-1.log"
"$ISOLAB" run study.yaml --set 'sweep.questions=[1, 2]' --out whole > whole.log 2>&1
cmp whole/decisions.parquet "$dir/merged/decisions.parquet"
squeue --states=all --array --format='%i %j %T'
echo passed
