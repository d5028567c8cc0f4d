#!/usr/bin/env bash
# Builds the libFuzzer programs and runs each in turn, under the address and undefined-behaviour sanitizers.
#
#   ./dev fuzz [SECONDS [READER...]]
#
# Prints a Markdown row for each. Inputs, logs and findings stay in build-fuzz/fuzz/READER; to replay a finding,
# pass it to build-fuzz/bin/fuzz_READER. The status is 1 if there is one.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
readers=("${@:2}")
[ ${#readers[@]} -gt 0 ] || readers=(tvmscript reference graph npy schedule document database)

seed() {
  local reader=$1 folder=$2 count=0 file
  [ "$reader" != tvmscript ] || csplit --quiet --prefix "$folder/typed-" ir/formats/fuzz/typed.txt '/^$/' '{*}'
  case $reader in
    tvmscript) find corpora/{cases,files} -name after.py -size -3 ;;
    graph) find corpora/graphs corpora/files -name '*.mlir' ;;
    schedule) find corpora/cases/{course,primitives,reports} -name schedule.py -size -3k ;;
    document) find corpora/files -name '*.ipynb' -o -name '*.md' -o -name homework.py -o -name kernel.py ;;
    database) find corpora/databases -name database_workload.json ;;
    reference) echo ir/formats/tests/references/forms.py ;;
    npy) printf '%s\n' "'<f4', 'fortran_order': False" "'>i4', 'fortran_order': True" ;;
  esac | sort | while read -r file; do
    count=$((count + 1))
    case $reader in
      schedule) { cat "${file%/*}/before.py" && printf '\n# schedule\n' && cat "$file"; } > "$folder/$count" ;;
      database)
        { head -n 1 "${file%/*}/database_tuning_record.json" && head -n 1 "$file"; } > "$folder/$count"
        head -n 1 "$file" | cut -d '"' -f 4 | base64 -d | tail -c +9 | tr -d ' \n' > "$folder/graph-$count"
        ;;
      reference) csplit --quiet --prefix "$folder/" "$file" '/^def /' '{*}' ;;
      npy) printf '\x93NUMPY\x01\x00\x46\x00%-70s%024d' "{'descr': $file, 'shape': (2, 3)}" 0 > "$folder/$count" ;;
      *) cp "$file" "$folder/$count" ;;
    esac
  done
}

cmake --build build-fuzz --target "${readers[@]/#/fuzz_}" >&2

status=0
echo "| Reader | Wall time (s) | CPU time (s) | Executions | Edges covered | Finding |"
echo "|---|---:|---:|---:|---:|---|"
for reader in "${readers[@]}"; do
  work=build-fuzz/fuzz/$reader
  mkdir -p "$work/inputs"
  seed "$reader" "$work/inputs"
  TIMEFORMAT='%0R | %0U'
  finding=none
  # libFuzzer's limit on one input is of wall time, so it leaves room for a busy machine.
  if ! { time "build-fuzz/bin/fuzz_$reader" "$work/inputs" -max_total_time="$seconds" -timeout=60 \
    -dict=ir/formats/fuzz/words.dict -artifact_prefix="$work/" -print_final_stats=1 &> "$work/log"; } 2> "$work/time"; then
    finding=$(sed -n 's/.*Test unit written to //p' "$work/log")
    status=1
  fi
  executions=$(sed -n 's/^stat::number_of_executed_units: *//p' "$work/log")
  edges=$(sed -n 's/.* cov: \([0-9]*\) .*/\1/p' "$work/log" | tail -n 1)
  echo "| $reader | $(tail -n 1 "$work/time") | $executions | $edges | $finding |"
done
exit $status
