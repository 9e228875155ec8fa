#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Programs that check their own answers, on Debian's Open MPI: through shared memory, and by a
# network that loses packets.
# shellcheck source=fabtests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=400
isolate "$@"
use_mpi openmpi4
cd "$tmp"

example() {
	mpi_build allreduce "$top/examples/mpi/allreduce.c"
	mpi_run 2 200000000 ./allreduce
	grep 'all correct' out
}

hpc_challenge() {
	need hpcc
	# hpcc reads the first words of each line: a problem of order 256, on a grid of 1 by 2.
	printf '%s\n' title title HPL.out 8 1 256 1 32 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 \
		0 0 1 8 separator 0 1200 0 40 >hpccinf.txt
	rm -f hpccoutf.txt
	mpi_run 2 10000000 hpcc
	grep -x Success=1 hpccoutf.txt
}

energies() { awk '$1 == "Step" { on = 1; next } $1 == "Loop" { on = 0 } on' out; }

lammps() {
	need lmp
	cat >melt.in <<-END
		units lj
		lattice fcc 0.8442
		region box block 0 8 0 8 0 8
		create_box 1 box
		create_atoms 1 box
		mass 1 1.0
		velocity all create 3.0 1 loop geom
		pair_style lj/cut 2.5
		pair_coeff 1 1 1.0 1.0
		fix 1 all nve
		thermo_style custom step temp pe etotal
		thermo_modify format float %.5f
		thermo 25
		run 100
	END
	mpi_run 1 0 lmp -in melt.in -log none
	energies >alone
	mpi_run "$1" 1000000 lmp -in melt.in -log none
	(($(wc -l <alone) == 5)) || fail "the single rank printed no energies"
	energies | diff alone -
}

netpipe() {
	need NPopenmpi
	mpi_run 2 100000000 NPopenmpi -i -u 1048576 -n 20
	(($(cat out log | grep -c 'Integrity check passed') == 36)) || fail "a size did not pass"
}

run_case "the example" example
run_case "the example, by the network" by_network example
run_case "hpcc" hpc_challenge
run_case "hpcc, 1% loss" lossy hpc_challenge
run_case "LAMMPS, 2 ranks" lammps 2
run_case "LAMMPS, 8 ranks" lammps 8
run_case "LAMMPS, 8 ranks, by the network" by_network lammps 8
run_case "LAMMPS, 1% loss" lossy lammps 2
run_case "NetPIPE" netpipe
run_case "NetPIPE, 1% loss" lossy netpipe
finish
