#!/bin/bash
# Usage: host_copies.sh GPUSH
#
# Measures copies between the host and the first GPU, with gpush and with nvbandwidth if that is on PATH.
# It prints a line such as gpush_host_to_device_ce=GB/S for each measurement. The names are nvbandwidth's:
# ce is the copy engine, and sm a kernel.
#
# Other programs on the host can slow a copy for seconds. So the two take turns, and each name is printed five times.
# run.sh keeps the highest value of each.
set -uo pipefail
gpush=$1
visible=${CUDA_VISIBLE_DEVICES:-0}
export CUDA_VISIBLE_DEVICES=${visible%%,*} # only the first, since nvbandwidth adds up all that it sees

code='for method, name in {"engine": "ce", "kernel": "sm"}.items():
    r = bench.host_copy(method = method)[0]
    print(fmt("gpush_host_to_device_{}={:.2f}", name, r.to_gpu_gbyte_s))
    print(fmt("gpush_device_to_host_{}={:.2f}", name, r.from_gpu_gbyte_s))'

for _ in 1 2 3 4 5; do
	output=$("$gpush" -c "$code" 2>&1) || echo "$output" >&2
	grep -E '^gpush_\w+=[0-9.]+$' <<<"$output"
	if command -v nvbandwidth >/dev/null; then
		# Its results are in lines such as "SUM host_to_device_memcpy_ce 41.4".
		nvbandwidth -t {host_to_device,device_to_host}_memcpy_{ce,sm} |
			awk '$1 == "SUM" { sub("_memcpy", "", $2); print "nvbandwidth_" $2 "=" $3 }'
	fi
done
