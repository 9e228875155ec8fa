# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# How to build for each MPI and run it over the provider. docs/consumers.md has the same lines.
# shellcheck source=fabtests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1
export FI_PROVIDER=metaroce FI_LOG_LEVEL=info FI_LOG_PROV=metaroce
parts=(point-to-point probes collectives one-sided)

# use_open_mpi MPIRUN: a distribution's own may be of either version.
use_open_mpi() {
	need "$1"
	launch=("$1" --oversubscribe --bind-to none --mca pml cm --mca mtl ofi)
	if [[ $("$1" --version) == *") 4."* ]]; then
		launch+=(--mca mtl_ofi_provider_include metaroce --mca btl self --mca osc pt2pt)
	else
		launch+=(--mca opal_common_ofi_provider_include metaroce --mca btl "self,ofi"
			--mca osc rdma)
	fi
}

# use_mpi NAME: sets the arrays compile and launch.
use_mpi() {
	local prefix=$conda/$1 suffix=
	compile=(cc "-I$prefix/include" "-L$prefix/lib" "-Wl,-rpath,$prefix/lib")
	case $1 in
	openmpi4)
		! command -v mpirun.openmpi >/dev/null || suffix=.openmpi # Debian has several MPIs
		need "mpicc$suffix"
		compile=("mpicc$suffix")
		use_open_mpi "mpirun$suffix"
		;;
	openmpi5) use_open_mpi "$prefix/bin/mpirun" ;;
	mpich)
		export MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
		launch=("$prefix/bin/mpiexec")
		;;
	impi)
		[[ $(uname -m) == x86_64 ]] || skip "Intel MPI is for x86-64"
		# Intel's runtime has no headers, and the binary interface of MPICH.
		need "$conda/mpich/bin/mpiexec"
		compile+=("-I$conda/mpich/include")
		export I_MPI_FABRICS=ofi
		launch=("$prefix/bin/mpiexec" -bootstrap fork)
		;;
	esac
	need "${launch[0]}"
}

# mpi_build PROGRAM SOURCE...
mpi_build() { "${compile[@]}" -O2 -pthread -o "$@" -lmpi; }

# mpi_run RANKS BYTES PROGRAM...: leaves the job's output in $tmp/out. An MPI that cannot use the
# provider may quietly use something else, so the provider must have carried BYTES.
mpi_run() {
	local status=0
	timeout -k 5 100 "${launch[@]}" -n "$1" "${foreign[@]}" "${@:3}" \
		</dev/null >"$tmp/out" 2>"$tmp/log" || status=$?
	if ((status)); then
		grep -hv ":core:core:" "$tmp/out" "$tmp/log" | tail -n 40 || true
		fail "$3 ended with status $status"
	fi
	proves "$2" "$tmp/log"
}

# lossy COMMAND...: runs it by the network with 1% loss, which must have dropped something.
lossy() {
	loss 1
	trap 'nft delete table inet loss' EXIT
	by_network "$@"
	[[ $(nft list table inet loss) == *"counter packets "[1-9]* ]] || fail "no packet was lost"
}

check_parts() {
	mpi_run "$1" $(($1 * $2)) "$tmp/check" "${@:3}"
	cat "$tmp/out"
	(($(grep -c " passed on $1 ranks" "$tmp/out") == $# - 2)) || fail "a part did not run"
}

# on_one_host TITLE [WRAPPER]: the byte counts are for each rank.
on_one_host() {
	local ranks check=("${@:2}" check_parts)
	for ranks in 2 8; do
		run_case "$1: messages and windows, $ranks ranks" "${check[@]}" $ranks 30000000 "${parts[@]}"
		run_case "$1: threads, $ranks ranks" "${check[@]}" $ranks 1000000 threads
	done
}

# For an MPI whose ranks reach their launcher by an inherited descriptor; hosts.sh has Open MPI.
# Wildcard receives and windows then serve local and remote peers at once.
on_two_hosts() {
	veth_pair
	# shellcheck disable=SC2016 # each rank expands it
	foreign=(bash -c 'hosts=(a a b b); exec ip netns exec "${hosts[PMI_RANK]}" "$@"' - "${foreign[@]}")
	carrier=both check_parts 4 10000000 "${parts[@]}"
}

# check_mpi NAME: the cases that every MPI has to pass.
check_mpi() {
	use_mpi "$1"
	mpi_build "$tmp/check" "$top"/fabtests/mpi/*.c
	on_one_host "$1, shared memory"
	on_one_host "$1, network" by_network
	run_case "$1: messages and windows, 1% loss" lossy check_parts 2 30000000 "${parts[@]}"
}
