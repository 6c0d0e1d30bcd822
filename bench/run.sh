#!/bin/bash
# Usage: run.sh GPUSH RANKS
#
# Measures gpush on the first GPU, beside each peer (a comparable program) that is on PATH:
# gpu_burn, cuda_memtest, nvbandwidth, cuda-stream (BabelStream), stream_c.exe (STREAM, built with OpenMP and
# with arrays of at least four times the caches), and a python3 with PyTorch and NumPy.
# GPUSH and RANKS are the paths of the built gpush and bench/ranks, which presents the GPU as several.
# The figures that are gathered here go to targets.star, which measures the rest and prints the table.
set -uo pipefail
gpush=$(realpath "$1")
ranks=$(realpath "$2")
here=$(realpath "$(dirname "$0")")
visible=${CUDA_VISIBLE_DEVICES:-0}
export CUDA_VISIBLE_DEVICES=${visible%%,*} # only the first, since a peer may add up all that it sees
figures=()

# have PROGRAM succeeds if a peer is installed, and says that it is being run.
have() { command -v "$1" >/dev/null && echo "running $1" >&2; }

# note NAME VALUE keeps a figure for targets.star, unless it could not be measured.
note() { [[ -z $2 ]] || figures+=("$1=$2"); }

# seconds TIMES COMMAND... runs a command TIMES times and prints its mean wall time, or nothing if it fails.
seconds() {
	local times=$1 start=$EPOCHREALTIME
	shift
	for ((i = 0; i < times; i++)); do "$@" >/dev/null 2>&1 || return; done
	awk "BEGIN { print ($EPOCHREALTIME - $start) / $times }"
}

# note_lines keeps each NAME=VALUE line of its standard input as a figure.
note_lines() { mapfile -t -O ${#figures[@]} figures; }

note startup_s "$(seconds 50 "$gpush" -c 'print(1)')"
note sim_s "$(seconds 1 env -u CUDA_VISIBLE_DEVICES "$gpush" --sim=h100x8 burnin)"
note sim_week_s "$(seconds 1 env -u CUDA_VISIBLE_DEVICES "$gpush" --sim=h100x8 burnin duration=7d)"
note three_second_burn_s "$(seconds 1 "$gpush" -c 'stress.burn("3s")')"
# How soon a run gives the GPU back after SIGTERM, in each kind of load.
note_lines < <("$here/stop.sh" "$gpush" 2>/dev/null)

# lowest COUNT CALL FIELD runs a builtin of bench among COUNT ranks, and prints the lowest FIELD of any rank.
lowest() {
	local count=$1 call=$2 field=$3
	local code="print(min([r.$field for r in bench.$call]))"
	env -u CUDA_VISIBLE_DEVICES "$ranks" -gpus "$count" -c "$code" 2>/dev/null | grep -E '^[0-9.]+$'
}
for count in 2 4 8; do
	note "own_all_reduce_$count" "$(lowest $count 'all_reduce([GiB], "own")' algorithm_gbyte_s)"
done

# collectives COUNT prints gpush's and PyTorch's rate in each collective of that many ranks, as NAME=VALUE.
collectives() {
	local count=$1 collective
	echo "nccl_all_reduce_$count=$(lowest "$count" 'all_reduce([256 * MiB], "nccl")' bus_gbyte_s)"
	for collective in all_gather reduce_scatter all_to_all; do
		echo "nccl_${collective}_$count=$(lowest "$count" "$collective([256 * MiB])" bus_gbyte_s)"
	done
	python3 "$here/torch_allreduce.py" "$count" $((1 << 28)) | grep ^torch_
}

# highest_of_each reads NAME=VALUE lines, and prints the one with the highest value for each name.
highest_of_each() {
	grep '=.' |                # drop the lines that have no value
		sort -t= -k2,2gr |     # put the highest values first
		awk -F= '!seen[$1]++'  # keep the first line of each name
}

if have cuda_memtest; then
	output=$(cuda_memtest --disable_all --enable_test 1 --num_passes 1)
	note cuda_memtest_s "$(sed -n 's/.*Test1 finished in \([0-9.]*\) .*/\1/p' <<<"$output")"
fi
if have cuda-stream; then
	output=$(cuda-stream --arraysize $((1 << 28)) --numtimes 20 --gigabytes)
	note babelstream_copy "$(awk '$1 == "Copy" { print $2 }' <<<"$output")"
fi
if have stream_c.exe; then
	# It gets a thread on each CPU that gpush uses on its first NUMA node. OpenMP writes those as {0},{1},...
	code='first = [r for r in bench.host_memory("1ms") if r.cpus][0]
print(",".join(["{%d}" % cpu for cpu in first.cpus]))'
	places=$("$gpush" -c "$code" 2>/dev/null | grep '^{')
	threads=$(awk -F, '{ print NF }' <<<"$places")
	output=$(OMP_NUM_THREADS=$threads OMP_PLACES=$places OMP_PROC_BIND=true stream_c.exe)
	note stream_triad "$(awk '$1 == "Triad:" { print $2 / 1000 }' <<<"$output")"
fi
note_lines < <("$here/host_copies.sh" "$gpush" | highest_of_each)
if have gpu_burn; then
	# It looks for its kernel in the working directory.
	output=$(cd "$(dirname "$(command -v gpu_burn)")" && gpu_burn -tc -stts 1 10)
	note gpu_burn_tflops "$(grep -o '[0-9]* Gflop/s' <<<"$output" | awk 'END { if (NR) print $1 / 1000 }')"
fi
if python3 -c 'import importlib.util as u; assert u.find_spec("torch")' 2>/dev/null && have python3; then
	note_lines < <(python3 "$here/torch_gemm.py" 3)
	note_lines < <(python3 "$here/numpy_dgemm.py")
	note_lines < <(python3 "$here/agree_overhead.py")
	# All ranks share the one card, and take turns on it in an order that is settled as they start. An order that runs
	# against NCCL's ring costs a third of the rate, for gpush and PyTorch alike. So each figure is the best of three.
	note_lines < <(for _ in 1 2 3; do
		collectives 2
		collectives 4
	done | highest_of_each)
fi

# The driver's cache of compiled PTX is off, so that the time to start includes compiling, as on a first run.
CUDA_CACHE_DISABLE=1 exec "$gpush" "$here/targets.star" "${figures[@]}"
