#!/usr/bin/env bash
# Trains on two nodes of four GPUs. The arguments are those of `coldframe train`:
#   sbatch examples/slurm.sh --experiment=retinanet_coco --config_file=data.yaml --model_dir=runs/a
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
# SIGTERM, two minutes before the time limit, saves a checkpoint. Submit again to go on.
#SBATCH --signal=TERM@120
set -euo pipefail

if [[ ${1:-} != --as-worker ]]; then
  # sbatch runs a copy of this file that only the first node has, so its text is passed on.
  exec srun --kill-on-bad-exit bash -c "$(cat "$0")" slurm.sh --as-worker "$@"
fi
shift

workers=
for host in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
  workers+=${workers:+,}\"$host:2222\"
done
export TF_CONFIG="{\"cluster\": {\"worker\": [$workers]},
  \"task\": {\"type\": \"worker\", \"index\": $SLURM_NODEID}}"
exec coldframe train "$@" --params_override=task.train_data.global_batch_size=auto
