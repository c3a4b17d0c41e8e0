package main

// Task t is to count the primes among taskSize integers from t*taskSize.
const taskSize, maxTasks = 20_000, 10_000

// countPrimes does a task, by trial division.
func countPrimes(task int) (count int) {
	for n := max(2, task*taskSize); n < (task+1)*taskSize; n++ {
		d := 2
		for d*d <= n && n%d != 0 {
			d++
		}
		if d*d > n {
			count++
		}
	}
	return count
}

// sieve counts the primes below limit in another way.
func sieve(limit int) (count int) {
	composite := make([]bool, limit)
	for n := 2; n < limit; n++ {
		if !composite[n] {
			count++
			for multiple := n * n; multiple < limit; multiple += n {
				composite[multiple] = true
			}
		}
	}
	return count
}
