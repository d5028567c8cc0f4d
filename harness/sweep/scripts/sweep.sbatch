#!/bin/bash
# One shard of a sweep for each task of a Slurm job array. Every argument goes to `tirproof sweep`:
#
#   sbatch --array=0-63 --cpus-per-task=8 sweep.sbatch --count 10000000 --out /shared/sweep
#   tirproof report /shared/sweep
#
# --out must be a folder that every node sees. A task that is pre-empted or run again resumes where it stopped.
# To run only some shards again, say how many there are in all:
#
#   SHARDS=64 sbatch --array=7,12 sweep.sbatch --count 10000000 --out /shared/sweep
#
# TIRPROOF names the program, if it is not on the path.
#
#SBATCH --job-name=tirproof-sweep
#SBATCH --array=0-3
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

shard="${SLURM_ARRAY_TASK_ID:?submit this script with sbatch}/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
exec "${TIRPROOF:-tirproof}" sweep --shard "$shard" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
