// Racy has a data race.
package main

var shared int

func main() {
	done := make(chan bool)
	go func() {
		shared++
		done <- true
	}()
	shared++
	<-done
}
