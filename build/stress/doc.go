// Package stress holds the tests that push whole jobs of real processes: ranks
// killed at random, floods, large jobs and a soak. They use only what a program
// can, and take seconds unless one of these says otherwise:
//
//	WEFTTEST_BIG=1        run at full size
//	WEFTTEST_FABRICS=ucx  the fabrics; by default shm and tcp
//	WEFTTEST_SEED=17      run this seed alone
//	WEFTTEST_SOAK=10m     how long the soak lasts on each fabric
package stress
